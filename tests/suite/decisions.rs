//! The commands that lead from an answer to a decision.

use crate::support::{Desk, assert_close, number};

const STATINS: &str =
    "statins.csv --step-column age --horizon 20 --maximize qaly --discount-rate 3.5% --at-most cost=4000";
const PARTIAL: &str = "state,action,probability\nlow risk,wait,1\nmedium risk,wait,0.6\nmedium risk,treat,0.2\n\
    medium risk,surgery,0.2\nhigh risk,treat,1\n";

fn clinic() -> Desk {
    let desk = Desk::new();
    desk.copy("examples/statins.csv", "statins.csv");
    desk.copy("examples/statins-today.csv", "today.csv");
    desk
}

#[test]
fn a_calibrated_answer_can_be_had_again_from_its_scale_or_its_model() {
    let desk = clinic();
    let found = desk.json(
        &format!("solve {STATINS} --calibrate 0.9 --prior 0.5 --policy-out p.csv --model-out m.csv"),
        0,
    );
    let (scale, reward) = (number(&found["calibration"], "radius_scale"), number(&found, "reward"));
    let again = desk.json(
        &format!("evaluate {STATINS} --policy p.csv --radius-scale {scale} --prior 0.5 --posterior 500"),
        0,
    );
    assert_close(number(&again, "reward"), reward, 1e-10, "from the scale");
    assert!((0.88..=1.0).contains(&number(&again["posterior"]["constraints"][0], "chance")), "{again}");
    let saved = desk
        .json("evaluate m.csv --horizon 20 --maximize qaly --discount-rate 3.5% --set kl --policy p.csv", 0);
    assert_close(number(&saved, "reward"), reward, 1e-10, "from the model");
}

#[test]
fn explain_speaks_of_ages_and_gives_each_actions_totals() {
    let desk = clinic();
    desk.json(&format!("solve {STATINS} --deterministic --policy-out p.csv"), 0);
    let rules = desk.json(&format!("explain {STATINS} --policy p.csv --policy-out rules.csv"), 0)["rules"]
        .to_string();
    assert!(
        rules.contains("high risk, age ") && rules.contains(" and over: wait") && !rules.contains("stroke"),
        "{rules}"
    );
    let compared = desk.json(
        &format!("compare {STATINS} --policy p.csv --policy rules.csv --policy today.csv --posterior 50"),
        0,
    );
    let [same, today] = [1, 2].map(|at| &compared["policies"][at]);
    assert_eq!((number(&same["differences"][0], "nominal"), number(same, "beats_first")), (0.0, 0.0));
    let difference = number(today, "reward") - number(same, "reward");
    assert_close(number(&today["differences"][0], "worst_case"), difference, 1e-12, today);

    let mut asking = desk.command(&format!("explain {STATINS} --policy p.csv --step 74 --json"));
    let why: serde_json::Value =
        serde_json::from_slice(&asking.args(["--state", "high risk"]).output().unwrap().stdout).unwrap();
    assert_eq!(why["actions"][0]["action"], "treat");
    assert_close(why["actions"][0]["totals"][1].as_f64().unwrap(), 180.0, 1e-9, "the last year's cost");
    desk.assert_refused(
        &format!("explain {STATINS} --policy p.csv --state dead --step 3"),
        1,
        &["no age 3", "55 to 74"],
    );
    desk.assert_refused(&format!("explain {STATINS} --policy p.csv --state dead"), 1, &["terminal"]);
}

#[test]
fn a_baseline_with_an_action_that_the_model_lacks_is_renormalised_on_request() {
    let desk = clinic();
    desk.write("partial.csv", PARTIAL);
    desk.write(
        "scaled.csv",
        PARTIAL.replace("0.6", "0.75").replace("treat,0.2", "treat,0.25").replace("surgery,0.2", "surgery,0"),
    );
    for job in [
        "evaluate --policy",
        "compare --policy",
        "simulate --policy",
        "solve --report r.html --baseline",
        "sweep --vary radius=0 --baseline",
    ] {
        let command = format!("{job} partial.csv {STATINS}");
        desk.assert_refused(&command, 1, &["'surgery' is not available", "--renormalise"]);
        assert!(
            desk.json(&format!("{command} --renormalise"), 0)["warnings"]
                .to_string()
                .contains("left out in 20 places"),
            "{job}"
        );
    }
    let reward =
        |flags: &str| number(&desk.json(&format!("evaluate {STATINS} --policy {flags}"), 0), "reward");
    assert_close(reward("partial.csv --renormalise"), reward("scaled.csv"), 1e-12, "");
    desk.write("none.csv", "state,action\nlow risk,wait\nmedium risk,surgery\nhigh risk,treat\n");
    desk.assert_refused(
        &format!("evaluate {STATINS} --policy none.csv --renormalise"),
        1,
        &["medium risk", "no action that the model has"],
    );
}

