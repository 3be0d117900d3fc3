//! Model checkers' files: one model in each format and spelling, what is refused, and what we write.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use rcmdp::problems::Garnet;
use rcmdp::{Ball, Model, ModelOptions, Problem, Solver, Start, io};
use serde_json::{Value, json};

use crate::command::desk_with_machine;
use crate::fuzz::{Reader, fuzz, solver};
use crate::support::{Desk, assert_close, number};

/// A ferry in state 1 may sail, which is quick but sinks one time in ten, or go round by state 0 for more fuel.
const TRA: &str = "# Transitions (MDP)\n4 4 7\n0 0 2 1/2\n0 0 0 .5\n1 0 3 1.0e-1 sail\n1 0 2 0.6 sail\n1 0 1 0.3 sail\n\
                   1 1 0 1 go\n2 0 2 1\n";
const LAB: &str = "0=\"init\" 1=\"deadlock\" 2=\"port\" 3=\"two words\"\n1: 0\n2: 2 3\n3: 1\n";
const TIME: &str = "# Reward structure \"time\"\n# State rewards\n4 2\n0 1\n1 1\n";
const FUEL_BY_STATE: &str = "# Reward structure: \"fuel\"\n4 1\n0 1/4\n";
const FUEL: &str = "4 4 4\n1 0 1 2\n1 0 2 2\n1 0 3 2\n1 1 0 5\n";
const DRN: &str = "// A ferry\n@type: MDP\n@parameters\n\n@placeholders\n$half : 1/2\n@reward_models\ntime fuel \n@nr_states\n4\n\
                   @model\nstate 0 [1, 1/4]\n//[x=0]\n\taction __NOLABEL__\n\t\t2 : $half\n  0 : 0.5\nstate 1 init [[1, 1], 0]\n \
                   action sail [0, 2]\n3 : 0.1\n2 : 3/5\n1 : 0.3\n action go [0, 5]\n0 : 1\nstate 2 port \"two words\"\n\
                   action 0\n2 : 1\nstate 3 deadlock\naction 0 [0, 0]\n3 : 1\n";
const BMDP: &str = "4 \n2 \n1 \n2 \n1 1 0 1 1 \n2 0 3 1 1\n1 0 3 0.05 0.2 \n1 0 2 0.5 0.7 1 0 1 0.2 0.4\n1 0 1 0.2 0.4\n\
                    0 0 2 0.4 0.6\n0 0 0 0.4 0.6";
const QUESTIONS: [(&str, f64); 5] = [
    ("--minimize ever:port", 6.0 / 7.0),
    ("--minimize fuel --until port", 5.5),
    ("--minimize time --until port", 3.0),
    ("--maximize ever:port --horizon 1", 0.6),
    ("--minimize fuel", 2.0 / 0.7),
];

fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
    packed.write_all(bytes).unwrap();
    packed.finish().unwrap()
}

fn tar_of(members: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let mut tar = tar::Builder::new(Vec::new());
    for (name, bytes) in members {
        let mut header = tar::Header::new_ustar();
        header.set_size(bytes.len() as u64);
        tar.append_data(&mut header, name, &bytes[..]).unwrap();
    }
    tar.into_inner().unwrap()
}

fn words(numbers: &[i64]) -> Vec<u8> {
    numbers.iter().flat_map(|number| number.to_le_bytes()).collect()
}

fn umb_index() -> Value {
    let reward =
        |alias: &str, parts: &[&str], kind: Value| json!({"alias": alias, "applies-to": parts, "type": kind});
    json!({
        "format-version": 1,
        "transition-system": {
            "time": "discrete", "#players": 1, "#states": 4, "#choices": 4, "#branches": 7, "#observations": 0,
            "#choice-actions": 3, "branch-probability-type": {"type": "rational"},
        },
        "annotations": {
            "aps": {"a0": {"alias": "port", "applies-to": ["states"], "type": {"type": "bool"}}},
            "rewards": {
                "r0": reward("time", &["states"], json!({"type": "double"})),
                "r1": reward("fuel", &["states", "choices", "branches"], json!({"type": "rational", "size": 256})),
            },
        },
    })
}

