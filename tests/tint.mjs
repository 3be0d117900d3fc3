// Compiles a folder of shaders with Tint, on Dawn's null device. Arguments: where npm's `webgpu` is installed; the folder.
import { readFileSync, readdirSync } from "node:fs";
import { createRequire } from "node:module";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";

const [installed, folder] = process.argv.slice(2);
const entry = createRequire(resolve(installed, "package.json")).resolve("webgpu");
const { create } = await import(pathToFileURL(entry));
const gpu = create(["backend=null"]);
const device = await (await gpu.requestAdapter()).requestDevice();

let passed = 0;
let failed = 0;
for (const name of readdirSync(folder)) {
  device.pushErrorScope("validation");
  const module = device.createShaderModule({ code: readFileSync(join(folder, name), "utf8") });
  // A pipeline is also held to WebGPU's default limits.
  device.createComputePipeline({ layout: "auto", compute: { module } });
  const error = await device.popErrorScope();
  if (error) {
    console.log(`${name}: ${error.message}`);
    failed++;
  } else {
    passed++;
  }
}
console.log(`${passed} passed, ${failed} failed`);
process.exit(failed ? 1 : 0);
