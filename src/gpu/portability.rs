//! Checks, without a GPU, that every shader suits every API.

use naga::back::{hlsl, msl, spv};

use super::shader::Shader;
use crate::model::Kernel;

fn every_shader() -> Vec<Shader> {
    use Kernel::{Boxed, BoxedAnywhere, ChiSquared, Kl, Nominal, TvAnywhere, TvListed, Wasserstein};
    let mut all: Vec<Shader> = super::linear::every_shader().chain([super::draws::shader()]).collect();
    for kernel in [Nominal, TvListed, TvAnywhere, ChiSquared, Kl, Wasserstein, Boxed, BoxedAnywhere] {
        for shader in super::plan::every_shader(kernel).into_iter().chain([super::memory::shader(kernel)]) {
            if !all.contains(&shader) {
                all.push(shader);
            }
        }
    }
    all
}

#[test]
fn every_shader_keeps_to_the_default_limits_and_translates_for_every_api() {
    let most = wgpu::Limits::default().max_storage_buffers_per_shader_stage as usize;
    for shader in every_shader() {
        let (mut module, info) = shader.validate().unwrap_or_else(|error| panic!("{error}"));
        let uses = info.get_entry_point(0);
        let is_storage = |space| matches!(space, naga::AddressSpace::Storage { .. });
        let used = module.global_variables.iter().filter(|(handle, _)| !uses[*handle].is_empty());
        let buffers = used.filter(|(_, variable)| is_storage(variable.space)).count();
        assert!(buffers <= most, "{} binds {buffers} storage buffers", shader.entry);

        naga::compact::compact(&mut module, naga::compact::KeepUnused::No);
        let mut validator =
            naga::valid::Validator::new(naga::valid::ValidationFlags::all(), Default::default());
        let info = validator.validate(&module).unwrap();
        spv::write_vec(&module, &info, &Default::default(), None).unwrap();
        let options = msl::Options { lang_version: (2, 0), ..Default::default() };
        let (_, metal) = msl::write_string(&module, &info, &options, &Default::default()).unwrap();
        assert!(metal.entry_point_names[0].is_ok(), "{}: {:?}", shader.entry, metal.entry_point_names);
        let direct = hlsl::Writer::new(String::new(), &Default::default(), &Default::default())
            .write(&module, &info, None)
            .unwrap();
        assert!(direct.entry_point_names[0].is_ok(), "{}: {:?}", shader.entry, direct.entry_point_names);
    }
}

/// naga lets barriers in divergent control flow through, and Tint does not.
#[test]
fn every_shader_passes_tint() {
    use std::io::Write;

    let Some(installed) = std::env::var_os("RCMDP_TINT") else {
        // The test harness would swallow `eprintln!`.
        return writeln!(std::io::stderr(), "SKIPPED Tint, since RCMDP_TINT is not set").unwrap();
    };
    let folder = tempfile::tempdir().unwrap();
    let shaders = every_shader();
    for (index, shader) in shaders.iter().enumerate() {
        std::fs::write(folder.path().join(format!("{index}-{}.wgsl", shader.entry)), shader.source())
            .unwrap();
    }
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/tint.mjs");
    let output =
        std::process::Command::new("node").arg(script).arg(installed).arg(folder.path()).output().unwrap();
    let said = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    assert!(said.contains(&format!("{} passed, 0 failed", shaders.len())), "{said}");
}
