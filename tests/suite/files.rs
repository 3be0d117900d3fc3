//! Files as people save them give the clean file's result, or a message that names the cause.

use serde_json::{Value, json};

use crate::sheet_forms::saved_forms;
use crate::support::{Desk, number};

pub const MODEL: &str = "state,action,next_state,probability,reward,cost,terminated
0,0,0,0.25,1.5,0,0
0,0,1,0.75,1.5,0.5,0
0,1,3,1,-2.25,2,0
1,0,0,0.4,0.5,0,0
1,0,3,0.6,0.5,2,0
1,1,7,1,4,0.1,1
3,0,1,1,1e-2,0.5,0
3,1,3,1,0.7,2,0
";
pub const START: &str = "state,probability\n0,0.5\n1,0.3\n3,0.2\n";
pub const POLICY: &str = "step,state,action,probability
0,0,0,0.3
0,0,1,0.7
0,1,0,1
0,3,1,1
1,0,1,1
1,1,0,0.5
1,1,1,0.5
1,3,0,1
";
pub const POINTS: &str = "state,x,y\n0,0,0.5\n1,1.5,0\n3,-1,2.25\n7,4,4\n";

const EVALUATE: &str = "evaluate model.csv --start start.csv --policy policy.csv --coordinates points.csv \
                        --horizon 2 --set wasserstein --radius 0.3 --at-most cost=1";

/// Checks that a command gives the same `outcome` whichever way each of its files is saved.
pub fn assert_every_form_is_read(files: &[(&str, &str)], command: &str, outcome: fn(&Value) -> Value) {
    let desk = Desk::new();
    files.iter().for_each(|(name, clean)| _ = desk.write(name, clean));
    let expected = outcome(&desk.json(command, 0));
    for (name, clean) in files {
        for (forms, bytes) in saved_forms(clean) {
            desk.write(name, bytes);
            let output = desk.run(&format!("{command} --json"));
            let found = serde_json::from_slice(&output.stdout).map(|result| outcome(&result)).ok();
            assert_eq!(
                found.as_ref(),
                Some(&expected),
                "{name} {forms}: {}",
                String::from_utf8_lossy(&output.stderr)
            );
        }
        desk.write(name, clean);
    }
}

#[test]
fn every_form_of_a_model_start_policy_and_coordinates_gives_the_clean_result() {
    let files = [("model.csv", MODEL), ("start.csv", START), ("policy.csv", POLICY), ("points.csv", POINTS)];
    assert_every_form_is_read(&files, EVALUATE, |result| {
        json!([number(result, "reward"), number(&result["constraints"][0], "value"), result["model"]])
    });
}

#[test]
fn what_is_ambiguous_or_not_a_table_is_refused_by_its_cause() {
    let desk = Desk::new();
    let with = |separator: &str, reward: &[u8]| {
        let start = "state,action,next_state,probability,reward\n0,0,0,1,".replace(',', separator);
        [start.as_bytes(), reward].concat()
    };
    for (content, phrases) in [
        (with(";", b"1.234"), &["line 2", "'1.234' could be a decimal or a number in the thousands"][..]),
        (with(",", b"\"1,234\""), &["line 2", "thousands"]),
        (with(",", b"1,5"), &["line 2", "6 cells"]),
        (with(",", b"1\n\xe9t\xe9,0,0,1,1"), &["line 3", "UTF-8"]),
        (with(",", b"\"1\n0,1,0,1,1"), &["unclosed quote"]),
        (b"PK\x03\x04\0\0".to_vec(), &["not text", "as CSV"]),
        (Vec::new(), &["empty"]),
    ] {
        desk.write("m.csv", content);
        desk.assert_refused("solve m.csv --horizon 1", 1, phrases);
    }
}

#[test]
fn thousands_and_percentages_are_read_where_they_are_plain() {
    let desk = Desk::new();
    for (cell, expected) in [
        ("1\u{a0}200,5", 1200.5),
        ("\u{2212}12 000", -12e3),
        ("1.234.567", 1_234_567.0),
        ("1.234,5", 1234.5),
        ("7,5 %", 0.075),
    ] {
        desk.write("m.csv", format!("state;action;next_state;probability;reward\n0;0;0;1;{cell}"));
        assert_eq!(number(&desk.json("solve m.csv --horizon 1", 0), "reward"), expected, "{cell}");
    }
}

#[test]
fn labels_that_look_alike_are_pointed_out() {
    let (desk, header) = (Desk::new(), "state,action,next_state,probability,reward");
    desk.write("m.csv", format!("{header}\nworn,go,Worn.,1,1"));
    assert!(
        desk.json("solve m.csv --horizon 2", 0)["warnings"]
            .to_string()
            .contains("'Worn.' and 'worn' look alike")
    );
    desk.write("m.csv", format!("{header}\na,go on,a,0.5,1\na,go\u{a0}on,b,0.5,1"));
    desk.assert_refused("solve m.csv --horizon 2", 1, &["sum to 0.5", "'go<no-break space>on' look alike"]);
}

