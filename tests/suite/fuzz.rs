//! Feeds the readers mutated files. None may panic, and whatever is accepted must give finite values.
//!
//! An input that gets a new kind of message joins the corpus, which leads later ones deeper. Each test runs a fixed
//! number of rounds, or for `RCMDP_FUZZ_SECONDS`.

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::time::Instant;

use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rcmdp::{BackendKind, Ball, ModelOptions, Problem, ProblemBuilder, Solver, io};

use crate::archives::{self, archive};
use crate::files::{MODEL, POINTS, POLICY, START};
use crate::sheet_forms::saved_forms;
use crate::support::Desk;
use crate::workbooks::{sheet_of, workbook};

const ROUNDS: u64 = 3000;
const WORDS: &str = ",|;|\t|\n|\r|\"|'| |#|.|-|%|0|1|e|1e308|1e-320|NaN|inf|4294967296|9223372036854775807|\u{feff}|\u{2212}|é|\
                     step|radius|count|idoutcome|terminated|True|(|)|[|]|{|}|:|null|<U3|S2|>f4|(0,)|(2, 2)|/|$|£|*|-inf|@model|action|state|[0,1]";

pub type Reader<'a> = &'a dyn Fn(&[u8]) -> rcmdp::Result<f64>;

fn mutate(bytes: &mut Vec<u8>, random: &mut ChaCha8Rng) {
    let start = random.random_range(0..=bytes.len());
    let longest = *[1, 1, 4, 40].choose(random).unwrap();
    let end = bytes.len().min(start + random.random_range(0..=longest));
    let replacement = match random.random_range(0..7) {
        0 => Vec::new(),
        1 => (start..end).map(|_| *[0, 1, 0x7f, 0xff, random.random()].choose(random).unwrap()).collect(),
        2 => bytes[start..end].repeat(2),
        3 => bytes.iter().skip(random.random_range(0..=bytes.len())).take(end - start).copied().collect(),
        _ => WORDS.split('|').collect::<Vec<_>>().choose(random).unwrap().as_bytes().to_vec(),
    };
    bytes.splice(start..end, replacement);
}

/// Each target is a reader with some valid inputs.
pub fn fuzz(targets: Vec<(Reader, Vec<Vec<u8>>)>) {
    let seconds: Option<u64> =
        std::env::var("RCMDP_FUZZ_SECONDS").ok().map(|seconds| seconds.parse().unwrap());
    let (mut random, started) = (ChaCha8Rng::seed_from_u64(0), Instant::now());
    let (mut targets, mut seen, mut accepted, mut rounds) = (targets, HashSet::new(), 0, 0);
    while seconds.map_or(rounds < ROUNDS, |seconds| started.elapsed().as_secs() < seconds) {
        let target = random.random_range(0..targets.len());
        let (read, corpus) = &mut targets[target];
        let mut bytes = corpus.choose(&mut random).unwrap().clone();
        (0..random.random_range(1..4)).for_each(|_| mutate(&mut bytes, &mut random));
        let outcome =
            catch_unwind(AssertUnwindSafe(|| read(&bytes).inspect(|value| assert!(value.is_finite()))));
        let outcome =
            outcome.unwrap_or_else(|_| panic!("reader {target} failed on b\"{}\"", bytes.escape_ascii()));
        let kind = match outcome {
            Ok(_) => {
                accepted += 1;
                (accepted % 500).to_string()
            }
            // The end of a message is its most constant part.
            Err(error) => error
                .to_string()
                .split('\'')
                .step_by(2)
                .collect::<String>()
                .chars()
                .rev()
                .filter(char::is_ascii_lowercase)
                .take(24)
                .collect(),
        };
        if corpus.len() < 5000 && seen.insert((target, kind)) {
            corpus.push(bytes);
        }
        rounds += 1;
    }
    println!("{rounds} inputs, of which {accepted} were accepted");
    assert!(accepted > rounds / 200 && accepted < rounds, "{accepted} of {rounds} were accepted");
}