/// The ferry in exact numbers, with its index last. Its fuel is in three parts, of which one is below 0.
fn umb_members(index: &Value) -> Vec<(&'static str, Vec<u8>)> {
    let wide = |pairs: &[[i128; 2]]| pairs.iter().flatten().flat_map(|part| part.to_le_bytes()).collect();
    vec![
        ("state-to-choices.bin", words(&[0, 1, 3, 4, 4])),
        ("choice-to-branches.bin", words(&[0, 2, 5, 6, 7])),
        ("branch-to-target.bin", words(&[2, 0, 3, 2, 1, 0, 2])),
        ("branch-to-probability.bin", words(&[1, 2, 1, 2, 1, 10, 3, 5, 3, 10, 1, 1, 1, 1])),
        ("state-is-initial.bin", words(&[0b10])),
        (
            "actions/choices/values.bin",
            [0u32, 1, 2, 0].iter().flat_map(|action| action.to_le_bytes()).collect(),
        ),
        ("actions/choices/string-mapping.bin", words(&[0, 0, 4, 6])),
        ("actions/choices/strings.bin", b"sailgo".to_vec()),
        ("annotations/aps/a0/states/values.bin", words(&[0b100])),
        (
            "annotations/rewards/r0/states/values.bin",
            [1.0f64, 1.0, 0.0, 0.0].iter().flat_map(|x| x.to_le_bytes()).collect(),
        ),
        ("annotations/rewards/r1/states/values.bin", wide(&[[1 << 100, 1 << 102], [-1, 1], [0, 1], [0, 1]])),
        ("annotations/rewards/r1/choices/values.bin", wide(&[[0, 1], [3, 1], [4, 1], [0, 1]])),
        (
            "annotations/rewards/r1/branches/values.bin",
            wide(&[[0, 1], [0, 1], [0, 1], [0, 1], [0, 1], [2, 1], [0, 1]]),
        ),
        ("index.json", index.to_string().into_bytes()),
    ]
}

fn pexp() -> String {
    let fuel = "# Reward structure \"fuel\"\n# State rewards\n4 1\n0 0.25\n# Transition rewards\n";
    format!("{TRA}\n# States\n(x)\n0:(0)\n1:(1)\n# Labels\n{LAB}{TIME}{fuel}{FUEL}")
}

fn desk_with_ferry() -> Desk {
    let desk = Desk::new();
    for (name, text) in [
        ("m.tra", TRA),
        ("m.lab", LAB),
        ("m1.srew", TIME),
        ("m2.srew", FUEL_BY_STATE),
        ("m2.trew", FUEL),
        ("m.drn", DRN),
    ] {
        desk.write(name, text);
    }
    desk
}

fn assert_is_the_ferry(desk: &Desk, model: &str) {
    for (question, expected) in QUESTIONS {
        assert_close(
            number(&desk.json(&format!("solve {model} {question}"), 0), "reward"),
            expected,
            1e-9,
            (model, question),
        );
    }
    desk.json(&format!("solve {model} --maximize time --until port"), 3);
}

#[test]
fn every_format_and_packing_gives_the_same_answers() {
    let desk = desk_with_ferry();
    // Another model in the folder keeps its own rewards.
    desk.write("m3.tra", TRA);
    desk.write("m3.srew", "9 0\n");
    desk.write("m.pexp", pexp());
    desk.write("windows.txt", format!("\u{feff}{}", DRN.replace('\n', "\r\n")));
    desk.write("storm.drn.gz", gzipped(&tar_of(&[("m.drn", DRN.into())])));
    desk.write("plain.umb", tar_of(&umb_members(&umb_index())));
    desk.write("packed.umb", gzipped(&tar_of(&umb_members(&umb_index()))));
    for model in
        ["m.tra", "m.pexp", "m.drn", "windows.txt --format drn", "storm.drn.gz", "plain.umb", "packed.umb"]
    {
        assert_is_the_ferry(&desk, model);
    }
    std::fs::remove_file(desk.path("m.lab")).unwrap();
    desk.write("m.lab.gz", gzipped(LAB.as_bytes()));
    assert_is_the_ferry(&desk, "m.tra");
    desk.assert_refused("solve m.tra --minimize fuel --policy-out m2.trew", 1, &["is an input"]);
}

