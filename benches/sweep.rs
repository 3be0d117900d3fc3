//! One sweep for each ball and back end: `cargo bench`.

use std::sync::Arc;
use std::time::Duration;

use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use rcmdp::problems::Garnet;
use rcmdp::{BackendKind, Ball, Dual, Problem, Solver};

/// The last step has no values to weigh, so a sweep is timed as the mean of several.
const HORIZON: u32 = 16;

fn sweeps(criterion: &mut Criterion) {
    let model = Arc::new(Garnet::new(1000, 8, 32).build().unwrap());
    let mut setups =
        vec![("reference", BackendKind::Reference, Dual::Exact), ("cpu", BackendKind::Cpu, Dual::Exact)];
    match rcmdp::adapters().first() {
        Some(adapter) => {
            println!("gpu is {}", adapter.name);
            setups
                .extend([("gpu", BackendKind::Gpu, Dual::Exact), ("gpu-grid", BackendKind::Gpu, Dual::Grid)]);
        }
        None => println!("There is no adapter, so the GPU is skipped."),
    }
    let balls = [
        ("tv", Ball::default()),
        ("chi2", Ball::ChiSquared),
        ("kl", Ball::Kl),
        ("wasserstein", Ball::Wasserstein(1.0)),
    ];
    for (name, ball) in balls {
        let problem =
            Problem::builder(model.clone(), HORIZON as usize).ball(ball).radius(0.1).build().unwrap();
        let mut group = criterion.benchmark_group(name);
        group.throughput(Throughput::Elements(model.transition_count() as u64));
        group.sampling_mode(SamplingMode::Flat).sample_size(10);
        for &(name, backend, dual) in &setups {
            let solver = Solver::new().backend(backend).dual(dual).verify(false);
            let sweep = |_| Duration::from_secs_f64(solver.solve(&problem).unwrap().seconds.solve) / HORIZON;
            group.bench_function(name, |bencher| bencher.iter_custom(|count| (0..count).map(sweep).sum()));
        }
        group.finish();
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().warm_up_time(Duration::from_millis(100)).measurement_time(Duration::from_millis(200));
    targets = sweeps
}
criterion_main!(benches);
