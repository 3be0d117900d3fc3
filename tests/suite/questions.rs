//! Objectives, labels, discounts and end values, with a horizon and without.

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use rcmdp::problems::Garnet;
use rcmdp::{
    Ball, EndValues, Model, ModelBuilder, ModelOptions, PayoffKind, Policy, Problem, ProblemBuilder, Reach,
    Rollouts, Solver, Start, Status, Transition, io,
};

use crate::endless::{model, solvers};
use crate::support::{BALLS, Desk, Setup, assert_close, number};

const STATES: usize = 6;

/// By state and action: the next states with their probabilities, the reward and the cost.
type Rows = Vec<Vec<(Vec<(usize, f64)>, f64, f64)>>;

fn random_rows(seed: u64) -> Rows {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let mut row = || {
        let (first, share) = (random.random_range(0..STATES), random.random_range(0.1..0.9));
        let second = (first + random.random_range(1..STATES)) % STATES;
        (vec![(first, share), (second, 1.0 - share)], random.random(), random.random())
    };
    (0..STATES).map(|_| vec![row(), row()]).collect()
}

/// `paid` turns a step, a row's state and its payoffs into those to use. With `steps`, the model depends on the step.
fn build(rows: &Rows, steps: Option<usize>, paid: impl Fn(usize, usize, [f64; 2]) -> [f64; 2]) -> Model {
    let kinds = ModelOptions::new().payoff("reward", PayoffKind::Row).payoff("cost", PayoffKind::Row);
    let mut builder = ModelBuilder::new(["reward", "cost"]).options(kinds);
    for (step, state) in (0..steps.unwrap_or(1)).flat_map(|step| (0..STATES).map(move |state| (step, state)))
    {
        for (action, (outcomes, reward, cost)) in rows[state].iter().enumerate() {
            for &(next, probability) in outcomes {
                let line = Transition::new(state, action, next, probability);
                builder
                    .add(
                        if steps.is_some() { line.step(step) } else { line },
                        &paid(step, state, [*reward, *cost]),
                    )
                    .unwrap();
            }
        }
    }
    builder.build().unwrap()
}

fn plain(rows: &Rows) -> Model {
    build(rows, None, |_, _, paid| paid)
}

fn robust(builder: ProblemBuilder, ball: Ball) -> ProblemBuilder {
    builder.start(Start::state(0)).ball(ball).radius(0.1)
}

#[test]
fn own_discounts_and_end_values_equal_a_model_that_spells_them_out() {
    const HORIZON: usize = 4;
    let rows = random_rows(1);
    let end_value = |state: usize| [3.0 - state as f64, (state % 2) as f64];
    // One more step pays the end values.
    let spelled = build(&rows, Some(HORIZON + 1), |step, state, paid| {
        let [reward, cost] = if step == HORIZON { end_value(state) } else { paid };
        [reward * 0.9f64.powi(step as i32), cost * 0.5f64.powi(step as i32)]
    });
    let mut end_values = EndValues::new();
    for (state, (signal, at)) in
        (0..STATES).flat_map(|state| [("reward", 0), ("cost", 1)].map(|own| (state, own)))
    {
        end_values.add(state, signal, end_value(state)[at]).unwrap();
    }
    let asked =
        Problem::builder(plain(&rows), HORIZON).discount(0.9).discount_of("cost", 0.5).end_values(end_values);
    for ball in BALLS {
        let spelled = robust(Problem::builder(spelled.clone(), HORIZON + 1), ball);
        let loose = Solver::new().solve(&spelled.clone().at_most("cost", 99.0).build().unwrap()).unwrap();
        let cap = (loose.constraints[0].value + loose.constraints[0].attainable) / 2.0;
        let expected = Solver::new().solve(&spelled.at_most("cost", cap).build().unwrap()).unwrap();
        let asked = robust(asked.clone(), ball);
        for setup in Setup::all() {
            let found = setup.solver().solve(&asked.clone().at_most("cost", 99.0).build().unwrap()).unwrap();
            assert_close(found.reward, loose.reward, 1e-4, (ball, setup));
            assert_close(
                found.constraints[0].attainable,
                loose.constraints[0].attainable,
                1e-4,
                (ball, setup),
            );
        }
        let problem = asked.at_most("cost", cap).build().unwrap();
        for solver in solvers().into_iter().skip(1).take(if ball == Ball::default() { 2 } else { 1 }) {
            let found = solver.solve(&problem).unwrap();
            assert_eq!(found.status, Status::Solved);
            assert_close(found.reward, expected.reward, 2e-3, ball);
            let adversary = Solver::new().adversary(&problem, &found.policy, "cost").unwrap();
            assert_close(adversary.worst_case, found.constraints[0].value, 1e-9, ball);
        }
    }
}

