//! Tables and logs as people really write them give the right value, or a message with the remedy.

use serde_json::Value;

use crate::command::desk_with_machine;
use crate::support::{Desk, assert_close, number};

const HEADER: &str = "state,action,next_state,probability,reward";
const CLEAN: &str = "a,go,a,0.25,3\na,go,b,0.75,3\na,stay,a,1,4\nb,go,end,1,1200\n";
/// Over two steps from `a`.
const VALUE: f64 = 3.0 + 0.25 * 4.0 + 0.75 * 1200.0;

fn solved(table: &str, flags: &str) -> Value {
    let desk = Desk::new();
    desk.write("m.csv", table);
    desk.json(&format!("solve m.csv --horizon 2 {flags}"), 0)
}

#[track_caller]
fn assert_gives(table: &str, flags: &str, expected: f64, warning: &str) {
    let found = solved(table, flags);
    assert_close(number(&found, "reward"), expected, 1e-9 * expected.abs(), table);
    let warnings = found["warnings"].to_string();
    assert!(
        if warning.is_empty() { warnings == "[]" } else { warnings.contains(warning) },
        "{table}: {warnings}"
    );
}

#[track_caller]
fn assert_refused(table: &str, phrases: &[&str]) {
    let desk = Desk::new();
    desk.write("m.csv", table);
    desk.assert_refused("solve m.csv --horizon 2", 1, phrases);
}

fn clean_with(old: &str, new: &str) -> String {
    format!("{HEADER}\n{CLEAN}").replace(old, new)
}

#[test]
fn other_names_for_the_columns_count_only_where_the_usual_one_is_missing() {
    for header in [
        "from,action,to,prob,reward",
        "Source,Decision,Target,P,Rewards",
        "s,a,s',p,r",
        "From State,action,To State,chance,reward",
    ] {
        assert_gives(&clean_with(HEADER, header), "--start a", VALUE, "");
    }
    let with_signal = format!("{HEADER},to\n{}", CLEAN.replace('\n', ",1\n"));
    assert_gives(&with_signal, "--start a --maximize to", 2.0, "");
}

#[test]
fn money_thousands_and_fractions_are_numbers() {
    for cell in
        ["\"$1,200\"", "\"£1,200.00\"", "\"1,200\"", "1 200 €", "USD 1200", "1'200", "2400/2", "1199 2/2"]
    {
        assert_gives(&clean_with("1200", cell), "--start a", VALUE, "");
    }
    for (cell, value) in [
        ("-$5", -5.0),
        ("$-5", -5.0),
        ("($5.50)", -5.5),
        ("$(5)", -5.0),
        ("(5)", -5.0),
        ("$ -", 0.0),
        ("-1/4", -0.25),
    ] {
        assert_gives(&format!("{HEADER}\na,go,b,1/3,{cell}\na,go,c,2/3,{cell}"), "--start a", value, "");
    }
    assert_gives(
        "state;action;next_state;probability;reward\na;go;b;0,5;1.200\na;go;c;0,5;1.200 €",
        "--start a",
        1200.0,
        "",
    );
    assert_refused(&format!("{HEADER}\na,go,b,1,$5\nb,go,a,1,€5"), &["line 3", "one currency"]);
    assert_refused(&format!("{HEADER}\na,go,b,1,1.200 €"), &["line 2", "in the thousands"]);
    assert_refused(&format!("{HEADER}\na,go,b,1,1/0"), &["line 2", "not a number"]);
    let desk = desk_with_machine();
    desk.write("ends.csv", "state,reward\nworn,\"1,000\"\nbroken,0.5\n");
    assert!(
        number(&desk.json("solve machine.csv --horizon 1 --start new --end-values ends.csv", 0), "reward")
            > 300.0
    );
}

#[test]
fn a_column_for_each_next_state() {
    let wide = "state,action,a,b,end,reward\na,go,0.25,0.75,,3\na,stay,1,0,0,4\nb,go,,,100%,1200\nb,stay,0,0,0,9999\n";
    assert_gives(wide, "--start a", VALUE, "terminal states: 'end'");
    assert_gives(&wide.replace("a,b,end", "to_a,to_b,to_end"), "--start a", VALUE, "terminal states");
    let with_risk = "state,action,a,risk,end,reward\na,go,0.5,0.1,0.5,1\n";
    assert_gives(with_risk, "--start a --maximize risk", 0.15, "'end'");
    assert_refused(
        &with_risk.replace("0.1", "0.5"),
        &["'risk', 'end' could be next states or signals", "to_"],
    );
    assert_refused(&wide.replace("0.75", "lots"), &["'b' must hold probabilities", "line 2"]);
    assert_refused("state,action,reward\na,go,1\n", &["no column 'next_state'"]);
}

