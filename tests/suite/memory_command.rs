//! Policies with memory at the command line, and their file.

use rcmdp::{MemoryPolicy, ModelOptions, Problem, io};
use serde_json::{Value, json};

use crate::command::{MACHINE, desk_with_machine};
use crate::fuzz::{fuzz, solver};
use crate::support::{assert_close, in_repository, number, read_json};

const FIXTURE: &str = "tests/fixtures/memory-policy-v1.json";

#[test]
fn a_saved_policy_with_memory_evaluates_to_the_values_that_were_reported() {
    let (desk, problem) = (desk_with_machine(), format!("{MACHINE} --at-most risk=0.5"));
    let markov = desk.json(&format!("solve {problem}"), 0);
    let solved =
        desk.json(&format!("solve {problem} --memory --gap 0.02 --policy-out p.csv --frontier-out f.csv"), 0);
    assert!(number(&solved, "reward") > number(&markov, "reward") && number(&solved, "gap") <= 0.0201);
    let text = desk.read("p.csv");
    let pretty = serde_json::to_string_pretty(&serde_json::from_str::<Value>(&text).unwrap()).unwrap();
    let wide: Vec<u8> = format!("\u{feff}{pretty}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for form in
        [text.into_bytes(), format!("\u{feff}\r\n{}", pretty.replace('\n', "\r\n")).into_bytes(), wide]
    {
        desk.write("form", form);
        let judged = desk.json(&format!("evaluate {problem} --policy form"), 0);
        let values = |own: &Value| [own["reward"].clone(), own["constraints"][0]["value"].clone()];
        assert_eq!(values(&judged), values(&solved));
    }
    let frontier = desk.read("f.csv");
    let saved = std::fs::read_to_string(in_repository("tests/fixtures/frontier-v1.csv")).unwrap();
    assert_eq!((frontier.lines().next(), frontier.lines().count()), (saved.lines().next(), 202));
    let cells = |line: &str| line.split(',').map(|cell| cell.parse().unwrap()).collect::<Vec<f64>>();
    for (now, then) in frontier.lines().skip(1).step_by(50).map(cells).zip(saved.lines().skip(1).map(cells)) {
        assert_close(now[0], then[0], 1e-6, "threshold");
        assert!(now[1] <= then[2] + 1e-4 && then[1] <= now[2] + 1e-4, "{now:?} against {then:?}");
    }
}

#[test]
fn the_summary_states_the_gap() {
    let desk = desk_with_machine();
    for (flag, phrase) in [("--memory", "\nMemory "), ("--certify", "; --memory attains ")] {
        let summary = String::from_utf8(
            desk.run(&format!("solve {MACHINE} --at-most risk=0.5 --gap 0.02 {flag}")).stdout,
        )
        .unwrap();
        assert!(summary.contains("% of the span") && summary.contains(phrase), "{summary}");
    }
}

#[test]
fn memory_also_answers_where_it_has_nothing_to_add() {
    let desk = desk_with_machine();
    for (constraint, code) in [("", 0), ("--at-most risk=100", 0), ("--at-most risk=-1", 3)] {
        let problem = format!("{MACHINE} {constraint}");
        let (plain, solved) = (
            desk.json(&format!("solve {problem}"), code),
            desk.json(&format!("solve {problem} --memory --policy-out p"), code),
        );
        assert_eq!(
            [&solved["reward"], &solved["upper_bound"], &solved["memory_size"]],
            [&plain["reward"], &plain["upper_bound"], &json!(1)]
        );
        assert_close(
            number(&desk.json(&format!("evaluate {problem} --policy p"), 0), "reward"),
            number(&plain, "reward"),
            1e-9,
            constraint,
        );
    }
}

#[test]
fn flags_that_do_not_go_together_are_refused() {
    let desk = desk_with_machine();
    for (flags, code, phrase) in [
        ("--memory --at-most risk=1 --at-least reward=0", 1, "one constraint"),
        ("--frontier-out f.csv --at-most risk=1 --at-least reward=0", 1, "one constraint"),
        ("--memory --penalty 1", 2, "--penalty"),
        ("--gap 0.1", 2, "--memory"),
        ("--memory --gap=-1", 2, "from 0 up"),
        ("--memory --time-limit nan", 2, "from 0 up"),
        ("--frontier-out f.csv", 1, "needs a constraint"),
        ("--frontier-out machine.csv", 1, "is an input"),
        ("--frontier-out f.csv --policy-out ./f.csv", 1, "two results"),
    ] {
        desk.assert_refused(&format!("solve {MACHINE} {flags}"), code, &[phrase]);
    }
}

/// In the fixture, `new` has a safe memory and a bold one at step 1. After full speed at step 0, a move to `new` leads
/// to the bold one 3 times in 4, and the unlisted move to `cracked` leads to its safe one.
#[test]
fn the_fixture_runs_and_has_the_value_worked_out_by_hand() {
    let policy = io::read_memory_policy(in_repository(FIXTURE)).unwrap();
    let second_action = |state: &str, seed: u64| {
        let mut episode = policy.start("new", seed).unwrap();
        assert_eq!(episode.act(), Some("full speed".into()));
        episode.observe(state).unwrap();
        episode.act().unwrap().to_string()
    };
    assert!(
        (700..800).contains(&(0..1000).filter(|&seed| second_action("new", seed) == "full speed").count())
    );
    assert!((0..20).all(|seed| second_action("cracked", seed) == "service"));

    let mut episode = policy.start("worn", 0).unwrap();
    assert_eq!(episode.observe("lost").unwrap_err().to_string(), "the policy has no state 'lost'");
    (0..2).for_each(|_| episode.observe("worn").unwrap());
    assert!(
        episode.act().is_none()
            && episode.observe("worn").unwrap_err().to_string().contains("ended at step 2")
    );

    let desk = desk_with_machine();
    desk.copy(FIXTURE, "p.json");
    let judged = desk.json("evaluate machine.csv --horizon 2 --start new --policy p.json", 0);
    assert_close(
        number(&judged, "reward"),
        10.0 + 0.7 * (0.75 * 10.0 + 0.25 * 6.0) + 0.3 * 5.0,
        1e-12,
        "reward",
    );
    desk.assert_refused(
        "evaluate machine.csv --horizon 3 --policy p.json",
        1,
        &["p.json", "2 steps", "horizon is 3"],
    );
    desk.write("other.csv", desk.read("machine.csv").replace("service", "repair"));
    desk.assert_refused(
        "evaluate other.csv --horizon 2 --policy p.json",
        1,
        &["state 'cracked'", "'service' is not available"],
    );
}

#[test]
fn fuzzed_policies_with_memory_never_panic() {
    let desk = desk_with_machine();
    let model = io::read_model(desk.path("machine.csv"), &ModelOptions::new()).unwrap();
    let problem = Problem::builder(model, 2).radius(0.1).at_most("risk", 1.0).build().unwrap();
    let judge = |bytes: &[u8]| {
        let policy = io::read_memory_policy(desk.write("fuzzed.json", bytes))?;
        let mut episode = policy.start("new", 0)?;
        while episode.act().is_some() {
            episode.observe("worn")?;
        }
        Ok(solver().evaluate_with_memory(&problem, &policy)?.reward)
    };
    fuzz(vec![(&judge, vec![std::fs::read(in_repository(FIXTURE)).unwrap()])]);
}

#[test]
fn a_damaged_policy_is_refused_with_the_place() {
    let first_move = "/table/steps/0/2/memories/0/moves/0";
    for (pointer, value, phrase) in [
        ("/format_version".to_owned(), json!(3), "needs a newer rcmdp"),
        ("/states/0".to_owned(), json!("zeta"), "states must be distinct and in order"),
        ("/table/start".to_owned(), json!([0]), "1 slacks for 4 states"),
        ("/table/steps".to_owned(), json!([]), "no steps"),
        ("/table/steps/1".to_owned(), json!([]), "step 1 has 0 places"),
        ("/table/lists/1/1".to_owned(), json!(9), "list 1"),
        ("/table/steps/1/2/memories/0/slack".to_owned(), json!(5), "step 1, state 'new': the slacks"),
        (format!("{first_move}/action"), json!(9), "step 0, state 'new': there is no action number 9"),
        (format!("{first_move}/next"), json!([0]), "no list 1 of 1 states"),
        (format!("{first_move}/next/0"), json!(1.5), "no memory at position 1.5"),
        (format!("{first_move}/probability"), json!(0.5), "sum to 0.5"),
        (format!("{first_move}/level"), json!("high"), "expected f64"),
    ] {
        let mut saved = read_json(FIXTURE);
        *saved.pointer_mut(&pointer).unwrap() = value;
        let message = MemoryPolicy::from_bytes(saved.to_string().as_bytes()).unwrap_err().to_string();
        assert!(message.contains(phrase), "{pointer}: {message}");
    }
}