#[test]
fn a_model_keeps_its_start_labels_and_the_names_that_tell_choices_apart() {
    let desk = desk_with_ferry();
    let read = |name: &str| io::read_model(desk.path(name), &ModelOptions::new()).unwrap();
    let actions = |model: &Model| model.actions().iter().map(|action| action.to_string()).collect::<Vec<_>>();
    let model = read("m.drn");
    assert_eq!(model.start(), Some(&Start::state(1)));
    assert_eq!(model.labels().find(|(name, _)| *name == "two words").unwrap().1, [2.into()]);
    assert_eq!(actions(&model), ["0", "go", "sail"]);
    let problem = Problem::without_horizon(model).minimize("fuel").until("port");
    let value =
        |problem: rcmdp::ProblemBuilder| Solver::new().solve(&problem.build().unwrap()).unwrap().reward;
    assert_close(value(problem.clone()), 5.5, 1e-9, "its own");
    assert_close(value(problem.clone().start(Start::state(0))), 0.5, 1e-9, "another start");
    assert_close(value(problem.label("port", [0])), 5.0, 1e-9, "another label");

    desk.write("twins.tra", "2 3 3\n0 0 0 1 go\n0 1 1 1 go\n0 2 1 1\n");
    assert_eq!(actions(&read("twins.tra")), ["2", "go#0", "go#1"]);
    desk.write("twins.tra", "3 2\n- 1\n- 2\n1 0 1\n2 2 1\n");
    let found = desk.json("solve twins.tra --maximize ever:0", 0);
    assert!(
        number(&found, "reward") == 0.5 && found["warnings"].to_string().contains("2 states are initial")
    );
}

#[test]
fn intervals_are_the_default_set_of_a_file_that_has_them() {
    let desk = Desk::new();
    desk.write("m.txt", BMDP);
    desk.write("m.tra", "3 3\n0 0 [0.2,0.4]\n0 1 [1/2,0.7]\n0 2 [0.05,0.2]\n");
    for model in ["m.txt --format bmdp --start 1 --minimize ever:terminal", "m.tra --minimize ever:1"] {
        assert_close(number(&desk.json(&format!("solve {model}"), 0), "reward"), 0.7 / 0.75, 1e-9, model);
    }
    assert!(number(&desk.json("solve m.tra --minimize ever:1 --set tv", 0), "reward") < 0.85);
    desk.assert_refused("solve m.tra --minimize ever:1 --radius 0.1", 2, &["--radius", "interval"]);
}

