//! What the tests share.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use rcmdp::{BackendKind, Ball, Coupling, Dual, Progress, Reach, Solver};
use serde_json::Value;

pub const BALLS: [Ball; 6] = [
    Ball::Tv(Reach::Anywhere),
    Ball::Tv(Reach::Listed),
    Ball::ChiSquared,
    Ball::Kl,
    Ball::Wasserstein(1.0),
    Ball::Wasserstein(2.0),
];

/// The boxes that take a radius.
pub const BOXES: [Ball; 4] =
    [Ball::Linf, Ball::Cvar, Ball::Contamination(Reach::Anywhere), Ball::Contamination(Reach::Listed)];
/// The balls whose radius the rows of a state can share.
pub const SHARED: [Ball; 4] =
    [Ball::Tv(Reach::Anywhere), Ball::Tv(Reach::Listed), Ball::ChiSquared, Ball::Kl];

pub fn boxes_and_shared() -> impl Iterator<Item = (Ball, Coupling)> {
    BOXES.map(|ball| (ball, Coupling::Row)).into_iter().chain(SHARED.map(|ball| (ball, Coupling::State)))
}

/// Whether GPU tests can run. If not it says so, or fails where `RCMDP_REQUIRE_GPU` is set.
pub fn has_gpu() -> bool {
    static FOUND: LazyLock<bool> = LazyLock::new(|| !rcmdp::adapters().is_empty());
    if !*FOUND {
        assert!(
            std::env::var_os("RCMDP_REQUIRE_GPU").is_none(),
            "RCMDP_REQUIRE_GPU is set, but there is no adapter"
        );
        // The test harness would swallow `eprintln!`.
        let test = std::thread::current().name().unwrap_or_default().to_owned();
        _ = writeln!(std::io::stderr(), "SKIPPED on the GPU, since there is no adapter: {test}");
    }
    *FOUND
}

/// One way to compute.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Setup {
    pub backend: BackendKind,
    pub dual: Dual,
    /// Unless this is off, every reported value comes from the CPU in f64.
    pub verify: bool,
}

impl Setup {
    pub const REFERENCE: Self = Self { backend: BackendKind::Reference, dual: Dual::Exact, verify: true };
    pub const CPU_F64: Self = Self { backend: BackendKind::Cpu, ..Self::REFERENCE };
    pub const CPU_F32: Self = Self { verify: false, ..Self::CPU_F64 };
    pub const GPU: Self = Self { backend: BackendKind::Gpu, ..Self::CPU_F32 };
    pub const GPU_GRID: Self = Self { dual: Dual::Grid, ..Self::GPU };

    /// Each kernel with its own values showing.
    pub fn all() -> Vec<Self> {
        let gpu = if has_gpu() { &[Self::GPU, Self::GPU_GRID][..] } else { &[] };
        [&[Self::REFERENCE, Self::CPU_F64, Self::CPU_F32], gpu].concat()
    }

    pub fn solver(self) -> Solver {
        Solver::new().backend(self.backend).dual(self.dual).verify(self.verify)
    }

    /// The error allowed in one backup of values with this range and largest magnitude.
    pub fn tolerance(self, range: f64, magnitude: f64) -> f64 {
        if self.verify { 1e-7 * range + 1e-12 * magnitude } else { 2e-5 * range + 1e-6 * magnitude }
    }
}

#[track_caller]
pub fn assert_close(found: f64, expected: f64, tolerance: f64, context: impl std::fmt::Debug) {
    assert!(
        (found - expected).abs() <= tolerance,
        "{found} is not within {tolerance:e} of {expected}: {context:?}"
    );
}

/// A path from the root of the repository.
pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn read_json(path: &str) -> Value {
    serde_json::from_slice(&std::fs::read(in_repository(path)).unwrap()).unwrap()
}

pub fn number(object: &Value, field: &str) -> f64 {
    object[field].as_f64().unwrap_or_else(|| panic!("no number '{field}' in {object}"))
}

pub fn numbers(list: &Value) -> Vec<f64> {
    list.as_array().unwrap().iter().map(|number| number.as_f64().unwrap()).collect()
}

