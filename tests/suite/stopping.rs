//! What a request to stop costs on a problem whose passes are long.

use std::sync::Arc;

use rcmdp::problems::Garnet;
use rcmdp::{Problem, Status};

use crate::support::{Setup, StopsAt, assert_close};

const HORIZON: usize = 400;

#[test]
fn a_stop_leaves_only_the_check_of_a_policy_that_is_new() {
    let model = Garnet::new(1000, 4, 32).build().unwrap();
    let problem = Problem::builder(model, HORIZON).radius(0.1).at_least("utility", 0.65 * HORIZON as f64);
    let (problem, solver) = (problem.build().unwrap(), Setup::CPU_F64.solver());
    let mut rewards = Vec::new();
    // Before the prices there are only policies that were checked. After them, each of two signals needs a pass.
    for (stage, passes) in [("pricing the constraints", 0), ("searching", 2)] {
        let waiting = Arc::new(StopsAt::new(stage));
        let stopped = solver.clone().progress(waiting.clone()).solve(&problem).unwrap();
        assert_eq!(waiting.units_since(), passes * HORIZON as u64, "{stage}");
        assert_eq!(stopped.status, Status::Solved);
        assert_close(solver.evaluate(&problem, &stopped.policy).unwrap().reward, stopped.reward, 1e-8, stage);
        rewards.push(stopped.reward);
    }
    assert!(rewards[0] < rewards[1], "{rewards:?}");
}