#[test]
fn an_infinite_payoff_forbids_its_action() {
    for mark in ["-inf", "-Infinity", "\u{2212}∞"] {
        assert_gives(
            &clean_with("a,stay,a,1,4", &format!("a,stay,a,1,4\na,fly,b,0.3,{mark}\na,fly,a,0.1,9")),
            "--start a",
            VALUE,
            "action 'fly'",
        );
    }
    let costly = format!("{HEADER},cost\na,go,b,1,1,2\na,fly,b,1,5,inf\n");
    assert_gives(&costly, "--at-most cost=9", 1.0, "forbids");
    assert_gives(&costly, "--minimize cost", 2.0, "forbids");
    assert_gives(&costly, "", 5.0, "column 'cost' was ignored");
    assert_refused(&clean_with("1200", "-inf"), &["line 5", "state 'b'", "every action", "--terminal"]);
    assert_refused(
        &clean_with("a,stay,a,1,4", "a,stay,a,1,4\na,stay,b,0,-inf"),
        &["line 5", "a move that can happen"],
    );
}

#[test]
fn rounding_of_a_number_type_is_forgiven_and_a_mistake_is_not() {
    assert_gives(
        &clean_with("a,stay", "a,go,pit,-5.5e-17,3\na,stay"),
        "--start a --radius 0.1 --reach listed",
        3.0 + 0.35 * 4.0 + 0.65 * 1200.0,
        "",
    );
    // As half precision is printed.
    assert_gives(
        &format!("{HEADER}\na,go,b,0.9,1\na,go,c,0.0777,1\na,go,d,0.02202,1"),
        "--start a",
        1.0,
        "normalised",
    );
    assert_refused(&clean_with("0.75", "0.748"), &["sum to 0.998"]);
    assert_refused(&clean_with("a,stay", "a,go,pit,-0.0001,3\na,stay"), &["line 4", "is -0.0001"]);
}

#[test]
fn one_number_spelled_two_ways_is_one_state() {
    for (left, entered) in [
        ("100000", "1e+05"),
        ("0.3", "0.30000000000000004"),
        ("0.5", "0.50"),
        ("0.3", "0.30000001192092896"),
        ("0", "5.5e-17"),
        ("0.5", "50%"),
        ("[0 1]", "(np.int64(0) 1.0)"),
    ] {
        let table = clean_with(",b,", &format!(",{entered},")).replace("\nb,", &format!("\n{left},"));
        assert_gives(&table, "--start a", VALUE, &format!("'{entered}' was read as the state '{left}'"));
        if !entered.contains(' ') {
            assert_gives(&table, &format!("--start a --terminal {entered}"), 8.0, "look alike");
        }
    }
    for (left, entered) in [("s 1", "s1"), ("very ill", "very_ill"), ("0-9", "0–9"), ("é", "e\u{301}")] {
        let table = clean_with(",b,", &format!(",{entered},")).replace("\nb,", &format!("\n{left},"));
        assert_gives(&table, "--start a", 8.0, "look alike");
    }
    assert_gives(&format!("{HEADER}\n0.1,go,1_11,1,1\n1_11,go,11_1,1,2"), "--start 0.10", 3.0, "");
    assert_gives(&clean_with(",b,", ",007,").replace("\nb,", "\n7,"), "--start a", 8.0, "look alike");
}

#[test]
fn what_has_two_readings_is_said() {
    assert_gives(&clean_with("a,stay", "*,stay"), "--start a", VALUE - 0.25, "not as a wildcard");
    assert_gives(&clean_with("a,stay", "a,*"), "--start a", VALUE, "not as a wildcard");
    assert_gives(&clean_with("b,go", "b,*"), "--start a", VALUE, "");
    assert_gives(
        &format!("{HEADER}\n{CLEAN}"),
        "--start a --terminal b",
        8.0,
        "reward of 1200 is not paid; to pay it once",
    );
    let pit = format!("{HEADER}\na,go,a,0.5,1\na,go,b,0.5,1\nb,go,a,1,1\npit,go,a,1,-9");
    assert_gives(&pit, "--start a --radius 0.1", 1.0, "(pit), but the adversary can jump");
    assert_gives(&pit, "--start a --radius 0.1 --reach listed", 2.0, "");
    let counts = "state,action,next_state,count,reward,age\na,go,a,5,1,60\na,go,a,2,3,61\n";
    assert_gives(counts, "", 2.0 * 11.0 / 7.0, "--step-column age");

    let desk = Desk::new();
    desk.write("m.csv", format!("{HEADER}\n{CLEAN}"));
    desk.write("ends.csv", "state,reward\nb,1200\n");
    let paid = desk.json("solve m.csv --horizon 1 --start a --terminal b --end-values ends.csv", 0);
    assert_eq!((number(&paid, "reward"), paid["warnings"].to_string()), (903.0, "[]".to_owned()));
}