pub fn solver() -> Solver {
    Solver::new().backend(BackendKind::Reference)
}

fn solve(problem: ProblemBuilder) -> rcmdp::Result<f64> {
    Ok(solver().solve(&problem.build()?)?.reward)
}

fn read_model(path: &Path) -> rcmdp::Result<ProblemBuilder> {
    Ok(Problem::builder(io::read_model(path, &ModelOptions::new())?, 2).radius(0.1))
}

pub fn in_every_form(clean: &str) -> Vec<Vec<u8>> {
    saved_forms(clean).into_iter().map(|(_, bytes)| bytes).take(20).collect()
}

#[test]
fn delimited_text() {
    let desk = Desk::new();
    let file = |bytes: &[u8]| desk.write("fuzzed.csv", bytes);
    let known = read_model(&desk.write("model.csv", MODEL)).unwrap();
    let (problem, spatial) = (known.clone().build().unwrap(), known.clone().ball(Ball::Wasserstein(2.0)));
    let counts = "step,idstatefrom,idaction,idstateto,count,reward,radius\n0,a,b,a,3,1,0.1\n1,a,b,c,2,5%,\n";
    fuzz(vec![
        (&|bytes| solve(read_model(&file(bytes))?), [in_every_form(MODEL), in_every_form(counts)].concat()),
        (&|bytes| solve(known.clone().start(io::read_start(file(bytes))?)), in_every_form(START)),
        (
            &|bytes| solve(spatial.clone().coordinates(io::read_coordinates(file(bytes))?)),
            in_every_form(POINTS),
        ),
        (
            &|bytes| Ok(solver().evaluate(&problem, &io::read_policy(file(bytes), &problem)?)?.reward),
            in_every_form(POLICY),
        ),
    ]);
}

#[test]
fn numpy_archives() {
    let desk = Desk::new();
    let whole = |bytes: &[u8]| solve(read_model(&desk.write("fuzzed.npz", bytes))?);
    let models =
        [("<i8", "<f8", "(3,)", false), (">f4", "<f2", "(3, 1)", true), ("|u1", ">f8", "(1, 3)", false)]
            .map(|(ids, floats, shape, order)| archives::model(ids, floats, shape, order));
    // A checksum stops most damage to an archive, so single arrays are mutated and packed afresh too.
    let replacing = |index: usize| {
        let arrays = &models[0];
        move |bytes: &[u8]| {
            let mut arrays = arrays.clone();
            arrays[index].1 = bytes.to_vec();
            whole(&archive(&arrays, false))
        }
    };
    let readers: Vec<_> = (0..models[0].len()).map(replacing).collect();
    let of_array = |index: usize| models.iter().map(|arrays| arrays[index].1.clone()).collect();
    let mut targets: Vec<(Reader, _)> =
        readers.iter().enumerate().map(|(index, read)| (read as Reader, of_array(index))).collect();
    let packed =
        || models.iter().zip([false, true, false]).map(|(arrays, packed)| archive(arrays, packed)).collect();
    targets.extend([(&whole as Reader, packed()), (&whole, packed())]);
    fuzz(targets);
}

#[test]
fn parquet_and_workbooks() {
    let desk = Desk::new();
    let model = io::read_model(desk.write("model.csv", MODEL), &ModelOptions::new()).unwrap();
    io::write_model(desk.path("model.parquet"), &model).unwrap();
    let parquet = |bytes: &[u8]| solve(read_model(&desk.write("fuzzed.parquet", bytes))?);
    let sheet =
        |bytes: &[u8]| solve(read_model(&desk.write("fuzzed.xlsx", workbook(&[("model", bytes.to_vec())])))?);
    fuzz(vec![
        (&parquet, vec![std::fs::read(desk.path("model.parquet")).unwrap()]),
        (&sheet, vec![sheet_of(MODEL)]),
    ]);
}
