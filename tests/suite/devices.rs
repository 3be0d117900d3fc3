//! `rcmdp devices`, and its check of a GPU.

use std::process::Command;

use serde_json::Value;

use crate::support::{Desk, has_gpu, read_json};

fn stages(report: &Value) -> &[Value] {
    report["stages"].as_array().unwrap()
}

fn fields(object: &Value) -> Vec<&String> {
    object.as_object().unwrap().keys().collect()
}

#[test]
fn devices_lists_the_adapters() {
    let listed = Desk::new().json("devices", 0);
    assert_eq!(listed["adapters"].as_array().unwrap().is_empty(), !has_gpu());
}

#[test]
fn no_driver_prints_where_there_is_no_desktop() {
    let desk = Desk::new();
    for arguments in ["devices", "bench --states 3e4 --horizon 400 --branching 8 --actions 2 --set tv"] {
        let output = desk.command(arguments).env_remove("XDG_RUNTIME_DIR").output().unwrap();
        assert!(output.status.success());
        assert_eq!(String::from_utf8_lossy(&output.stderr), "", "{arguments}");
    }
}

#[test]
fn the_check_passes_from_a_bare_folder_and_keeps_its_format() {
    if !has_gpu() {
        return;
    }
    let desk = Desk::new();
    let output = desk.run("devices --check --out check.json --patience 600");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
    let saved: Value = serde_json::from_str(&desk.read("check.json")).unwrap();
    assert_eq!(saved["passed"], true);
    let released = read_json("tests/fixtures/device-check-v1.json");
    assert!(fields(&released).iter().all(|field| saved.get(field).is_some()));
    for old in stages(&released) {
        let new = stages(&saved).iter().find(|new| new["name"] == old["name"]).unwrap();
        let [old_figures, figures] = [old, new].map(|stage| &stage["findings"][0]["figures"]);
        assert!(fields(old).iter().all(|field| new.get(field).is_some()));
        assert!(fields(old_figures).iter().all(|field| figures.get(field).is_some()), "{new}");
    }
}

#[test]
fn a_stage_that_hangs_or_finds_no_device_fails_and_is_saved() {
    let desk = Desk::new();
    let hung = desk.json("devices --check --patience 0 --out hung.json", 1);
    assert_eq!(stages(&hung)[0]["error"], "it was stopped after 0 s");
    assert_eq!(serde_json::from_str::<Value>(&desk.read("hung.json")).unwrap(), hung);
    let output =
        desk.command("devices --check").env("WGPU_ADAPTER_NAME", "no such adapter").output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stdout).contains("no GPU adapter was found"));
    desk.assert_refused("devices --check --out missing/check.json", 1, &["missing"]);
    desk.assert_refused("devices --out check.json", 2, &["--check"]);
}

/// Shaders are text in the binary, so a copy of that can be spoiled. Another system might refuse its signature.
#[test]
#[cfg(target_os = "linux")]
fn the_check_fails_where_a_shader_is_spoiled() {
    if !has_gpu() {
        return;
    }
    let desk = Desk::new();
    let spoil = format!(
        "sed 's/seen.sums.y -= budget/seen.sums.y += budget/' {} >spoiled",
        env!("CARGO_BIN_EXE_rcmdp")
    );
    let script = format!(
        "{spoil} && chmod +x spoiled && for s in tv-listed nominal; do ./spoiled devices --stage parity-$s; done"
    );
    let output = Command::new("sh")
        .args(["-c", &script])
        .env("LC_ALL", "C")
        .current_dir(desk.path(""))
        .output()
        .unwrap();
    let findings = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    let passed: Vec<bool> = findings.map(|finding| finding.unwrap()["passed"] == true).collect();
    assert_eq!(passed, [false, false, false, true, true, true]);
}
