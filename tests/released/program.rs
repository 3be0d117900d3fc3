//! A program written against release 0.1.0, which uses every export of the library. Never edit it.

use std::collections::HashSet;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use ndarray::{Array2, Array3, ArrayView2, array};
use rcmdp::offline::{
    Anchors, Coverage, EpisodeBound, FeatureMap, FeaturePolicy, FeatureTable, FeatureTableBuilder, Features,
    Log, LogBuilder, Method, OfflinePolicy, OfflineProblem, OfflineProblemBuilder, OfflineSolution,
    StepEstimate, Uncertainty,
};
use rcmdp::problems::{AmericanPut, Garnet, LinearProblem, RandomLinear};
use rcmdp::{
    Adapter, Adversary, AnyPolicy, ArrayModel, Axis, BackendKind, Ball, Baseline, Certificate, Choice,
    Constraint, ConstraintValue, Coordinates, Draw, Dual, Episode, Episodes, Error, Evaluation, Exposure,
    FrontierPoint, Label, Labels, Learner, Magnitude, MemoryPolicy, Model, ModelBuilder, ModelOptions,
    PayoffKind, Point, Policy, PolicyBuilder, Problem, ProblemBuilder, Progress, Query, Random, Reach,
    Result, Rollouts, SampleBound, Sampled, Seconds, Sense, SignalSpec, Simulator, SimulatorError, Solution,
    Solver, Spread, Start, Status, Sweep, SweepResult, Transition, io, offline, problems,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Compiles only if each of the types has all of the bounds.
macro_rules! have {
    ([$($bound:tt)+] $($kind:ty),+ $(,)?) => {{
        fn check<T: $($bound)+>() {}
        $(check::<$kind>();)+
    }};
}

/// Compiles only if the value has these fields, of these types.
macro_rules! fields {
    ($value:expr, $($field:ident: $kind:ty),+ $(,)?) => {$(let _: &$kind = &$value.$field;)+};
}

fn input(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests", "released", "inputs", name].iter().collect()
}

#[track_caller]
fn assert_near(found: f64, expected: f64) {
    assert!((found - expected).abs() < 1e-5, "{found} is not {expected}");
}

/// Each name is a path into the value's JSON, with dots between its parts.
#[track_caller]
fn assert_serialises(value: &impl Serialize, names: &str) {
    let json = serde_json::to_value(value).unwrap();
    for name in names.split_whitespace() {
        assert!(json.pointer(&format!("/{}", name.replace('.', "/"))).is_some(), "no {name} in {json}");
    }
}

/// In state 0, `fast` pays 3, wears by 1 and ends the episode one time in four. `slow` pays 1.
fn model() -> Result<Model> {
    io::read_model(input("model.csv"), &ModelOptions::new())
}

/// Two steps, of which the best policy earns 3 + 0.5 * 3.
fn robust() -> Result<ProblemBuilder> {
    Ok(Problem::builder(model()?, 2).start(Start::state(0)).ball(Ball::Tv(Reach::Listed)).radius(0.25))
}

fn capped() -> Result<Problem> {
    robust()?.at_most("wear", 1.25).build()
}

#[test]
fn types_keep_their_traits() {
    have!([Clone + Debug + Send + Sync + Unpin + 'static]
        Features, FeaturePolicy, OfflinePolicy, OfflineProblem, OfflineProblemBuilder, OfflineSolution, Solver);
    have!([Clone + Debug + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + 'static]
        Adapter, Adversary, Anchors, AnyPolicy<'static>, ArrayModel<'static>, Axis, Baseline, Certificate, Choice,
        Constraint, ConstraintValue, Coordinates, Coverage, Draw, Episodes, Evaluation, Exposure, FeatureTable,
        FeatureTableBuilder, Label, Labels, LinearProblem, Log, LogBuilder, MemoryPolicy, Model, ModelBuilder,
        ModelOptions, Point, Policy, PolicyBuilder<'static>, Problem, ProblemBuilder, Query, Sampled, SignalSpec,
        Solution, Solution<MemoryPolicy>, Spread, Start, StepEstimate, SweepResult, Transition);
    have!([Copy + Debug + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + 'static]
        AmericanPut, AnyPolicy<'static>, BackendKind, Ball, Dual, EpisodeBound, offline::Episodes, FrontierPoint,
        Garnet, Learner, Magnitude, Method, PayoffKind, RandomLinear, Reach, Rollouts, SampleBound, Seconds, Sense,
        Status, Uncertainty);
    have!([Debug + Send + Sync + Unpin + 'static] Episode, Error, Random, Sweep, io::SweepTable);
    have!([Default]
        BackendKind, Ball, Coordinates, Dual, FeatureTableBuilder, Learner, LogBuilder, Method, ModelOptions,
        RandomLinear, Reach, Seconds, Solver, Start);
    have!([PartialEq]
        AmericanPut, Anchors, Axis, Ball, Baseline, Certificate, Choice, Constraint, ConstraintValue, Coordinates,
        Coverage, Draw, offline::Episodes, Exposure, FrontierPoint, Point, Seconds, SignalSpec, Spread, Start,
        StepEstimate, SweepResult, Uncertainty);
    have!([Eq] Adapter, BackendKind, Dual, Label, Labels, Method, PayoffKind, Query, Reach, Sense, Status);
    have!([PartialOrd] Magnitude);
    have!([Ord] Label);
    have!([Hash] Dual, Label);
    have!([Display] BackendKind, Ball, Error, Label, Magnitude, Method, PayoffKind, Query, Start, Status);
    have!([Serialize]
        Adapter, Adversary, Certificate, Coverage, offline::Episodes, Evaluation, Exposure, FrontierPoint, Label,
        Magnitude, Method, OfflineSolution, Seconds, Solution, Solution<MemoryPolicy>, Solution<OfflinePolicy>,
        Spread, Uncertainty);
    have!([Serialize + DeserializeOwned]
        Anchors, BackendKind, Baseline, ConstraintValue, Point, Sense, Status, SweepResult);
    have!([clap::ValueEnum] BackendKind, Dual, Method);
    have!([std::error::Error] Error);
    have!([std::str::FromStr<Err = Error>] PayoffKind);
    have!([Simulator] Model);
    have!([FeatureMap] Anchors, FeatureTable);
    have!([Into<Features>] Anchors, FeatureTable, Arc<FeatureTable>);
    have!([Into<Label>] &'static str, String, &'static Label, i32, i64, u32, u64, usize);
    have!([Into<AnyPolicy<'static>>] &'static Policy, &'static MemoryPolicy);
}

#[test]
fn enums_keep_their_variants_and_defaults() -> Result<()> {
    let backends = [BackendKind::Auto, BackendKind::Gpu, BackendKind::Cpu, BackendKind::Reference];
    assert_eq!(backends.map(|backend| backend.to_string()), ["auto", "gpu", "cpu", "reference"]);
    let statuses = [Status::Solved, Status::Relaxed, Status::Infeasible, Status::NoFeasiblePolicyFound];
    let names = ["solved", "relaxed", "infeasible", "no-feasible-policy-found"];
    assert_eq!(statuses.map(|status| status.to_string()), names);
    assert_eq!([Method::Default, Method::Paper].map(|method| method.to_string()), ["default", "paper"]);
    for kind in [PayoffKind::Row, PayoffKind::NextState, PayoffKind::Transition] {
        assert_eq!(kind.to_string().parse::<PayoffKind>()?, kind);
    }
    // `Sense` alone may be matched without a wildcard.
    let name = |sense| match sense {
        Sense::AtLeast => "at-least",
        Sense::AtMost => "at-most",
    };
    for sense in [Sense::AtLeast, Sense::AtMost] {
        assert_eq!(serde_json::to_value(sense).unwrap(), name(sense));
    }
    assert_eq!(BackendKind::default(), BackendKind::Auto);
    assert_eq!(Dual::default(), Dual::Exact);
    assert_eq!(Method::default(), Method::Default);
    assert_eq!(Reach::default(), Reach::Anywhere);
    assert_eq!(Ball::default(), Ball::Tv(Reach::Anywhere));
    assert_eq!(Start::default(), Start::Uniform);

    let _: [fn(String) -> Error; 3] = [Error::Input, Error::Limit, Error::Device];
    let _: Result<(), SimulatorError> = Err(Error::Interrupted.into());
    let Err(Error::Io { path, source, .. }) = io::read_start(input("absent.csv")) else { panic!() };
    assert_eq!(path, input("absent.csv"));
    assert_eq!(source.kind(), std::io::ErrorKind::NotFound);
    Ok(())
}

#[test]
fn models_are_built_from_transitions_counts_and_arrays() -> Result<()> {
    let options = ModelOptions::new().terminal(1).payoff("wear", PayoffKind::Row);
    let mut builder: ModelBuilder = ModelBuilder::new(["reward", "wear"]).options(options.clone());
    builder.add_state(2).add(Transition::new(0, "fast", 0, 0.75), &[3.0, 1.0])?;
    builder.add(Transition::new(0, "fast", 1, 0.25), &[3.0, 1.0])?;
    let model: Model = builder.build()?;
    let states: &Labels = model.states();
    assert_eq!([states.len(), states.iter().len(), model.actions().len()], [3, 3, 1]);
    assert!(!states.is_empty());
    assert_eq!(states.get(1).and_then(|label: Label| label.as_integer()), Some(1i64));
    assert_eq!(states.index_of(&Label::from("2")), Some(2));
    assert_eq!(model.signals().len(), 2);
    assert_eq!(model.signals().last(), Some(("wear", PayoffKind::Row)));
    assert_eq!(model.steps(), None::<usize>);
    assert_eq!(model.transition_count(), 2usize);
    let _: &[String] = model.notices();
    assert_eq!(HashSet::from([Label::from(3), Label::from("3.0")]).len(), 1);

    let mut counts = ModelBuilder::counts(["reward"]);
    counts.add(Transition::new("a", "go", "b", 3.0).step(0).radius(0.5).terminated(true), &[2.0])?;
    let problem = Problem::builder(Arc::new(counts.build()?), 1).build()?;
    assert_eq!(problem.radius_of(0, "a", "go"), Some(0.5));
    assert_near(Solver::new().solve(&problem)?.reward, 2.0);

    let transitions = array![[[0.75, 0.25]], [[0.0, 1.0]]];
    let paid = array![[3.0], [0.0]];
    let radius = array![[0.25], [0.0]];
    let arrays =
        ArrayModel::new(transitions.view()).signal("reward", paid.view()).signal("wear", paid.view());
    let model = arrays.radius(radius.view()).options(options.payoff("reward", PayoffKind::Row)).build()?;
    assert_near(Solver::new().solve(&Problem::builder(model, 2).build()?)?.reward, 4.5);
    Ok(())
}

#[test]
fn a_problem_keeps_its_settings() -> Result<()> {
    let floor = Constraint::at_least("reward", 1.0);
    fields!(floor, signal: String, sense: Sense, threshold: f64);
    let builder = robust()?.discount(0.5).constraint(floor).at_least("wear", 0.0);
    let problem: Problem = builder.at_most("wear", 9.0).build()?;
    let _: &Arc<Model> = problem.model();
    let _: Vec<String> = problem.warnings();
    assert_eq!(problem.horizon(), 2usize);
    assert_eq!(problem.start(), &Start::State(0.into()));
    assert_eq!([problem.discount(), problem.radius()], [0.5, 0.25]);
    assert_eq!(problem.ball(), Ball::Tv(Reach::Listed));
    assert_eq!(problem.confidence(), None::<f64>);
    assert_eq!(problem.constraints()[2], Constraint::at_most("wear", 9.0));
    assert_near(Solver::new().solve(&problem)?.reward, 3.75);
    assert_near(Solver::new().solve(&problem.nominal_on(model()?)?)?.reward, 4.125);
    let halves = Start::Distribution(vec![(0.into(), 0.5), (1.into(), 0.5)]);
    assert_eq!(io::read_start(input("start.csv"))?, halves);
    assert_near(Solver::new().solve(&problem.to_builder().start(halves).build()?)?.reward, 1.875);

    let counts = io::read_model(input("counts.csv"), &ModelOptions::default())?;
    assert_eq!(Problem::builder(counts, 2).confidence(0.9).build()?.confidence(), Some(0.9));
    Ok(())
}

#[derive(Default)]
struct Watcher(AtomicU64);

impl Progress for Watcher {
    fn begin(&self, _stage: &str, _total: u64) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }
    fn advance(&self, _units: u64) {}
    fn remark(&self, _text: &str) {}
    fn announce(&self, _text: &str) {}
    fn should_stop(&self) -> bool {
        false
    }
}

struct Idle;

impl Progress for Idle {}

#[test]
fn every_ball_and_back_end_gives_the_exact_value() -> Result<()> {
    let mut coordinates = Coordinates::new();
    coordinates.add(0, &[0.0])?.add(1, &[2.0])?;
    assert_eq!(io::read_coordinates(input("coordinates.csv"))?, coordinates);
    // Each radius lets the adversary raise the chance of an end from a quarter to a half.
    for (ball, radius) in [
        (Ball::Tv(Reach::Anywhere), 0.25),
        (Ball::Tv(Reach::Listed), 0.25),
        (Ball::ChiSquared, 1.0 / 3.0),
        (Ball::Kl, 0.5 * (4.0f64 / 3.0).ln()),
        (Ball::Wasserstein(2.0), 1.0),
    ] {
        let problem = robust()?.ball(ball).radius(radius).coordinates(coordinates.clone()).build()?;
        for backend in [BackendKind::Auto, BackendKind::Cpu, BackendKind::Reference] {
            assert_near(Solver::new().backend(backend).solve(&problem)?.reward, 4.5);
        }
    }
    let watcher = Arc::new(Watcher::default());
    let solver = Solver::default().progress(Arc::new(Idle)).progress(watcher.clone());
    let solver = solver.threads(1usize).dual(Dual::Exact).verify(false).chunk_bytes(1usize << 20);
    assert_near(solver.solve(&robust()?.build()?)?.reward, 4.5);
    assert!(watcher.0.load(Ordering::Relaxed) > 0);

    let adapters: Vec<Adapter> = rcmdp::adapters();
    if let Some(adapter) = adapters.first() {
        fields!(adapter, name: String, api: String, driver: String, software: bool, max_binding_bytes: u64);
        assert_serialises(adapter, "name api driver software max_binding_bytes");
        let solution = solver.backend(BackendKind::Gpu).dual(Dual::Grid).solve(&robust()?.build()?)?;
        assert!(solution.backend == BackendKind::Gpu && (solution.reward - 4.5).abs() < 1e-3);
    }
    Ok(())
}

#[test]
fn a_constrained_solve_reports_its_status_and_values() -> Result<()> {
    let problem = capped()?;
    let solution: Solution<Policy> = Solver::new().solve(&problem)?;
    fields!(solution, status: Status, reward: f64, upper_bound: Option<f64>, certificate: Option<Certificate>,
        constraints: Vec<ConstraintValue>, backend: BackendKind, adapter: Option<String>, verified: bool,
        seconds: Seconds, warnings: Vec<String>, policy: Policy);
    fields!(solution.seconds, load: f64, prepare: f64, solve: f64, verify: f64);
    let wear = &solution.constraints[0];
    fields!(wear, name: String, sense: Sense, value: f64, threshold: f64, attainable: f64, met: bool);
    assert_serialises(
        &solution,
        "status reward upper_bound backend adapter verified warnings seconds.load seconds.prepare seconds.solve \
         seconds.verify constraints.0.name constraints.0.sense constraints.0.value constraints.0.threshold \
         constraints.0.attainable constraints.0.met",
    );
    assert!(solution.status == Status::Solved && solution.verified && wear.met && wear.value <= 1.25);
    assert!(solution.reward <= solution.upper_bound.unwrap() + 1e-9);
    let judged: Evaluation = Solver::new().evaluate(&problem, &solution.policy)?;
    fields!(judged, policy: ());
    assert_near(judged.reward, solution.reward);

    assert_eq!(Solver::new().penalty(0.01).solve(&problem)?.status, Status::Relaxed);
    assert_eq!(Solver::new().solve(&robust()?.at_most("wear", -1.0).build()?)?.status, Status::Infeasible);
    Ok(())
}

#[test]
fn policies_are_built_read_and_saved() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let problem = robust()?.build()?;
    let uniform = Policy::uniform(&problem);
    assert_eq!(uniform.steps(), None::<usize>);
    assert_eq!(uniform.distribution(0, 0), Some(vec![("fast".into(), 0.5), ("slow".into(), 0.5)]));
    let mut builder = PolicyBuilder::new(&problem);
    builder.add(Some(0), 0, "slow", 1.0)?.add(Some(1), 0, "fast", 1.0)?;
    let policy: Policy = builder.build()?;
    let choice: Choice = policy.choices().next().unwrap();
    fields!(choice, step: Option<usize>, state: Label, action: Label, probability: f64);
    let file = folder.path().join("policy.csv");
    io::write_policy(&file, &policy)?;
    assert_near(Solver::new().evaluate(&problem, &io::read_policy(&file, &problem)?)?.reward, 4.0);
    for file in ["model.csv", "model.npz"].map(|name| folder.path().join(name)) {
        io::write_model(&file, problem.model())?;
        assert_eq!(io::read_model(&file, &ModelOptions::new())?.transition_count(), 3);
    }
    Ok(())
}

#[test]
fn certificates_and_policies_with_memory() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let problem = capped()?;
    let solver = Solver::new().certify(true).frontier(true).gap(0.01).time_limit(Duration::from_secs(600));
    let certified = solver.solve(&problem)?;
    assert_serialises(
        &certified,
        "gap span reward_with_memory table_bytes frontier.0.threshold frontier.0.reward frontier.0.upper_bound",
    );
    let certificate = certified.certificate.unwrap();
    fields!(certificate, gap: Option<f64>, span: f64, reward_with_memory: Option<f64>, table_bytes: usize,
        frontier: Vec<FrontierPoint>);
    fields!(certificate.frontier[0], threshold: f64, reward: f64, upper_bound: f64);
    io::write_frontier(folder.path().join("frontier.csv"), &certificate.frontier)?;

    let solution: Solution<MemoryPolicy> = Solver::new().gap(0.01).solve_with_memory(&problem)?;
    assert!(solution.status == Status::Solved && solution.upper_bound.unwrap() - solution.reward <= 0.011);
    let file = folder.path().join("policy.json");
    io::write_memory_policy(&file, &solution.policy)?;
    let bytes: Vec<u8> = io::read_memory_policy(&file)?.to_bytes();
    let policy = MemoryPolicy::from_bytes(&bytes)?;
    assert!(policy.steps() == 2usize && policy.memory_size() >= 1usize);
    assert_near(Solver::new().evaluate_with_memory(&problem, &policy)?.reward, solution.reward);
    assert_near(Solver::new().adversary(&problem, &policy, "reward")?.worst_case, solution.reward);
    Solver::new().simulate(&problem, AnyPolicy::Memory(&policy), Rollouts::new(2))?;

    let mut episode: Episode = policy.start(0, 7u64)?;
    let _: Option<usize> = episode.memory();
    let action: Option<Label> = episode.act();
    episode.observe(0)?;
    assert!(action.is_some() && episode.step() == 1usize);
    Ok(())
}

#[test]
fn adversaries_and_rollouts() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let problem = robust()?.build()?;
    let policy = io::read_policy(input("fast.csv"), &problem)?;
    let adversary: Adversary = Solver::new().adversary(&problem, AnyPolicy::Markov(&policy), "reward")?;
    fields!(adversary, signal: String, nominal: f64, worst_case: f64, problem: Problem, policy: Policy,
        values: Vec<Vec<f64>>, states: Vec<Exposure>);
    fields!(adversary.states[0], state: Label, harm: f64, nominal_visits: f64, worst_case_visits: f64);
    assert_serialises(&adversary, "signal nominal worst_case");
    assert_serialises(&adversary.states[0], "state harm nominal_visits worst_case_visits");
    assert_near(adversary.nominal, 5.25);
    assert_near(adversary.worst_case, 4.5);
    io::write_exposures(folder.path().join("states.csv"), &adversary.states)?;

    let rollouts = Rollouts::new(20usize).seed(1u64).record(true);
    let episodes: Episodes = Solver::new().simulate(&problem, &policy, rollouts)?;
    fields!(episodes, totals: Vec<Vec<f64>>, lengths: Vec<usize>);
    let spreads: Vec<Spread> = episodes.spreads();
    fields!(spreads[0], name: String, mean: f64, standard_error: Option<f64>, lowest: f64, highest: f64);
    assert_serialises(&spreads[0], "name mean standard_error lowest highest");
    assert_eq!(episodes.log()?.episode_count(), 20);
    Ok(())
}

#[test]
fn sweeps_are_solved_saved_and_resumed() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let problem = capped()?;
    let radii = Axis::parse(&problem, "radius", &["0", "0.25"])?;
    assert_eq!(radii, Axis::Radius(vec![0.0, 0.25]));
    let axes = [radii, Axis::Threshold(0, vec![9.0]), Axis::Ball(vec![Ball::default()])];
    let sweep = Sweep::new(&problem, axes)?.memory(false);
    let point: &Point = &sweep.points()[1];
    fields!(point, ball: Ball, radius: f64, thresholds: Vec<f64>);
    assert_eq!(sweep.problem_at(point)?.radius(), sweep.problem().radius());
    let solver = Solver::new();
    let result: SweepResult = sweep.solve(&solver, point)?;
    fields!(result, point: Point, status: Status, reward: f64, upper_bound: Option<f64>,
        constraints: Vec<ConstraintValue>, non_robust: Baseline, backend: BackendKind, seconds: f64,
        warnings: Vec<String>);
    fields!(result.non_robust, reward: f64, values: Vec<f64>, met: bool);
    assert_serialises(
        &result,
        "set radius thresholds status reward upper_bound constraints backend seconds warnings non_robust.reward \
         non_robust.values non_robust.met",
    );
    assert_near(result.reward, 4.5);

    let file = folder.path().join("sweep.csv");
    io::SweepTable::create(&file, &sweep, &solver)?.add(result.clone())?;
    assert_near(io::SweepTable::resume(&file, &sweep, &solver)?.find(point).unwrap().reward, 4.5);
    io::write_report(folder.path().join("report.html"), "A sweep", &sweep, &[result])
}

/// Implements only what it must.
struct Coin;

impl Simulator for Coin {
    fn states(&self) -> Vec<Label> {
        vec![0.into(), 1.into()]
    }
    fn actions(&self, _step: usize, _state: &Label) -> Vec<Label> {
        vec!["toss".into()]
    }
    fn signals(&self) -> Vec<SignalSpec> {
        vec![SignalSpec::new("reward", PayoffKind::Row).range(0.0, 1.0)]
    }
    fn draw(&self, query: &Query, random: &mut Random) -> Result<Draw, SimulatorError> {
        fields!(query, step: usize, state: Label, action: Label);
        let draw = Draw::new(usize::from(random.uniform() < 0.5), [1.0]).terminated(false);
        fields!(draw, next_state: Label, payoffs: Vec<f64>, terminated: bool);
        Ok(draw)
    }
}

/// Implements all that it can.
struct Coins;

impl Simulator for Coins {
    fn states(&self) -> Vec<Label> {
        Coin.states()
    }
    fn actions(&self, step: usize, state: &Label) -> Vec<Label> {
        Coin.actions(step, state)
    }
    fn signals(&self) -> Vec<SignalSpec> {
        Coin.signals()
    }
    fn draw(&self, query: &Query, random: &mut Random) -> Result<Draw, SimulatorError> {
        Coin.draw(query, random)
    }
    fn has_batch(&self) -> bool {
        true
    }
    fn batch_limit(&self) -> u64 {
        1 << 40
    }
    fn draw_batch(
        &self,
        query: &Query,
        count: u64,
        random: &mut Random,
    ) -> Result<Vec<(Draw, u64)>, SimulatorError> {
        Ok(self.outcomes(query).unwrap().into_iter().zip(random.multinomial(count, &[0.5, 0.5])).collect())
    }
    fn outcomes(&self, _query: &Query) -> Option<Vec<Draw>> {
        Some(vec![Draw::new(0, vec![1.0]), Draw::new(1, vec![1.0])])
    }
    fn radius(&self, _query: &Query) -> Option<f64> {
        Some(0.1)
    }
    fn is_stationary(&self) -> bool {
        true
    }
}

#[test]
fn learning_from_simulators() -> Result<()> {
    let solver = Solver::new();
    let sampled: Sampled = Learner::new().samples(10u64).seed(1u64).sample(&Coin, 2, |own| own, &solver)?;
    fields!(sampled, problem: Problem, per_row: u64, total: f64, margin: f64, penalty: Option<f64>);
    assert_eq!(sampled.per_row, 10);
    assert_near(sampled.solve(&solver)?.reward, 2.0);
    let learner = Learner::default().epsilon(0.5).delta(0.1).zeta(5.0).strict(true).pool(true);
    let under_kl = |builder: ProblemBuilder| builder.ball(Ball::Kl);
    assert_near(learner.sample(&Coins, 2, under_kl, &solver)?.solve(&solver)?.reward, 2.0);
    // A solver that was set up for other work is accepted.
    let other = Solver::new().penalty(100.0).certify(true).gap(0.1);
    let learned = Learner::new().samples(100).sample_table(&capped()?, &other)?.solve(&other)?;
    assert_eq!(learned.status, Status::Solved);

    let bound = SampleBound::new(2, 2, 2, 0.1, 0.05).payoff_range(1.0).zeta(1.0).diameter(1.0);
    let per_row: Magnitude = bound.per_row(Ball::Kl, 0.1)?;
    fields!(per_row, log10: f64, count: Option<f64>);
    assert_serialises(&per_row, "log10 count");
    assert!(bound.total(Ball::Kl, 0.1)? > per_row);
    let bits: u64 = Random::new(1u64, 2u64).bits();
    assert_eq!(bits, Random::new(1, 2).bits());
    Ok(())
}

/// One feature for each action, whatever the state.
struct ByAction;

impl FeatureMap for ByAction {
    fn dimension(&self) -> usize {
        2
    }
    fn actions(&self) -> Vec<Label> {
        vec![0.into(), 1.into()]
    }
    fn features(&self, states: ArrayView2<'_, f64>) -> Result<Array3<f64>> {
        Ok(Array3::from_shape_fn((states.nrows(), 2, 2), |(_, action, feature)| f64::from(action == feature)))
    }
}

#[test]
fn logs_and_features_are_built_read_and_saved() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let moves = LogBuilder::new().actions([0, 1]).signal("reward", [1.0, 0.0]).episodes([0, 0]).steps([0, 1]);
    let moves = moves.terminals([false, false]).timeouts([false, true]);
    let log: Log = moves.clone().states([0, 1], [1, 0]).build()?;
    let sizes = [log.transition_count(), log.episode_count(), log.longest_episode(), log.actions().len()];
    assert_eq!(sizes, [2usize, 1, 2, 2]);
    assert_eq!(log.signals().len(), 1);
    assert_eq!(log.signals().next(), Some("reward"));
    let points = moves.observations(array![[0.0], [1.0]], array![[1.0], [0.0]]).build()?;
    assert_eq!(points.bounds()?, vec![(0.0, 1.0)]);
    for file in ["log.csv", "log.npz"].map(|name| folder.path().join(name)) {
        io::write_log(&file, &log)?;
        assert_eq!(io::read_log(&file)?.transition_count(), 2);
    }

    let mut builder = FeatureTableBuilder::new(["a", "b"]);
    builder.add(0, 0, &[1.0, 0.0])?.add(0, 1, &[0.0, 1.0])?;
    let file = folder.path().join("features.csv");
    io::write_features(&file, &builder.build()?)?;
    let table: FeatureTable = io::read_features(&file)?;
    assert_eq!([table.states().len(), table.actions().len(), table.dimension()], [1, 2, 2]);
    assert_eq!(table.get(0, 1), Some(vec![0.0, 1.0]));
    assert_eq!(FeatureTable::from_array(Array3::ones((2, 2, 1)).view())?.dimension(), 1);
    assert_eq!(FeatureTable::one_hot(&log)?.dimension(), 2);
    assert_eq!(FeatureTable::aggregated([(0, "a"), (1, "a")], [0, 1])?.dimension(), 2);

    let axis: Vec<f64> = Anchors::evenly(0.0, 1.0, 3)?;
    let anchors = Anchors::interpolating(vec![axis.clone()], [0, 1])?;
    let _: Option<Array2<f64>> = anchors.landmarks();
    assert_serialises(&anchors, "axes actions interpolate");
    assert_eq!(Features::from(Anchors::nearest(vec![axis], [0, 1])?).dimension(), 6usize);
    Ok(())
}

#[test]
fn learning_from_logs() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let features = io::read_features(input("features.csv"))?;
    let stated: OfflineProblemBuilder = OfflineProblem::builder(io::read_log(input("log.csv"))?, features);
    let stated = stated.horizon(2).start(Start::state(0)).discount(1.0).radius(0.0).radii([0.05, 0.1]);
    let builder = stated.clone().at_least("utility", 0.5).at_most("reward", 9.0).worst_value("utility", 0.0);
    let builder = builder.constraint(Constraint::at_least("utility", 0.1)).ridge(0.01).caution(0.5);
    let problem: OfflineProblem = builder.seed(3).subsample(false).build()?;
    let _: &Arc<Log> = problem.log();
    assert_eq!([problem.features().dimension(), problem.horizon(), problem.constraints().len()], [2, 2, 3]);
    assert_eq!(problem.method(), Method::Default);
    // A solver that was set up for other work is accepted.
    let other = Solver::new().certify(true).frontier(true).gap(0.1).time_limit(Duration::from_secs(600));
    let learned: OfflineSolution = other.offline(&problem.to_builder().build()?)?;
    fields!(learned, solution: Solution<OfflinePolicy>, method: Method, margins: Vec<f64>,
        uncertainty: Uncertainty, coverage: Vec<Coverage>, estimates: Vec<StepEstimate>);
    fields!(learned.uncertainty, sum: f64, adversary_per_step: bool);
    fields!(learned.coverage[0], samples: usize, smallest_eigenvalue: f64, barely_covered: Vec<String>);
    fields!(learned.estimates[0], weights: Vec<Vec<f64>>, bonus_scale: Vec<f64>, bonus: Vec<f64>,
        values: Vec<Vec<f64>>);
    assert_serialises(
        &learned,
        "status reward method margins uncertainty.sum uncertainty.adversary_per_step coverage.0.samples \
         coverage.0.smallest_eigenvalue coverage.0.barely_covered",
    );
    assert_eq!(learned.solution.status, Status::Solved);
    let _: &Policy = learned.solution.policy.table().unwrap();
    assert!(matches!(learned.solution.policy, OfflinePolicy::Table(_)));

    let paper = stated.method(Method::Paper).at_least("utility", 0.5).epsilon(0.2).delta(0.1);
    assert_eq!(Solver::new().offline(&paper.clone().misspecification(0.1).build()?)?.method, Method::Paper);
    Solver::new().penalty(5.0).offline(&paper.bonus(0.0).subsample(false).seed(1u64).build()?)?;

    let log = Arc::new(io::read_continuous_log(input("log.csv"))?);
    let problem = OfflineProblem::builder(log, Features::map(Arc::new(ByAction))).build()?;
    let policy = Solver::new().offline(&problem)?.solution.policy;
    assert!(matches!(policy, OfflinePolicy::Function(_)));
    let file = folder.path().join("policy.json");
    io::write_feature_policy(&file, policy.function().unwrap())?;
    let saved: String = io::read_feature_policy(&file)?.to_json();
    let policy: FeaturePolicy = FeaturePolicy::from_json(&saved)?.with_map(Arc::new(ByAction))?;
    assert_eq!(policy.steps(), 2usize);
    assert_eq!(policy.actions(), [Label::from(0), Label::from(1)]);
    assert_eq!(policy.probabilities(0, array![[0.5]].view())?, array![[1.0, 0.0]]);
    assert_eq!(policy.probabilities_from_features(0, Array2::eye(2).view())?, vec![1.0, 0.0]);
    assert_eq!(policy.distribution(0, &[0.5])?[0], (Label::from(0), 1.0));
    assert_eq!(policy.act(0, &[0.5], 0.5)?, Label::from(0));

    let bound = EpisodeBound::new(2, 2, 0.1, 0.05).misspecification(0.0);
    let [first, third]: [offline::Episodes; 2] = bound.partial_coverage(1.0)?;
    fields!(first, corollary: u8, episodes: Option<Magnitude>, order_of_growth: bool);
    assert_serialises(&first, "corollary episodes order_of_growth");
    assert_eq!([first.corollary, third.corollary], [1, 3]);
    assert_eq!(bound.full_coverage(0.5)?.map(|found| found.corollary), [2, 4]);
    Ok(())
}

#[test]
fn generated_problems() -> Result<()> {
    let sized: [fn(usize) -> Result<Model>; 4] =
        [problems::inventory, problems::queue, problems::machine_replacement, problems::river_swim];
    for generate in sized {
        assert_eq!(generate(4)?.signals().len(), 2);
    }
    assert_eq!(problems::grid_world(3usize, 1u64)?.signals().len(), 2);
    assert_eq!(Garnet::new(5, 2, 3).seed(1u64).mixed_lengths(true).build()?.states().len(), 5);

    let linear: LinearProblem = RandomLinear::new(4, 2, 2, 2).seed(1u64).build()?;
    let features: &Arc<FeatureTable> = linear.features();
    let problem = OfflineProblem::builder(linear.log(50usize, 0u64)?, features.clone()).build()?;
    let _: [f64; 2] = linear.evaluate(&Solver::new().offline(&problem)?.solution.policy, 0.1)?;
    let _: [f64; 2] = linear.best(0.1, linear.threshold(0.1)?)?;
    assert!(linear.span(0.1)? >= 0.0);

    let put = AmericanPut::new(0.5)?;
    let problem = OfflineProblem::builder(put.log(20usize, 0u64)?, AmericanPut::anchors(3)?).build()?;
    let _: [f64; 2] = put.evaluate(Solver::new().offline(&problem)?.solution.policy.function().unwrap())?;
    Ok(())
}
