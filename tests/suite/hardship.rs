//! Little memory, a full disk, a closed pipe, Ctrl-C and a missing GPU.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Command, Output, Stdio};
use std::time::Duration;

use serde_json::Value;

use crate::archives::{archive, array, model};
use crate::command::{MACHINE, desk_with_machine};
use crate::support::{Desk, number};

/// Runs the command in a shell that has first set some limits.
fn limited(desk: &Desk, limits: &str, arguments: &str) -> Output {
    let script = format!("{limits}; exec \"$0\" {arguments}");
    Command::new("sh")
        .args(["-c", &script, env!("CARGO_BIN_EXE_rcmdp")])
        .current_dir(desk.path(""))
        .output()
        .unwrap()
}

fn press_ctrl_c(child: &Child) {
    Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
}

#[track_caller]
fn assert_fails(output: &Output, phrase: &str) {
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(1) && message.contains(phrase), "{}: {message}", output.status);
}

#[test]
fn in_two_gibibytes_a_huge_id_is_solved_and_a_huge_request_is_refused() {
    let desk = Desk::new();
    let run = |arguments: &str| {
        limited(&desk, "ulimit -v 2097152", &format!("{arguments} --backend cpu --threads 2"))
    };
    desk.write(
        "m.csv",
        "state,action,next_state,probability,reward\n0,0,3999999999,1,1\n3999999999,0,0,1,2\n",
    );
    let solved: Value =
        serde_json::from_slice(&run("solve m.csv --horizon 3 --start 0 --json").stdout).unwrap();
    assert_eq!(number(&solved, "reward"), 4.0);

    let mut boastful = model("<i8", "<f8", "(3,)", false);
    boastful[0].1 = array("<i8", "(125000000000,)", false, &[0.0; 3]);
    desk.write("tera.npz", archive(&boastful, true));
    desk.json("generate garnet --states 500 --actions 2 --branching 2 --out g.npz", 0);
    for arguments in [
        "solve m.csv --horizon 1e12",
        "solve m.csv --horizon 1000000000000",
        "solve tera.npz --horizon 1",
        "solve g.npz --horizon 1e7",
        "learn g.npz --horizon 1e6 --samples 1",
        "generate garnet --states 100000000 --actions 4 --branching 8 --out big.npz",
        "bench --states 1e9",
    ] {
        assert_fails(&run(arguments), "over the limit of");
    }
}

#[test]
fn a_full_disk_leaves_the_old_file_and_no_other() {
    let desk = desk_with_machine();
    for (file, arguments) in [
        ("out.csv", format!("solve {MACHINE} --policy-out")),
        ("out.npz", "generate queue --size 500 --out".to_owned()),
    ] {
        desk.write(file, "precious");
        assert_fails(&limited(&desk, "trap '' XFSZ; ulimit -f 1", &format!("{arguments} {file}")), file);
        assert_eq!(desk.read(file), "precious");
    }
    assert_eq!(std::fs::read_dir(desk.path("")).unwrap().count(), 3);
    assert_fails(&limited(&desk, "exec >/dev/full", &format!("solve {MACHINE}")), "standard output");
}

#[test]
fn a_closed_pipe_is_no_fault_and_the_policy_is_still_saved() {
    let (desk, (reader, writer)) = (desk_with_machine(), std::io::pipe().unwrap());
    drop(reader);
    let mut command =
        desk.command(&format!("solve {MACHINE} --at-most risk=0.5 --penalty 1 --policy-out p.csv"));
    assert!(command.stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap().success());
    desk.json(&format!("evaluate {MACHINE} --policy p.csv"), 0);
}

#[test]
fn ctrl_c_returns_the_best_policy_so_far() {
    let desk = Desk::new();
    desk.json("generate garnet --states 60 --actions 4 --branching 10 --out m.npz", 0);
    let problem = "m.npz --horizon 20 --set kl --radius 0.1 --at-least utility=13";
    // A signal that comes before the first answer ends the run with none, so wait longer until one comes after.
    for wait in [250, 500, 1000, 2000, 4000, 8000, 16000] {
        let mut command =
            desk.command(&format!("solve {problem} --backend reference --policy-out p.csv --json"));
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        std::thread::sleep(Duration::from_millis(wait));
        press_ctrl_c(&child);
        let mut printed = String::new();
        child.stdout.take().unwrap().read_to_string(&mut printed).unwrap();
        if child.wait().unwrap().success() {
            let stopped: Value = serde_json::from_str(&printed).unwrap();
            assert!(stopped["status"] == "solved" && printed.contains("stopped early"), "{printed}");
            let judged = desk.json(&format!("evaluate {problem} --policy p.csv"), 0);
            assert!((number(&judged, "reward") - number(&stopped, "reward")).abs() < 1e-8);
            return;
        }
        assert!(printed.is_empty() && !desk.path("p.csv").exists());
    }
    panic!("no interruption returned a policy");
}