#[test]
fn what_cannot_be_solved_or_is_faulty_is_refused_by_name() {
    let desk = desk_with_ferry();
    let drn = |old: &str, new: &str| ("x.drn", DRN.replacen(old, new, 1).into_bytes());
    let tra = |text: &str| ("x.tra", text.as_bytes().to_vec());
    let umb = |field: &str, value: Value| {
        let mut index = umb_index();
        index["transition-system"][field] = value;
        ("x.umb", tar_of(&umb_members(&index)))
    };
    for ((name, content), phrases) in [
        (drn("MDP", "CTMC"), &["continuous time"][..]),
        (drn("state 0", "state 0 !2"), &["line 12", "continuous time"]),
        (drn("state 0", "state 0 {1}"), &["observations"]),
        (drn("@parameters\n", "@parameters\np q"), &["parameters"]),
        (drn("MDP", "SMG"), &["several players"]),
        (drn("[[1, 1], 0]", "[[1, 2], 0]"), &["reward is from 1 to 2"]),
        (drn("[0, 5]", "[5]"), &["1 rewards", "names 2"]),
        (drn("state 3", "state 2"), &["where state 3 belongs"]),
        (drn("\n4\n", "\n5\n"), &["ends after 4"]),
        (drn("\n4\n", "\n9000000000\n"), &["over the limit"]),
        (drn("3/5", "1/2"), &["line 18", "action 'sail'", "sum to 0.9"]),
        (("x.drn", gzipped(&vec![b'\n'; 1 << 25])), &["no content", "over the limit"]),
        (tra("2 2\n0 1 3.5\n1 0 2\n"), &["continuous time"]),
        (tra("2 2\n0 1 0.5\n1 0 0.25\n"), &["continuous time"]),
        (tra("2 2 2 2\n"), &["observations"]),
        (tra("2 2\n0 0.5:0 0.5:1\n"), &["a line for each row"]),
        (tra("mdp\n0 0 1 1\n"), &["Storm's own dialect"]),
        (tra("2 2 3\n0 0 1 1\n1 0 1 1\n"), &["counts 3 transitions", "cut short"]),
        (tra("2 2 2\n1 0 1 1\n0 0 1 1\n"), &["line 3", "out of order"]),
        (tra("2 2 900000000000000\n"), &["over the limit"]),
        (umb("time", json!("stochastic")), &["continuous time"]),
        (umb("#players", json!(2)), &["several players"]),
        (umb("#observations", json!(3)), &["observations"]),
        (umb("#branches", json!(8)), &["branch-to-target.bin has 56 bytes"]),
        (umb("#branches", json!(1u64 << 50)), &["over the limit"]),
        (("x.umb", b"no archive".repeat(99)), &["not UMB"]),
        (("x.nm", b"mdp\nmodule m\nendmodule\n".to_vec()), &["export it as .umb"]),
        (("x.txt", BMDP.into()), &["--format bmdp"]),
    ] {
        desk.write(name, content);
        desk.assert_refused(&format!("solve {name} --maximize ever:0"), 1, phrases);
    }
    desk.write("m2.trew", FUEL.replace("1 0 3 2", "1 0 3 7"));
    desk.assert_refused("solve m.tra --minimize fuel", 1, &["m2.trew", "state 1, choice 0 has the rewards"]);
    desk.write("x.txt", format!("{BMDP}\n0 0 0 0.3 0.6"));
    desk.assert_refused("solve x.txt --format bmdp --maximize ever:0", 1, &["two intervals"]);
}

#[test]
fn convert_keeps_the_answers_and_says_what_it_does_not_keep() {
    let desk = desk_with_ferry();
    for (from, to) in [("m.tra", "a.drn"), ("a.drn", "b.umb"), ("b.umb", "c.drn")] {
        assert_eq!(desk.json(&format!("convert {from} {to}"), 0)["warnings"], json!([]));
        assert_is_the_ferry(&desk, to);
    }
    assert_eq!(desk.read("a.drn"), desk.read("c.drn"));
    for table in ["t.csv", "t.npz", "t.parquet"] {
        assert!(
            desk.json(&format!("convert m.drn {table}"), 0)["warnings"].to_string().contains("no labels")
        );
        assert_is_the_ferry(&desk, &format!("{table} --start 1 --label port=2"));
    }
    desk.json("convert t.parquet t.umb --start 1 --label port=2", 0);
    assert_is_the_ferry(&desk, "t.umb");
    desk.assert_refused("convert m.drn out.tra", 1, &["does not write .tra"]);
    desk.assert_refused("convert m.drn ./m.drn", 1, &["is an input"]);
}

/// These were saved by the first release that wrote them. They are never to be written again.
#[test]
fn saved_files_of_version_1_still_open() {
    let desk = Desk::new();
    for (name, flags) in
        [("ferry-v1.drn", ""), ("ferry-v1.umb", ""), ("ferry-v1.parquet", "--start 1 --label port=2")]
    {
        desk.copy(&format!("tests/fixtures/{name}"), name);
        assert_is_the_ferry(&desk, &format!("{name} {flags}"));
    }
}

