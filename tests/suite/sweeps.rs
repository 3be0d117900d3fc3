//! Sweeps: their values, resuming them, and their report.

use std::sync::Arc;

use rcmdp::{Axis, Error, ModelOptions, Problem, Solver, Start, Sweep, io};
use serde_json::Value;

use crate::command::desk_with_machine;
use crate::support::{Desk, StopsAt, assert_close, in_repository, number};

const MACHINE: &str = "machine.csv --horizon 8 --start worn";
const GRID: &str = "--at-most risk=9 --vary risk=0.02,0.3 --vary radius=0,0.05";

fn results(sweep: &Value) -> &[Value] {
    sweep["results"].as_array().unwrap()
}

#[test]
fn each_point_is_what_solve_and_evaluate_give() {
    let desk = desk_with_machine();
    let sweep = desk.json(&format!("sweep {MACHINE} {GRID} --vary set=tv,kl"), 0);
    assert_eq!(results(&sweep).len(), 8);
    assert!(results(&sweep).iter().any(|result| result["status"] == "infeasible"));
    for result in results(&sweep) {
        let capped = format!("{MACHINE} --at-most risk={}", result["thresholds"][0]);
        let set = if result["set"] == "kl" { "kl" } else { "tv" };
        let problem = format!("{capped} --set {set} --radius {}", result["radius"]);
        let solved = desk.json(&format!("solve {problem}"), if result["status"] == "solved" { 0 } else { 3 });
        ["status", "reward", "upper_bound", "constraints"]
            .iter()
            .for_each(|at| assert_eq!(result[at], solved[at]));
        desk.json(&format!("solve {capped} --policy-out nominal.csv"), 0);
        let (judged, baseline) =
            (desk.json(&format!("evaluate {problem} --policy nominal.csv"), 0), &result["non_robust"]);
        assert_close(number(baseline, "reward"), number(&judged, "reward"), 1e-9, result);
        assert_close(
            baseline["values"][0].as_f64().unwrap(),
            number(&judged["constraints"][0], "value"),
            1e-9,
            result,
        );
    }
}

#[test]
fn the_non_robust_policy_ignores_the_rows_own_radii() {
    let desk = Desk::new();
    desk.write("m.csv", "state,action,next_state,probability,reward,radius\n0,bold,1,1,1,0.5\n0,bold,2,0,0,0.5\n0,safe,3,1,0.8,\n");
    let sweep = desk.json("sweep m.csv --horizon 1 --reach listed --vary radius=0", 0);
    assert_eq!([&results(&sweep)[0]["reward"], &results(&sweep)[0]["non_robust"]["reward"]], [0.8, 0.5]);
}

#[test]
fn a_sweep_resumes_from_its_own_results_and_from_no_others() {
    let desk = desk_with_machine();
    let first = desk.json(&format!("sweep {MACHINE} {GRID} --out r.csv"), 0);
    let wider = format!("sweep {MACHINE} {GRID},0.01 --out r.csv");
    let second = desk.json(&format!("{wider} --threads 1"), 0);
    assert_eq!([&first["resumed"], &second["resumed"], &second["points"]], [0, 4, 6]);
    // Equal times show that these were read, not solved again.
    assert!(results(&first).iter().all(|result| results(&second).contains(result)));

    let saved = desk.read("r.csv");
    for change in ["--discount 0.9", "--penalty 5", "--terminal broken", "--payoff risk=transition"] {
        desk.assert_refused(
            &format!("{wider} {change}"),
            1,
            &["r.csv, line 2", "other settings", "--restart"],
        );
    }
    desk.write("machine.csv", desk.read("machine.csv").replace("-12", "-13"));
    desk.assert_refused(&wider, 1, &["another model"]);
    assert_eq!(desk.read("r.csv"), saved);
    assert_eq!(desk.json(&format!("{wider} --restart"), 0)["resumed"], 0);
}