/// The model in which a labelled state ends the episode, which is all that the chance of reaching one depends on.
fn chance_of_reaching(rows: &Rows, label: [usize; 2], ball: Ball, horizon: usize) -> f64 {
    let options =
        ModelOptions::new().terminal(label[0]).terminal(label[1]).payoff("reward", PayoffKind::NextState);
    let mut builder = ModelBuilder::new(["reward"]).options(options);
    for (state, own) in rows.iter().enumerate() {
        for (action, (outcomes, ..)) in own.iter().enumerate() {
            // Every state is listed somewhere, so that each has its payoff for arriving.
            let others =
                (0..STATES).filter(|_| state == 0 && ball != Ball::Tv(Reach::Listed)).map(|next| (next, 0.0));
            for (next, probability) in outcomes.iter().copied().chain(others) {
                builder
                    .add(Transition::new(state, action, next, probability), &[label.contains(&next).into()])
                    .unwrap();
            }
        }
    }
    let problem = robust(Problem::builder(builder.build().unwrap(), horizon), ball).build().unwrap();
    Solver::new()
        .evaluate(&problem.to_builder().minimize("reward").build().unwrap(), &Policy::uniform(&problem))
        .unwrap()
        .reward
}

#[test]
fn the_adversary_moves_the_state_and_never_the_bit() {
    for (seed, ball) in (0..3).flat_map(|seed| BALLS.map(|ball| (seed, ball))) {
        let rows = random_rows(seed);
        let base = robust(Problem::builder(plain(&rows), 4), ball);
        let (unlabelled, problem) =
            (base.clone().build().unwrap(), base.label("bad", [2, 5]).at_most("ever:bad", 1.0));
        let (problem, policy) = (problem.build().unwrap(), Policy::uniform(&unlabelled));
        let reward = Solver::new().evaluate(&unlabelled, &policy).unwrap().reward;
        for setup in Setup::all() {
            let found = setup.solver().evaluate(&problem, &policy).unwrap();
            let tolerance = 4.0 * setup.tolerance(4.0, 4.0);
            assert_close(found.reward, reward, tolerance, (seed, ball, setup));
            assert_close(
                found.constraints[0].value,
                chance_of_reaching(&rows, [2, 5], ball, 4),
                tolerance,
                (seed, ball, setup),
            );
        }
    }
}

#[test]
fn a_policy_carries_its_bit_through_files_episodes_and_adversaries() {
    // Once it has slipped, the cliff costs nothing more.
    let walk = model(&[
        ("path", "road", "path", 1.0, 1.0, 0.0),
        ("path", "cliff", "path", 0.8, 3.0, 0.0),
        ("path", "cliff", "slip", 0.2, 3.0, 0.0),
        ("slip", "climb", "path", 1.0, 0.0, 0.0),
    ]);
    let desk = Desk::new();
    for (builder, radius) in [Problem::builder(walk.clone(), 8), Problem::without_horizon(walk).discount(0.9)]
        .iter()
        .zip([0.01, 0.0])
    {
        let base = builder.clone().start(Start::state("path")).radius(radius);
        let problem = base.clone().at_most("ever:slip", 0.3).build().unwrap();
        for solver in solvers() {
            let solution = solver.solve(&problem).unwrap();
            assert_eq!(
                (solution.status, solution.policy.remembered().collect()),
                (Status::Solved, vec!["slip"])
            );
            let after = solution.policy.distribution_after(3, "path", &["slip"]).unwrap();
            assert!(
                after.iter().any(|(action, share)| *action == "cliff".into() && *share > 0.99),
                "{after:?}"
            );

            io::write_policy(desk.path("p.csv"), &solution.policy).unwrap();
            assert!(desk.read("p.csv").contains("state,seen:slip,action"));
            // A problem that does not ask about the label still follows the bit.
            let unasked = base.clone().build().unwrap();
            let read = io::read_policy(desk.path("p.csv"), &unasked).unwrap();
            assert_close(
                Solver::new().evaluate(&unasked, &read).unwrap().reward,
                solution.reward,
                1e-7,
                radius,
            );

            let chance = solution.constraints[0].value;
            let adversary = Solver::new().adversary(&problem, &read, "ever:slip").unwrap();
            assert!(adversary.problem.model().states().index_of(&"path#slip".into()).is_some());
            let replayed = Solver::new().evaluate(&adversary.problem, &adversary.policy).unwrap();
            assert_close(replayed.constraints[0].value, chance, 1e-7, radius);
            let episodes =
                Solver::new().simulate(&adversary.problem, &adversary.policy, Rollouts::new(4000)).unwrap();
            assert_close(episodes.spreads()[2].mean, chance, 0.03, radius);
        }
    }
}

