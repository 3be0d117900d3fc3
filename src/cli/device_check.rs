//! `rcmdp devices --check`. Each stage runs in a process of its own, so that a crash or a hang loses no other.

use std::ffi::OsString;
use std::io::Write;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use serde::Serialize;
use serde_json::{Value, json};

use super::common::Common;
use super::{Outcome, output};
use crate::brief::brief;
use crate::checkup::{self, FIRST_STAGE, Finding};
use crate::io::write_atomically;
use crate::{Error, Result, cpu};

/// That of the saved file.
const FORMAT_VERSION: u32 = 1;

#[derive(Serialize)]
struct Stage {
    name: String,
    passed: bool,
    seconds: f64,
    /// Why it did not reach its end.
    error: Option<String>,
    findings: Vec<Finding>,
    /// Its standard error, where drivers write too.
    messages: String,
}

/// The part of a stage's own process: it prints each finding as a line of JSON.
pub(super) fn run_stage(name: &str) -> Outcome {
    checkup::run_stage(name, &mut |finding| _ = writeln!(std::io::stdout(), "{}", json!(finding)))?;
    Ok(0)
}

/// `program` is the command that starts rcmdp.
pub(super) fn run(program: &[OsString], out: Option<&Path>, patience: Duration, common: &Common) -> Outcome {
    let names = checkup::stage_names();
    let mut stages: Vec<Stage> = Vec::new();
    let save = |stages: &[Stage]| {
        let report = report(stages, stages.len() == names.len());
        let write = |path| write_atomically(path, |file| writeln!(file, "{report:#}"));
        out.map(write).transpose().map(|_| report)
    };
    let mut saved = save(&stages)?;
    for name in &names {
        let stage = supervise(program, name, patience)?;
        if !common.json {
            output::print(common, Default::default(), describe(&stage))?;
        }
        let has_no_device = name == FIRST_STAGE && !stage.passed;
        stages.push(stage);
        saved = save(&stages)?;
        if has_no_device {
            break;
        }
    }
    let failed: Vec<&str> =
        stages.iter().filter(|stage| !stage.passed).map(|stage| stage.name.as_str()).collect();
    let verdict = match failed[..] {
        [] => "Every stage passed.".to_owned(),
        _ => format!("FAILED: {}", failed.join(", ")),
    };
    output::print(common, saved.as_object().cloned().unwrap_or_default(), verdict)?;
    Ok(u8::from(!failed.is_empty()))
}

fn report(stages: &[Stage], is_complete: bool) -> Value {
    json!({
        "format_version": FORMAT_VERSION,
        "rcmdp": env!("CARGO_PKG_VERSION"),
        "system": format!("{} {}", std::env::consts::OS, std::env::consts::ARCH),
        "cpu": {"threads": rayon::current_num_threads(), "instructions": cpu::instructions()},
        "complete": is_complete,
        "passed": is_complete && stages.iter().all(|stage| stage.passed),
        "stages": stages,
    })
}

fn supervise(program: &[OsString], name: &str, patience: Duration) -> Result<Stage> {
    let started = Instant::now();
    let threads = rayon::current_num_threads().to_string();
    let run = || {
        // Files, unlike pipes, never fill up.
        let [stdout, stderr] = [tempfile::NamedTempFile::new()?, tempfile::NamedTempFile::new()?];
        let mut command = Command::new(&program[0]);
        command.args(&program[1..]).args(["devices", "--stage", name, "--threads", &threads]);
        let mut child =
            command.stdin(Stdio::null()).stdout(stdout.reopen()?).stderr(stderr.reopen()?).spawn()?;
        Ok((wait(&mut child, patience)?, std::fs::read(stdout)?, std::fs::read(stderr)?))
    };
    let (status, stdout, stderr) = run().map_err(|cause| Error::io(Path::new(&program[0]), cause))?;
    let lines = stdout.split(|&byte| byte == b'\n');
    let findings: Vec<Finding> = lines.filter_map(|line| serde_json::from_slice(line).ok()).collect();
    let error = match status {
        None => Some(format!("it was stopped after {} s", patience.as_secs_f64())),
        Some(status) => (!status.success()).then(|| format!("it ended with {status}")),
    };
    Ok(Stage {
        name: name.to_owned(),
        passed: error.is_none() && !findings.is_empty() && findings.iter().all(|finding| finding.passed),
        seconds: started.elapsed().as_secs_f64(),
        error,
        findings,
        messages: String::from_utf8_lossy(&stderr).trim().to_owned(),
    })
}

/// `None` if the process had to be stopped.
fn wait(child: &mut Child, patience: Duration) -> std::io::Result<Option<ExitStatus>> {
    let started = Instant::now();
    while started.elapsed() < patience {
        if let Some(status) = child.try_wait()? {
            return Ok(Some(status));
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    // One that is stuck in its driver may never end, so it is not waited for.
    child.kill().map(|()| None)
}

fn describe(stage: &Stage) -> String {
    let mark = |passed: bool| if passed { "ok" } else { "FAILED" };
    let mut lines = vec![format!("{}: {} in {:.1} s", stage.name, mark(stage.passed), stage.seconds)];
    for Finding { name, passed, figures } in &stage.findings {
        let figures = figures.as_object().into_iter().flatten().filter_map(|(name, value)| match value {
            Value::Number(number) => Some(format!("{name} {}", brief(number.as_f64()?))),
            Value::String(text) => Some(format!("{name} {text}")),
            _ => None,
        });
        lines.push(format!("  {name}: {}; {}", mark(*passed), figures.collect::<Vec<_>>().join(", ")));
    }
    lines.extend(stage.error.iter().map(|error| format!("  {error}. {}", stage.messages)));
    lines.join("\n")
}