#[test]
fn each_varied_set_takes_its_own_flags() {
    let desk = desk_with_machine();
    let states = io::read_model(desk.path("machine.csv"), &ModelOptions::new()).unwrap().states().clone();
    let points: String = states.iter().enumerate().map(|(x, state)| format!("{state},{x}\n")).collect();
    desk.write("points.csv", format!("state,x\n{points}"));
    let own = ["--set tv --reach listed", "--set wasserstein --order 2 --coordinates points.csv"];
    let flags = format!("{MACHINE} --radius 0.1 --reach listed --order 2 --coordinates points.csv");
    let sweep = desk.json(&format!("sweep {flags} --vary set=tv,wasserstein"), 0);
    for (result, own) in results(&sweep).iter().zip(own) {
        assert_eq!(result["reward"], desk.json(&format!("solve {MACHINE} --radius 0.1 {own}"), 0)["reward"]);
    }
    desk.assert_refused(&format!("sweep {flags} --vary set=tv,kl"), 2, &["--order belongs to"]);
}

#[test]
fn a_resumed_sweep_keeps_added_columns_and_points_out_a_line_that_is_cut_short() {
    let (desk, sweep) = (desk_with_machine(), format!("sweep {MACHINE} --out r.csv --vary radius=0"));
    desk.json(&sweep, 0);
    let saved = desk.read("r.csv");
    let (header, line) = saved.split_once('\n').unwrap();
    desk.write("r.csv", format!("note,{header}\n\"used, in figure 2\",{line}"));
    assert_eq!(desk.json(&format!("{sweep},0.1"), 0)["resumed"], 1);
    let kept = format!("{header},note\n{},\"used, in figure 2\"\n", line.trim_end());
    assert!(desk.read("r.csv").starts_with(&kept), "{}", desk.read("r.csv"));
    assert_eq!(desk.json(&format!("{sweep},0.1"), 0)["resumed"], 2);

    desk.write("r.csv", &saved[..saved.len() - 12]);
    desk.assert_refused(&sweep, 1, &["line 2", "cut short"]);
}

#[test]
fn results_from_the_first_release_resume_however_they_were_saved_since() {
    let saved = std::fs::read_to_string(in_repository("tests/fixtures/sweep-v1.csv")).unwrap();
    let model =
        "state,action,next_state,probability,reward,cost\n0,0,1,0.5,2,1\n0,0,2,0.5,0,0\n0,1,3,1,0.5,0\n";
    let command =
        "sweep m.csv --horizon 1 --reach listed --at-most cost=0.25 --vary radius=0,0.25 --out r.csv";
    let desk = Desk::new();
    desk.write("m.csv", model);
    desk.write("r.csv", &saved);
    let clean = desk.json(command, 0);
    assert_eq!(clean["resumed"], 2);
    assert_close(number(&results(&clean)[1]["non_robust"], "reward"), 0.5, 1e-9, &clean);
    for (forms, bytes) in crate::sheet_forms::saved_forms(&saved) {
        desk.write("r.csv", bytes);
        assert_eq!(desk.json(command, 0), clean, "{forms}");
    }
}

#[test]
fn a_point_that_was_cut_short_gives_no_result() {
    let model = io::read_model(in_repository("examples/machine.csv"), &ModelOptions::new()).unwrap();
    let problem =
        Problem::builder(model, 8).start(Start::state("worn")).at_most("risk", 0.1).build().unwrap();
    let solver = || Solver::new().progress(Arc::new(StopsAt::new("pricing the constraints")));
    assert!(solver().solve(&problem).is_ok());
    let sweep = Sweep::new(&problem, [Axis::Radius(vec![0.01])]).unwrap();
    assert!(matches!(sweep.solve(&solver(), &sweep.points()[0]), Err(Error::Interrupted)));
}