#[test]
fn labels_stay_text_in_a_spreadsheet_and_read_back_unchanged() {
    let (desk, labels) = (Desk::new(), ["=1+1", "@home", "-x", "+", "007", "a, \"b\"", "'=kept", "#1", "é"]);
    let mut model = rcmdp::ModelBuilder::new(["reward", "=cost"]);
    for (label, next) in labels.iter().zip(labels.iter().cycle().skip(1)) {
        model.add(rcmdp::Transition::new(*label, *next, *next, 1.0), &[1.0, 2.0]).unwrap();
    }
    let problem = rcmdp::Problem::builder(model.build().unwrap(), 2).build().unwrap();
    let policy = rcmdp::Solver::new().solve(&problem).unwrap().policy;
    for name in ["m.csv", "m.npz"] {
        rcmdp::io::write_model(desk.path(name), problem.model()).unwrap();
        let read = rcmdp::io::read_model(desk.path(name), &rcmdp::ModelOptions::new()).unwrap();
        assert!(
            read.states() == problem.model().states() && read.signals().eq(problem.model().signals()),
            "{name}"
        );
    }
    rcmdp::io::write_policy(desk.path("p.csv"), &policy).unwrap();
    assert!(rcmdp::io::read_policy(desk.path("p.csv"), &problem).unwrap().choices().eq(policy.choices()));
    let written = desk.read("m.csv") + &desk.read("p.csv");
    assert!(!written.split([',', '\n']).any(|cell| cell.starts_with(['=', '@', '-', '+'])), "{written}");
}

#[test]
fn check_describes_a_sound_model() {
    let desk = Desk::new();
    desk.write("m.csv", format!("{MODEL}9,0,0,1,0,0,0\n9,0,11,0,0,0,0\n"));
    let found = desk.json("check m.csv", 0);
    assert_eq!(found["payoffs"], json!({"reward": "row", "cost": "next-state"}));
    assert_eq!(found["model"], json!({"states": 6, "actions": 2, "transitions": 10}));
    assert_eq!([&found["terminal"], &found["unreachable"]], [&json!(["7", "11"]), &json!(["9", "11"])]);
    assert_eq!(
        desk.json("check m.csv --start 3 --terminal 1", 0)["unreachable"],
        json!(["0", "7", "9", "11"])
    );
}

#[test]
fn check_lists_every_fault_once_with_its_line() {
    let desk = Desk::new();
    let lines =
        "a,go,a,half,x\na,go,b,0.5,1\n\nb,go,a,0.5,1\nc,go,,1,1\n,go,a,1,1\nb,go,b,0.4,1\nd,go,a,1,1,1";
    desk.write("m.csv", format!("A title\nstate,action,next_state,probability,reward\n{lines}"));
    let found = desk.json("check m.csv", 1);
    let expected = [
        "line 3: probability is 'half'",
        "line 3: reward is 'x'",
        "line 7: next_state is blank",
        "line 8: state is blank",
        "line 10: 6 cells",
        "from line 6, state 'b', action 'go': the probabilities sum to 0.9",
    ];
    assert_eq!(found["fault_count"], expected.len(), "{found}");
    for (fault, phrase) in found["faults"].as_array().unwrap().iter().zip(expected) {
        assert!(fault.as_str().unwrap().contains(phrase), "no '{phrase}' in {fault}");
    }
}

/// These files were saved by the first release. They are never to be written again.
#[test]
fn files_of_the_first_release_still_open() {
    let desk = Desk::new();
    for name in ["counts-v1.csv", "counts-v1.npz", "policy-v1.csv", "solve-v1.json"] {
        desk.copy(&format!("tests/fixtures/{name}"), name);
    }
    let saved: Value = serde_json::from_str(&desk.read("solve-v1.json")).unwrap();
    for model in ["counts-v1.csv", "counts-v1.npz"] {
        let problem = "--horizon 3 --start worn --radius 0.02 --at-most risk=0.2";
        let found = desk.json(&format!("evaluate {model} {problem} --policy policy-v1.csv"), 0);
        assert!((number(&found, "reward") - number(&saved, "reward")).abs() < 1e-9, "{model}");
        let solved = desk.json(&format!("solve {model} {problem}"), 0);
        assert_has_the_fields_of(&solved, &saved);
    }
}

fn assert_has_the_fields_of(found: &Value, saved: &Value) {
    assert_eq!(std::mem::discriminant(found), std::mem::discriminant(saved), "{found} for {saved}");
    for (name, field) in saved.as_object().into_iter().flatten() {
        assert_has_the_fields_of(&found[name], field);
    }
    if let Some(first) = saved.get(0) {
        assert_has_the_fields_of(&found[0], first);
    }
}

#[test]
fn two_names_for_one_file_do_not_let_one_result_replace_another() {
    let desk = crate::command::desk_with_machine();
    std::fs::create_dir(desk.path("d")).unwrap();
    let solve = "solve machine.csv --horizon 2 --at-most risk=1 --certify";
    desk.assert_refused(
        &format!("{solve} --policy-out p.csv --frontier-out d/../p.csv"),
        1,
        &["two results"],
    );
}

#[test]
fn counts_beside_probabilities_are_written_back_as_a_signal() {
    let desk = Desk::new();
    let path = desk.write("m.csv", "state,action,next_state,probability,reward,count\n0,a,1,1,1,7\n");
    let model = rcmdp::io::read_model(&path, &rcmdp::ModelOptions::new()).unwrap();
    rcmdp::io::write_model(desk.path("again.csv"), &model).unwrap();
    assert_eq!(desk.read("again.csv"), desk.read("m.csv"));
}