#[test]
fn no_bit_is_kept_where_none_is_needed() {
    let lines = [
        ("on", "go", "on", 0.9, 1.0, 0.0),
        ("on", "go", "dead", 0.1, 1.0, 0.0),
        ("dead", "lie", "dead", 1.0, 0.0, 0.0),
    ];
    let over = |lines: &[_]| Problem::builder(model(lines), 3).start(Start::state("on"));
    let chance = 1.0 - 0.9f64.powi(3);
    for builder in [over(&lines[..2]), over(&lines), over(&lines).until("dead")] {
        let solution = Solver::new().solve(&builder.at_most("ever:dead", 0.5).build().unwrap()).unwrap();
        assert_close(solution.constraints[0].value, chance, 1e-15, "a constraint");
        assert_eq!(solution.policy.remembered().len(), 0);
    }
    let alone =
        Solver::new().solve(&over(&lines).radius(0.1).minimize("ever:dead").build().unwrap()).unwrap();
    assert_close(alone.reward, 1.0 - 0.8f64.powi(3), 1e-15, "the objective");
    assert_eq!(alone.policy.remembered().len(), 0);
    for setup in Setup::all() {
        let at_once = over(&lines).start(Start::state("dead")).maximize("ever:dead").build().unwrap();
        assert_eq!(setup.solver().solve(&at_once).unwrap().reward, 1.0);
    }
}

#[test]
fn minimising_mirrors_maximising_with_a_certificate_too() {
    let garnet = Garnet::new(6, 2, 3).build().unwrap();
    let problem =
        robust(Problem::builder(garnet, 4), Ball::default()).minimize("reward").at_least("utility", 1.7);
    let problem = problem.build().unwrap();
    let markov = Solver::new().solve(&problem).unwrap();
    let memory = Solver::new().gap(1e-3).solve_with_memory(&problem).unwrap();
    let bound = memory.lower_bound.unwrap();
    assert!(markov.lower_bound.unwrap() <= bound && bound <= memory.reward && memory.reward <= markov.reward);
    assert!(memory.upper_bound.is_none() && memory.certificate.unwrap().gap.unwrap() <= 1e-3 && bound > 0.0);
    let adversary = Solver::new().adversary(&problem, &memory.policy, "reward").unwrap();
    assert_close(adversary.worst_case, memory.reward, 1e-9, "the adversary");
}

#[test]
fn the_command_takes_ages_rates_and_end_values() {
    let desk = Desk::new();
    let lines: String = (60..62)
        .map(|age| format!("{age},well,wait,well,0.5,1,{age}\n{age},well,wait,dead,0.5,1,{age}\n"))
        .collect();
    desk.write("m.csv", format!("Age,state,action,next_state,probability,qaly,cost\n{lines}"));
    desk.write("end.csv", "state,qaly,cost\nwell,10,\ndead,,100\n");
    let ask = "m.csv --step-column age --maximize qaly --horizon 2";
    let rates = "--discount-rate 25% --discount-rate cost=0.6 --end-values end.csv --at-most cost=999";
    let found = desk.json(&format!("solve {ask} {rates}"), 0);
    assert_close(number(&found, "reward"), 1.0 + 0.5 * 0.8 + 0.25 * 0.64 * 10.0, 1e-12, "qaly");
    let cost = 60.0 + 0.5 * 0.625 * (61.0 + 100.0) + 0.25 * 0.625 * 0.625 * 100.0;
    assert_close(number(&found["constraints"][0], "value"), cost, 1e-12, "cost");
    let warnings = desk.json(&format!("solve {ask} --discount 0.035"), 0)["warnings"].to_string();
    assert!(warnings.contains("--discount-rate 3.5%"), "{warnings}");

    for (flags, code, phrase) in [
        ("--discount-rate 3.5", 2, "3.5%"),
        ("--discount 0.9 --discount-rate 3%", 2, "at most one"),
        ("--discount price=0.9", 1, "no column 'price'"),
        ("--discount ever:dead=0.9", 1, "never discounted"),
        ("--minimize cost", 2, "one objective"),
        ("--until gone", 1, "'gone' is neither a label nor a state"),
        ("--label gone=lost", 1, "label 'gone': the model has no state 'lost'"),
        ("--at-most ever:dead=1 --certify", 1, "ever:LABEL"),
    ] {
        desk.assert_refused(&format!("solve {ask} {flags}"), code, &[phrase]);
    }
    desk.assert_refused("solve m.csv --step-column age --maximize qaly", 1, &["--horizon 2"]);
    desk.assert_refused("solve m.csv --step-column year --horizon 2", 1, &["no column 'year'"]);
}