/// The ball that a case names.
pub fn ball_of(case: &Value) -> Ball {
    match (case["set"].as_str().unwrap(), case["reach"].as_str()) {
        ("tv", Some("listed")) => Ball::Tv(Reach::Listed),
        ("tv", _) => Ball::Tv(Reach::Anywhere),
        ("chi2", _) => Ball::ChiSquared,
        ("kl", _) => Ball::Kl,
        ("interval", _) => Ball::Interval,
        ("linf", _) => Ball::Linf,
        ("cvar", _) => Ball::Cvar,
        ("contamination", Some("listed")) => Ball::Contamination(Reach::Listed),
        ("contamination", _) => Ball::Contamination(Reach::Anywhere),
        _ => Ball::Wasserstein(case["order"].as_f64().unwrap_or(1.0)),
    }
}

/// A scratch folder in which to run the command.
pub struct Desk(tempfile::TempDir);

impl Desk {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With the repository's folder `examples`, so that the manual's commands run as they stand.
    pub fn with_examples() -> Self {
        let desk = Self::new();
        std::fs::create_dir(desk.path("examples")).unwrap();
        for example in std::fs::read_dir(in_repository("examples")).unwrap().map(Result::unwrap) {
            if example.path().is_file() {
                std::fs::copy(example.path(), desk.path("examples").join(example.file_name())).unwrap();
            }
        }
        desk
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        std::fs::write(self.path(name), content).unwrap();
        self.path(name)
    }

    /// Brings in a file of the repository under a new name.
    pub fn copy(&self, from: &str, name: &str) -> PathBuf {
        self.write(name, std::fs::read(in_repository(from)).unwrap())
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn command(&self, arguments: &str) -> Command {
        // A background job ignores Ctrl-C and its children would too, but they do not inherit a handler.
        _ = ctrlc::set_handler(|| std::process::exit(130));
        let mut command = Command::new(env!("CARGO_BIN_EXE_rcmdp"));
        command.args(arguments.split_whitespace()).current_dir(self.0.path());
        command
    }

    pub fn run(&self, arguments: &str) -> Output {
        self.command(arguments).output().unwrap()
    }

    /// The result under `--json` of a command that must exit with this code.
    #[track_caller]
    pub fn json(&self, arguments: &str, code: i32) -> Value {
        let output = self.run(&format!("{arguments} --json"));
        assert_eq!(
            output.status.code(),
            Some(code),
            "{arguments}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        serde_json::from_slice(&output.stdout).unwrap()
    }

    /// Checks that a command exits with this code, prints no result, and says each of these things.
    #[track_caller]
    pub fn assert_refused(&self, arguments: &str, code: i32, phrases: &[&str]) {
        let output = self.run(arguments);
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!((output.status.code(), output.stdout.len()), (Some(code), 0), "{arguments}: {message}");
        phrases
            .iter()
            .for_each(|phrase| assert!(message.contains(phrase), "{arguments}: no '{phrase}' in: {message}"));
    }
}

/// The same few cases on every run.
pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        max_shrink_iters: 64,
        ..Default::default()
    }
}

/// Asks to stop when a stage begins, and counts the work that is done after that.
#[derive(Default)]
pub struct StopsAt {
    stage: &'static str,
    has_asked: AtomicBool,
    units_since: AtomicU64,
}

impl StopsAt {
    pub fn new(stage: &'static str) -> Self {
        Self { stage, ..Self::default() }
    }

    pub fn units_since(&self) -> u64 {
        self.units_since.load(Ordering::Relaxed)
    }
}

impl Progress for StopsAt {
    fn begin(&self, stage: &str, _: u64) {
        self.has_asked.fetch_or(stage == self.stage, Ordering::Relaxed);
    }

    fn advance(&self, units: u64) {
        self.units_since.fetch_add(units * u64::from(self.should_stop()), Ordering::Relaxed);
    }

    fn should_stop(&self) -> bool {
        self.has_asked.load(Ordering::Relaxed)
    }
}
