//! The command, as a script or a person uses it.

use serde_json::json;

use crate::support::{Desk, assert_close, has_gpu, number};

pub const MACHINE: &str = "machine.csv --horizon 20 --start new --radius 0.02 --reach listed";

pub fn desk_with_machine() -> Desk {
    let desk = Desk::new();
    desk.copy("examples/machine.csv", "machine.csv");
    desk
}

#[test]
fn a_saved_policy_evaluates_to_the_values_that_were_reported() {
    let desk = desk_with_machine();
    for backend in ["cpu", "reference", "gpu"].into_iter().filter(|&backend| backend != "gpu" || has_gpu()) {
        let problem = format!("{MACHINE} --at-most risk=0.5 --backend {backend}");
        let solved = desk.json(&format!("solve {problem} --policy-out policy.csv"), 0);
        assert_eq!([&solved["status"], &solved["backend"]], ["solved", backend]);
        assert_eq!(solved["adapter"].is_string(), backend == "gpu");
        assert!(desk.read("policy.csv").starts_with("step,state,action,probability\n0,"));
        let judged = desk.json(&format!("evaluate {problem} --policy policy.csv"), 0);
        assert_close(number(&judged, "reward"), number(&solved, "reward"), 1e-11, backend);
        let risk = |result: &serde_json::Value| number(&result["constraints"][0], "value");
        assert_close(risk(&judged), risk(&solved), 1e-12, backend);
        assert!((0.499..=0.5).contains(&risk(&solved)) && judged["constraints"][0]["met"] == true);
    }
}

#[test]
fn each_status_has_its_exit_code() {
    let desk = desk_with_machine();
    let infeasible = desk.json(&format!("solve {MACHINE} --at-most risk=-1"), 3);
    assert_eq!([&infeasible["status"], &infeasible["upper_bound"]], [&json!("infeasible"), &json!(null)]);
    assert_eq!(number(&infeasible["constraints"][0], "attainable"), 0.0);
    let relaxed = desk.json(&format!("solve {MACHINE} --at-most risk=0.5 --penalty 1"), 0);
    assert_eq!(relaxed["status"], "relaxed");
    assert!(relaxed["warnings"][0].as_str().unwrap().starts_with("risk misses its cap of 0.5 by"));
    desk.write("rash.csv", "state,action\nnew,full speed\nworn,full speed\ncracked,full speed\n");
    let missed = desk.json(&format!("evaluate {MACHINE} --at-most risk=0.5 --policy rash.csv"), 0);
    assert_eq!(missed["constraints"][0]["met"], false);
}

#[test]
fn the_summary_says_what_was_assumed_and_what_is_attainable() {
    let output = desk_with_machine().run("solve machine.csv --horizon 5 --at-least reward=1000");
    let summary = String::from_utf8(output.stdout).unwrap();
    for phrase in ["infeasible", "highest attainable", "uniform over the non-terminal", "risk (next-state)"] {
        assert!(summary.contains(phrase), "no '{phrase}' in:\n{summary}");
    }
}

#[test]
fn every_generated_problem_solves_alike_from_csv_and_from_npz() {
    let desk = Desk::new();
    for (kind, signal) in [
        ("garnet --states 30 --actions 3 --branching 4 --seed 7", "utility"),
        ("grid-world --size 5", "hazard"),
        ("inventory --size 12", "stockout"),
        ("queue --size 9", "waiting"),
        ("machine-replacement --size 6", "failure"),
        ("river-swim --size 5", "effort"),
    ] {
        let [csv, npz] = ["m.csv", "m.npz"].map(|file| {
            desk.json(&format!("generate {kind} --out {file}"), 0);
            desk.json(&format!("solve {file} --horizon 15 --start 0 --radius 0.02 --at-most {signal}=1e9"), 0)
        });
        assert_eq!([&csv["reward"], &csv["constraints"]], [&npz["reward"], &npz["constraints"]], "{kind}");
        let tradeoff = number(&csv["constraints"][0], "value") - number(&csv["constraints"][0], "attainable");
        assert!(tradeoff > 1e-3, "{kind}: a cap on {signal} could never bind");
    }
}

#[test]
fn a_seed_gives_the_same_garnet_on_any_number_of_threads() {
    let desk = Desk::new();
    let [one, three, other] = [(1, 5), (3, 5), (1, 6)].map(|(threads, seed)| {
        let shape = "--states 3000 --actions 4 --branching 12";
        desk.json(&format!("generate garnet {shape} --seed {seed} --threads {threads} --out m.npz"), 0);
        std::fs::read(desk.path("m.npz")).unwrap()
    });
    assert!(one == three && one != other);
}

#[test]
fn bench_reports_every_run_with_its_distance_from_the_reference() {
    let backends = if has_gpu() { "cpu,gpu" } else { "cpu" };
    let found = Desk::new().json(&format!("bench --states 50,2e2 --horizon 4 --backends {backends}"), 0);
    let runs = found["runs"].as_array().unwrap();
    assert_eq!(runs.len(), 2 * 4 * backends.split(',').count());
    for run in runs {
        assert!(number(run, "reference_difference") < 1e-5 && number(run, "times_product") > 0.0, "{run}");
        assert_eq!(run["copy_bandwidth_share"].is_number(), run["backend"] == "gpu");
    }
    let bound = Desk::new().json("bench --states 50 --horizon 4 --set tv --constrained", 0);
    let solve = &bound["runs"][0]["constrained"];
    assert!(solve["status"] == "solved" && number(solve, "reward") < number(solve, "unconstrained_reward"));
    let queue =
        "bench --family queue --states 30 --horizon 9 --set tv --reach listed --start 0 --constrained";
    let solve = &Desk::new().json(&format!("{queue} --threshold 20"), 0)["runs"][0]["constrained"];
    let ratio = number(solve, "seconds") / number(solve, "unconstrained_seconds");
    assert_eq!((number(solve, "threshold"), number(solve, "times_unconstrained")), (20.0, ratio));
}
