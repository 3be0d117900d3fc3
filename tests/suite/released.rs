//! Runs what was written against a release, which `tests/released` keeps unchanged.

use std::fs;

use serde_json::Value;

use crate::support::{Desk, has_gpu, in_repository};

// It cannot be edited, so a later lint or deprecation must not fail it.
#[allow(deprecated, clippy::all)]
#[path = "../released/program.rs"]
mod program;

/// `expected` is a path into the JSON, with its value after `=` if that is exact.
fn holds(printed: &Value, expected: &str) -> bool {
    let (path, value) =
        expected.split_once('=').map_or((expected, None), |(path, value)| (path, Some(value)));
    let Some(found) = printed.pointer(&format!("/{}", path.replace('.', "/"))) else { return false };
    let Some(value) = value.map(|text| serde_json::from_str::<Value>(text).unwrap()) else { return true };
    found.as_f64().zip(value.as_f64()).map_or(*found == value, |(found, value)| (found - value).abs() < 1e-5)
}

#[test]
fn the_released_commands_keep_their_exit_codes_and_fields() {
    let desk = Desk::new();
    for input in fs::read_dir(in_repository("tests/released/inputs")).unwrap().map(Result::unwrap) {
        desk.write(input.file_name().to_str().unwrap(), fs::read(input.path()).unwrap());
    }
    let listed = fs::read_to_string(in_repository("tests/released/commands.txt")).unwrap();
    let listed = listed.replace("\r\n", "\n").replace("\n    ", "\t");
    for entry in listed.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let (command, fields) = entry.split_once('\t').unwrap_or((entry, ""));
        let (code, arguments) = command.split_once(' ').unwrap();
        if arguments.contains("--backend gpu") && !has_gpu() {
            continue;
        }
        let output = desk.run(arguments);
        let errors = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), code.parse().ok(), "{arguments}: {errors}");
        let printed = serde_json::from_slice(&output.stdout).unwrap_or(Value::Null);
        for expected in fields.split_whitespace() {
            assert!(holds(&printed, expected), "{arguments}: no {expected} in {printed}");
        }
    }
}