#[cfg(unix)]
#[test]
fn an_interrupted_or_killed_sweep_carries_on_to_the_same_results() {
    use std::io::{BufRead, BufReader};
    use std::process::{Command, Stdio};

    let desk = desk_with_machine();
    let radii: Vec<String> = (1..=12).map(|at| (f64::from(at) / 500.0).to_string()).collect();
    let command =
        format!("sweep {MACHINE} --reach listed --at-most risk=0.3 --vary radius={}", radii.join(","));
    let rewards = |sweep: &Value| results(sweep).iter().map(|own| number(own, "reward")).collect::<Vec<_>>();
    let whole = rewards(&desk.json(&command, 0));
    for signal in ["INT", "KILL"] {
        let command = format!("{command} --out {signal}.csv");
        let mut child = desk.command(&command).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        // A line is printed once its result is saved, and the first is the header.
        BufReader::new(child.stdout.as_mut().unwrap()).lines().nth(2).unwrap().unwrap();
        Command::new("sh").args(["-c", &format!("kill -{signal} {}", child.id())]).status().unwrap();
        child.wait().unwrap();
        let resumed = desk.json(&command, 0);
        assert!(number(&resumed, "resumed") >= 2.0);
        assert_eq!(rewards(&resumed), whole);
    }
}

#[test]
fn the_report_has_each_chart_needs_no_network_and_keeps_names_as_text() {
    let desk = desk_with_machine();
    desk.write("machine.csv", desk.read("machine.csv").replace("risk", "<script>"));
    let command = format!("sweep {MACHINE} {} --report machine.html", GRID.replace("risk", "<script>"));
    desk.json(&command, 0);
    let page = desk.read("machine.html");
    for phrase in [
        "against the cap on &lt;script&gt;",
        "against the radius",
        "upper bound",
        "non-robust",
        "</i>infeasible",
    ] {
        assert!(page.contains(phrase), "no '{phrase}'");
    }
    assert!(!page.contains("<script") && !page.contains("src=") && !page.contains("NaN"));
    assert_eq!(page.matches("http").count(), page.matches("http://www.w3.org/2000/svg").count() + 1);
    // The results beside the report resume the same sweep, and give way to another.
    assert_eq!(desk.json(&command, 0)["resumed"], 4);
    assert_eq!(desk.json(&format!("{command} --discount 0.5"), 0)["resumed"], 0);
}

#[test]
fn any_shape_of_sweep_has_a_report() {
    let desk = desk_with_machine();
    for flags in [
        "--vary radius=0.1",
        "--radius 0.1 --at-most risk=0.3 --vary set=tv,tv-listed,chi2,kl",
        "--at-most risk=0 --vary threshold=-2,-1",
        "--at-most risk=1 --at-least risk=0 --at-least reward=0 --vary reward=-1e300,20,1e308",
        "--at-most risk=0.1 --penalty 2 --vary radius=1e-300,0.5,1e300",
        "--discount 0 --start broken --terminal broken --vary radius=0,1e-320",
    ] {
        let sweep = desk.json(&format!("sweep machine.csv --horizon 4 {flags} --report r.html"), 0);
        let page = desk.read("r.html");
        assert!(page.contains("<svg") && !page.contains("NaN"), "{flags}");
        assert_eq!(page.matches("<tr class").count(), results(&sweep).len(), "{flags}");
    }
}

#[test]
fn a_bad_sweep_is_refused_before_any_point_is_solved() {
    let desk = desk_with_machine();
    desk.write("notes.csv", "my,notes\n1,2\n");
    let many = (0..101).map(|at| at.to_string()).collect::<Vec<_>>().join(",");
    for (flags, code, phrase) in [
        ("--vary radius=0,-1", 1, "radius is -1"),
        ("--vary radius=0,nan", 1, "radius is NaN"),
        ("--vary radius=0,x", 2, "'x' is not a number"),
        ("--vary radius", 2, "radius=0,0.05"),
        ("--vary risk=1,2", 2, "--at-least or --at-most"),
        ("--vary set=tv,l2", 2, "'l2' is not a set"),
        ("--vary set=tv,wasserstein --vary radius=0,1", 1, "--coordinates"),
        ("--vary radius=0 --vary radius=1", 1, "varied twice"),
        ("--at-most risk=1 --vary risk=1,inf", 1, "must be finite"),
        ("--at-most risk=1 --at-least reward=0 --vary threshold=1", 2, "could mean 2"),
        (&format!("--at-most risk=1 --vary risk={many} --vary radius={many}"), 1, "limit of 10000"),
        ("--vary radius=0 --out machine.csv --restart", 1, "is an input"),
        ("--vary radius=0 --out notes.csv", 1, "--restart"),
        ("--vary radius=0 --report missing/r.html", 1, "no folder"),
    ] {
        desk.assert_refused(&format!("sweep {MACHINE} {flags}"), code, &[phrase]);
    }
}