#[test]
fn a_sum_that_is_wrong_everywhere_is_explained() {
    let by_age: String = (60..63).map(|age| format!("a,go,a,1,1,{age}\n")).collect();
    assert_refused(&format!("{HEADER},age\n{by_age}"), &["sum to 3", "--step-column age"]);
    assert_refused(
        &format!("{HEADER}\na,go,a,0.9,1\nb,go,a,0.1,1\na,go,b,0.4,1\nb,go,b,0.6,1"),
        &["transposed"],
    );
    assert_refused(&format!("{HEADER}\n{CLEAN}{CLEAN}"), &["2 copies"]);
    assert_refused(&clean_with("0.25", "25"), &["line 2", "% sign"]);
}

#[test]
fn a_file_that_is_no_table_is_named() {
    let desk = desk_with_machine();
    let printed =
        desk.run("solve machine.csv --horizon 2 --at-most risk=1 --memory --policy-out p.json --json").stdout;
    desk.write("result.json", printed);
    desk.write("m.mat", b"MATLAB 5.0\0\0");
    for (file, phrase) in
        [("p.json", "belongs after --policy"), ("result.json", "printed as a result"), ("m.mat", "loadmat")]
    {
        desk.assert_refused(&format!("solve {file} --horizon 2"), 1, &[file, phrase]);
    }
}

#[test]
fn a_policy_may_be_silent_where_no_choice_matters() {
    let desk = Desk::new();
    desk.write("m.csv", format!("{HEADER}\n{CLEAN}end,go,end,1,0\nend,stay,end,1,0\n"));
    for silence in ["", "end,", "end,NA", "end,-"] {
        desk.write("p.csv", format!("state,action\na,go\n{silence}"));
        let found = desk.json("evaluate m.csv --policy p.csv --horizon 3 --start b", 0);
        assert_eq!(number(&found, "reward"), 1200.0);
    }
    desk.write("m.csv", format!("{HEADER}\n{CLEAN}end,go,end,1,0\nend,stay,end,1,1\n"));
    desk.assert_refused(
        "evaluate m.csv --policy p.csv --horizon 3 --start b",
        1,
        &["state 'end'", "gives no action"],
    );
}

const LOG: &str = "episode,step,state,action,reward,next_state,terminated
0,0,low,go,1,high,0
0,1,high,go,5,end,1
1,0,low,wait,2,low,0
1,1,low,go,1,end,1
2,0,low,go,3,high,0
2,1,high,wait,4,end,1
";

fn learned(log: &str) -> (f64, String) {
    let desk = Desk::new();
    desk.write("log.csv", log);
    let found = desk.json("offline log.csv --one-hot --horizon 2 --bonus 0", 0);
    (number(&found, "reward"), found["warnings"].to_string())
}

fn without_columns(log: &str, dropped: &[usize]) -> String {
    let line = |line: &str| {
        let kept = line.split(',').enumerate().filter(|(column, _)| !dropped.contains(column));
        kept.map(|(_, cell)| cell).collect::<Vec<_>>().join(",") + "\n"
    };
    log.lines().map(line).collect()
}

#[test]
fn logs_as_data_sets_give_them() {
    let (expected, _) = learned(LOG);
    let from_one = (0..3).fold(LOG.to_owned(), |log, episode| {
        let line = |step: usize| format!("\n{episode},{step},");
        log.replace(&line(1), &line(2)).replace(&line(0), &line(1))
    });
    let with_resets = without_columns(LOG, &[0, 1]).replacen("end,1\n", "end,1\nend,go,0,low,0\n", 2);
    for (log, warning) in [
        (without_columns(LOG, &[5]), ""),
        (without_columns(LOG, &[0, 1, 5]), ""),
        (format!("{}3,0,high,go,99,0\n", without_columns(LOG, &[5])), "1 episodes that did not terminate"),
        (
            LOG.replace(
                "state,action,reward,next_state,terminated",
                "obs,actions,rewards,next_obs,terminations",
            ),
            "",
        ),
        (from_one, "no step is 0"),
        (with_resets, "reset of a vector environment does; those lines were left out"),
    ] {
        let (found, warnings) = learned(&log);
        assert_close(found, expected, 1e-9, &log);
        assert!(warnings.contains(warning), "{warnings}");
    }
    let unmarked = format!("{}3,0,low,go,1,end\n4,0,low,go,1,end\n", without_columns(LOG, &[6]));
    assert!(learned(&unmarked).1.contains("2 episodes stop early in state 'end'"));
    let padded = without_columns(LOG, &[0, 1]) + &"0,0,0,0,0\n".repeat(12);
    assert!(learned(&padded).1.contains("last 12 lines are all zeros"));
    assert!(learned(&LOG.replace("2,0,low,go", "2,0,low,Go")).1.contains("'Go' and 'go' look alike"));
    assert!(
        learned(&LOG.replace("low", "a b").replace("2,0,a b", "2,0,a\u{a0}b")).1.contains("<no-break space>")
    );
}
