//! Learns when to exercise a put from logged continuous prices, and judges the policy on markets that differ from
//! the logged one.
//!
//!     cargo run --release --example american_put [THRESHOLD] > put.csv

use std::sync::Arc;

use rcmdp::Solver;
use rcmdp::offline::OfflineProblem;
use rcmdp::problems::AmericanPut;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let threshold: f64 = std::env::args().nth(1).map_or(Ok(12.0), |given| given.parse())?;
    let log = Arc::new(AmericanPut::new(0.5)?.log(20_000, 0)?);
    println!("radius,up,reward,utility,threshold");
    for radius in [0.0, 0.02] {
        let problem = OfflineProblem::builder(log.clone(), AmericanPut::anchors(31)?)
            .radius(radius)
            .at_least("utility", threshold);
        let solution = Solver::new().offline(&problem.build()?)?.solution;
        let (reward, utility) = (solution.reward, solution.constraints[0].value);
        eprintln!(
            "radius {radius}: {}, with a worst-case reward of {reward:.3} and utility of {utility:.3}",
            solution.status
        );
        let policy = solution.policy.function().ok_or("a feature map gives a function")?;
        for up in (30..=70).step_by(5).map(|percent| f64::from(percent) / 100.0) {
            let [reward, utility] = AmericanPut::new(up)?.evaluate(policy)?;
            println!("{radius},{up},{reward:.4},{utility:.4},{threshold}");
        }
    }
    Ok(())
}