#[test]
fn a_saved_chain_has_the_value_of_its_policy() {
    let desk = Desk::new();
    let balls = [(Ball::Kl, 0.0), (Ball::Kl, 0.1), (Ball::Linf, 0.05), (Ball::default(), 0.1)];
    for seed in 0..24 {
        let model = Garnet::new(7, 3, 3).seed(seed).build().unwrap();
        let (ball, radius) = balls[seed as usize % 4];
        let problem =
            if seed % 3 == 0 { Problem::builder(model, 4) } else { Problem::without_horizon(model) };
        let problem =
            problem.start(Start::state(0)).discount(0.8).ball(ball).radius(radius).label("far", [5]);
        let problem = if seed % 8 < 4 { problem } else { problem.at_most("ever:far", 0.3) }.build().unwrap();
        let solution = Solver::new().solve(&problem).unwrap();
        let values = solution
            .constraints
            .iter()
            .map(|own| ("ever:far", own.value))
            .chain([("reward", solution.reward)]);
        for ((signal, expected), name) in
            values.zip(["c.umb", "c.drn"].into_iter().skip(seed as usize % 2).chain(["c.umb"]))
        {
            io::write_model(
                desk.path(name),
                &Solver::new().chain(&problem, &solution.policy, signal).unwrap(),
            )
            .unwrap();
            let chain =
                Problem::without_horizon(io::read_model(desk.path(name), &ModelOptions::new()).unwrap());
            let chain = if signal == "reward" { chain.discount(0.8) } else { chain.minimize(signal) };
            assert_close(
                Solver::new().solve(&chain.build().unwrap()).unwrap().reward,
                expected,
                1e-5,
                (seed, signal),
            );
        }
    }
}

#[test]
fn the_chain_of_a_policy_with_memory_or_with_end_values_earns_what_was_reported() {
    let desk = desk_with_machine();
    desk.write("ends.csv", "state,reward\nnew,7\nbroken,-20\n");
    for flags in ["--memory --radius 0.05 --at-most risk=0.4", "--end-values ends.csv"] {
        let problem = "machine.csv --horizon 6 --start new --reach listed";
        let solved = desk.json(&format!("solve {problem} {flags} --policy-out p --chain-out a.drn"), 0);
        desk.json(
            &format!("evaluate {problem} {} --policy p --chain-out b.umb", flags.replace("--memory", "")),
            0,
        );
        for chain in ["a.drn", "b.umb"] {
            assert_close(
                number(&desk.json(&format!("solve {chain}"), 0), "reward"),
                number(&solved, "reward"),
                1e-6,
                flags,
            );
        }
    }
}

#[test]
fn fuzz_model_checkers() {
    let desk = desk_with_ferry();
    let solve = |name: &str, options: ModelOptions| {
        let model = io::read_model(desk.path(name), &options)?;
        // A few bytes can declare millions of states, which is valid and slow.
        if model.states().len() > 1000 {
            return Ok(0.0);
        }
        Ok(solver().solve(&Problem::builder(model, 2).maximize("ever:0").build()?)?.reward)
    };
    let whole = |name: &'static str| {
        let (desk, solve) = (&desk, &solve);
        move |bytes: &[u8]| {
            desk.write(name, bytes);
            solve(name, ModelOptions::new())
        }
    };
    let bmdp = |bytes: &[u8]| {
        desk.write("f.txt", bytes);
        solve("f.txt", ModelOptions::new().format(rcmdp::ModelFormat::Bmdp))
    };
    let (members, [prism, drn, umb]) = (umb_members(&umb_index()), ["f.pexp", "f.drn", "f.umb"].map(whole));
    let replacing = |place: usize| {
        let (members, umb) = (&members, &umb);
        move |bytes: &[u8]| {
            let mut members = members.clone();
            members[place].1 = bytes.to_vec();
            umb(&tar_of(&members))
        }
    };
    let readers: Vec<_> = (0..members.len()).map(replacing).collect();
    let mut targets: Vec<(Reader, _)> =
        readers.iter().zip(&members).map(|(read, own)| (read as Reader, vec![own.1.clone()])).collect();
    for _ in 0..4 {
        targets.push((
            &prism,
            vec![pexp().into(), "3 3\n0 0 [0.2,0.4]\n0 1 [1/2,0.7]\n0 2 [0.05,0.2]\n".into()],
        ));
        targets.push((&drn, vec![DRN.into(), gzipped(DRN.as_bytes())]));
        targets.push((&bmdp, vec![BMDP.into()]));
        targets.push((&umb, vec![tar_of(&members), gzipped(&tar_of(&members))]));
    }
    fuzz(targets);
}
