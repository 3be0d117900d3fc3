//! Builds a model in code, solves it on the GPU with no window, and compares it with the reference.
//!
//!     cargo run --release --example headless

use rcmdp::{BackendKind, Ball, ModelBuilder, Problem, Solver, Start, Transition};

const CELLS: i32 = 40;

fn main() -> rcmdp::Result<()> {
    // A walk along a ledge. Running gets further, but may end in a fall.
    let mut model = ModelBuilder::new(["reward", "falls"]);
    for cell in 0..CELLS {
        for (action, stride, fall) in [("walk", 1, 0.01), ("run", 2, 0.04 + 0.002 * f64::from(cell))] {
            let payoffs = [f64::from(stride), 0.0];
            model.add(Transition::new(cell, action, (cell + stride) % CELLS, 0.8 - fall), &payoffs)?;
            model.add(Transition::new(cell, action, cell, 0.2), &[0.0, 0.0])?;
            model.add(Transition::new(cell, action, "fallen", fall), &[0.0, 1.0])?;
        }
    }
    let problem = Problem::builder(model.build()?, 12)
        .start(Start::state(0))
        .ball(Ball::Kl)
        .radius(0.01)
        .at_most("falls", 0.45)
        .build()?;

    let backend = if rcmdp::adapters().is_empty() {
        println!("There is no GPU adapter, so this runs on the CPU.");
        BackendKind::Cpu
    } else {
        BackendKind::Gpu
    };
    // Without verification the values are the back end's own, in f32.
    let solution = Solver::new().backend(backend).verify(false).solve(&problem)?;
    let reference = Solver::new().backend(BackendKind::Reference).evaluate(&problem, &solution.policy)?;
    println!("{} on {}", solution.status, solution.adapter.as_deref().unwrap_or("the CPU"));
    for (name, found, exact) in [
        ("reward", solution.reward, reference.reward),
        ("falls", solution.constraints[0].value, reference.constraints[0].value),
    ] {
        println!("{name}: {found:.6}, which differs from the reference by {:.1e}", (found - exact).abs());
    }
    Ok(())
}