#[test]
fn a_stop_that_takes_long_says_so_and_a_second_ctrl_c_ends_it() {
    let desk = Desk::new();
    desk.json("generate queue --size 2000 --out m.npz", 0);
    for presses in [1, 2] {
        let mut command = desk.command("solve m.npz --horizon 50 --backend cpu --policy-out /dev/stdout");
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (mut policy, messages) =
            (child.stdout.take().unwrap(), BufReader::new(child.stderr.take().unwrap()));
        // The policy is more than a pipe holds, so the program is busy until we read on.
        policy.read_exact(&mut [0]).unwrap();
        press_ctrl_c(&child);
        let (heard, hearing) = std::sync::mpsc::channel();
        std::thread::spawn(move || {
            heard.send(messages.lines().any(|line| line.unwrap().contains("Ctrl-C again quits")))
        });
        assert_eq!(hearing.recv_timeout(Duration::from_secs(120)), Ok(true));
        if presses == 2 {
            press_ctrl_c(&child);
            assert_eq!(child.wait().unwrap().code(), Some(130));
        } else {
            let rest = std::io::read_to_string(policy).unwrap();
            assert!(child.wait().unwrap().success() && rest.contains("\n49,1999,"));
        }
    }
}

#[test]
fn with_no_adapter_auto_uses_the_cpu_and_gpu_fails() {
    let desk = desk_with_machine();
    let run = |flags: &str| {
        limited(&desk, "export WGPU_ADAPTER_NAME=none-such", &format!("solve {MACHINE} {flags}"))
    };
    assert_fails(&run("--backend gpu"), "no GPU adapter was found");
    assert!(String::from_utf8_lossy(&run("--backend auto").stdout).contains("on cpu"));
}

#[test]
fn under_a_small_cap_a_job_finishes_or_is_refused() {
    let desk = Desk::new();
    let steps = |states: usize| {
        let lines: String =
            (0..100_000).map(|step| format!("{step},{0},go,{0},1,1\n", step % states)).collect();
        format!("step,state,action,next_state,probability,reward\n{lines}")
    };
    desk.write("narrow.csv", steps(1));
    desk.write("wide.csv", steps(5000));
    let mut refusals = 0;
    for arguments in [
        "solve narrow.csv --horizon 1e5",
        "solve narrow.csv --horizon 1e5 --radius 0.1 --at-most reward=5",
        "solve wide.csv --horizon 1e5",
        "generate garnet --states 200000 --actions 4 --branching 8 --out g.npz",
        "generate queue --size 600000 --out q.npz",
    ] {
        let output = limited(&desk, "ulimit -v 204800", &format!("{arguments} --backend cpu"));
        if !matches!(output.status.code(), Some(0 | 3)) {
            assert_fails(&output, "over the limit of");
            refusals += 1;
        }
    }
    assert!(refusals > 0);
}

#[test]
fn a_file_that_the_shell_holds_open_is_written_through() {
    let desk = desk_with_machine();
    for redirection in ["/dev/stdout >> runs.log", "/dev/fd/7 7>> runs.log", "runs.log >> runs.log"] {
        desk.write("runs.log", "earlier\n");
        assert!(
            limited(&desk, "true", &format!("solve {MACHINE} --policy-out {redirection}")).status.success()
        );
        assert!(desk.read("runs.log").starts_with("earlier\nstep,state,action"), "{redirection}");
    }
    limited(&desk, "true", &format!("solve {MACHINE} --policy-out /dev/stdout > both.log"));
    assert!(
        desk.read("both.log").starts_with("step,state,action") && desk.read("both.log").contains("Status")
    );
}

#[test]
fn a_signal_in_the_middle_of_a_write_leaves_no_draft() {
    let desk = Desk::new();
    desk.write("q.csv", "precious");
    // Passing this limit on a file's size is a signal that nothing handles, like SIGTERM, and it comes in mid-write.
    let output = limited(&desk, "ulimit -c 0; ulimit -f 8", "generate queue --size 5000 --out q.csv");
    assert_eq!((output.status.code(), desk.read("q.csv").as_str()), (None, "precious"));
    assert_eq!(std::fs::read_dir(desk.path("")).unwrap().count(), 1);
}

#[test]
fn a_sweep_that_ends_in_an_error_keeps_every_point_that_it_finished() {
    let desk = desk_with_machine();
    let radii: Vec<String> = (0..400).map(|point| format!("{}", f64::from(point) / 1e3)).collect();
    let sweep = format!("sweep machine.csv --horizon 1 --vary radius={} --out s.csv", radii.join(","));
    // Standard output fills up part of the way through, and the smaller table does not.
    desk.write("shown", vec![b' '; 185_000]);
    assert_fails(
        &limited(&desk, "trap '' XFSZ; ulimit -f 400", &format!("{sweep} >> shown")),
        "standard output",
    );
    let shown = desk.read("shown").lines().count() - 1;
    assert!((101..400).contains(&shown) && desk.read("s.csv").lines().count() > shown, "{shown}");
}