#[test]
fn a_sweep_takes_ranges_discounts_confidences_and_a_baseline_and_saves_its_policies() {
    let desk = clinic();
    let plain = "statins.csv --step-column age --horizon 6 --maximize qaly --reach listed";
    let command = format!(
        "sweep {plain} --at-most cost=1 --vary cost=900:1200:4 --vary discount-rate=0,5% --vary confidence=0.5,0.9 \
         --baseline today.csv --policies-out all --out s.csv --report s.html"
    );
    let first = desk.json(&command, 0);
    let results = first["results"].as_array().unwrap();
    let last = &results[15];
    assert_eq!(
        (results.len(), &results[2]["thresholds"][0], number(last, "confidence")),
        (16, &1000.0.into(), 0.9)
    );
    let judged = |policy: &str| {
        desk.json(&format!("evaluate {plain} --confidence 0.9 --discount-rate 5% --policy {policy}"), 0)
    };
    assert_close(
        number(&judged(last["policy_file"].as_str().unwrap()), "reward"),
        number(last, "reward"),
        1e-9,
        last,
    );
    assert_close(number(&judged("today.csv"), "reward"), number(&last["baseline"], "reward"), 1e-9, last);
    let page = desk.read("s.html");
    assert!(
        page.contains("baseline qaly")
            && page.contains("This chart has 7 of 8 lines")
            && page.contains("against the discount")
    );

    let resumed = desk.json(&command, 0);
    assert_eq!((&resumed["resumed"], &resumed["results"]), (&16.into(), &first["results"]));
    std::fs::remove_file(desk.path(last["policy_file"].as_str().unwrap())).unwrap();
    assert_eq!((&desk.json(&command, 0)["resumed"], desk.read("s.csv").lines().count()), (&15.into(), 17));
    desk.write("today.csv", desk.read("today.csv").replace("treat", "wait"));
    desk.assert_refused(&command, 1, &["other settings"]);
}

#[test]
fn what_does_not_go_together_is_refused_by_name() {
    let desk = clinic();
    desk.copy("examples/machine.csv", "machine.csv");
    desk.json("solve machine.csv --horizon 3 --at-most risk=1 --memory --policy-out memory.json", 0);
    for (command, code, phrase) in [
        ("solve {} --calibrate 0.9 --radius 0.1", 2, "--calibrate does not go with --radius"),
        ("solve {} --calibrate 0.9 --set tv", 2, "KL or chi-squared"),
        ("solve {} --calibrate 0.9 --certify", 2, "--certify"),
        ("solve {} --calibrate 95", 1, "such as 0.95"),
        ("solve {} --calibrate 0.9 --prior -1", 1, "the prior is -1"),
        ("solve {} --deterministic --memory", 2, "--deterministic does not go with --memory"),
        ("solve {} --prior 2", 2, "--prior needs --calibrate"),
        ("solve {} --baseline today.csv", 2, "belongs to --report"),
        ("solve {} --report today.csv --baseline today.csv", 1, "today.csv"),
        ("evaluate {} --policy today.csv --seed 1", 2, "belongs to --posterior"),
        ("evaluate {} --policy today.csv --posterior 1e15", 1, "memory"),
        ("sweep {} --vary cost=1:2", 2, "FIRST:LAST:COUNT"),
        ("sweep {} --vary cost=1:2:0.5", 2, "the number of values"),
        ("sweep {} --vary discount=0.5,2", 1, "the discount is 2"),
        ("solve machine.csv --horizon 3 --calibrate 0.9", 1, "'count'"),
        ("explain machine.csv --horizon 3 --policy memory.json", 1, "a policy with memory"),
    ] {
        desk.assert_refused(&command.replace("{}", STATINS), code, &[phrase]);
    }
}