const LEARNED: &str = "machine.csv --horizon 8 --start worn --at-most risk=0.2 --radius 0.02 --reach listed";

#[test]
fn a_point_with_samples_is_what_learn_gives_beside_the_true_bound() {
    let desk = desk_with_machine();
    let bound = desk.json(&format!("solve {LEARNED}"), 0)["upper_bound"].clone();
    for drawing in ["--seed 3", "--pool"] {
        let sweep = desk.json(&format!("sweep {LEARNED} {drawing} --vary samples=20,1e6"), 0);
        for (result, samples) in results(&sweep).iter().zip([20, 1_000_000]) {
            let learned = desk.json(&format!("learn {LEARNED} {drawing} --samples {samples}"), 0);
            assert_eq!((&result["samples"], &result["upper_bound"]), (&samples.into(), &bound));
            assert_eq!(result["reward"], learned["true"]["reward"]);
            assert_eq!(result["constraints"], learned["true"]["constraints"]);
            assert_eq!(result["status"] == "solved", result["constraints"][0]["met"] == true);
            assert_eq!(result["estimated"]["reward"], learned["reward"]);
        }
        let error = |at: usize| {
            let result = &results(&sweep)[at];
            (number(result, "reward") - number(&result["estimated"], "reward")).abs()
        };
        assert!(error(1) < error(0) / 10.0, "{sweep}");
    }
}

#[test]
fn samples_resume_only_from_the_same_draws() {
    let desk = desk_with_machine();
    desk.json(&format!("solve {LEARNED} --policy-out given.csv"), 0);
    let command = format!("sweep {LEARNED} --vary samples=10,1000 --baseline given.csv --out r.csv");
    let saving = format!("{command} --policies-out policies --report r.html");
    let [first, again] = [0, 2].map(|resumed| {
        let found = desk.json(&saving, 0);
        assert_eq!(found["resumed"], resumed);
        found["results"].clone()
    });
    assert_eq!(first, again);
    assert_eq!(std::fs::read_dir(desk.path("policies")).unwrap().count(), 2);
    assert!(desk.read("r.html").contains("Reward against the samples"));
    desk.assert_refused(&format!("{command} --seed 1"), 1, &["other settings"]);
    desk.assert_refused(&format!("sweep {LEARNED} --vary samples=2.5"), 2, &["2.5 is not a whole number"]);
    desk.copy("tests/released/inputs/counts.csv", "counts.csv");
    desk.assert_refused(
        "sweep counts.csv --horizon 2 --confidence 0.9 --vary samples=9",
        1,
        &["from counts"],
    );
    let idle = desk.json(&format!("sweep {LEARNED} --vary radius=0.02 --seed 1"), 0);
    assert!(idle["warnings"].to_string().contains("--seed does not apply"), "{idle}");
}

#[test]
fn a_saved_sweep_over_samples_resumes() {
    let desk = desk_with_machine();
    desk.copy("tests/fixtures/sweep-samples-v1.csv", "r.csv");
    let found = desk.json(&format!("sweep {LEARNED} --vary samples=10,1000 --out r.csv"), 0);
    assert_eq!(found["resumed"], 2);
    assert!(results(&found)[1]["estimated"]["met"] == true, "{found}");
}
