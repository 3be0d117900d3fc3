//! BiCGSTAB, for a chain that mixes quickly or one whose slow part a preconditioner takes care of.

/// A matrix, and something like its inverse.
pub(super) trait Operator {
    fn apply(&self, vector: &[f64], product: &mut [f64]);
    fn precondition(&self, vector: &mut [f64]);
}

pub(super) struct Attempt {
    pub solution: Vec<f64>,
    /// The largest entry of its residual.
    pub residual: f64,
}

pub(super) fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a, last_a), (b, last_b)) = (a.as_chunks::<4>(), b.as_chunks::<4>());
    let sums =
        a.iter().zip(b).fold([0.0; 4], |sums, (a, b)| std::array::from_fn(|at| sums[at] + a[at] * b[at]));
    last_a.iter().zip(last_b).map(|(a, b)| a * b).chain(sums).sum()
}

/// Moves the solution along a direction, and returns the largest entry of the residual.
fn advance(step: f64, [direction, product]: [&[f64]; 2], solution: &mut [f64], residual: &mut [f64]) -> f64 {
    solution.iter_mut().zip(direction).for_each(|(value, direction)| *value += step * direction);
    residual.iter_mut().zip(product).fold(0.0, |largest, (residual, product)| {
        *residual -= step * product;
        if residual.abs() > largest { residual.abs() } else { largest }
    })
}

/// Solves for a right side whose largest entry is 1, until the residual is within `goal`. It gives up when that has not
/// fallen tenfold for each `patience` iterations, or when `stops`.
pub(super) fn solve(
    operator: &impl Operator,
    right: Vec<f64>,
    goal: f64,
    patience: usize,
    stops: &dyn Fn() -> bool,
) -> Attempt {
    let blank = || vec![0.0; right.len()];
    // The usual choice, the right side itself, breaks down on a chain with no loops. Multiples of the golden ratio
    // are spread evenly, and follow no pattern of a model.
    let shadow: Vec<f64> = (1..=right.len()).map(|at| (at as f64 * 0.618_033_988_749_895).fract()).collect();
    let (mut solution, mut direction, mut product) = (blank(), blank(), blank());
    let (mut trial, mut trial_product) = (blank(), blank());
    let mut residual = right;
    let (mut last_overlap, mut step, mut smoothing, mut largest) = (1.0, 1.0, 1.0, 1.0);
    for iteration in 0.. {
        let expected = 0.1f64.powf((iteration as f64 / patience as f64 - 1.0).floor());
        let is_slow = iteration >= 2 * patience && iteration % patience == 0 && largest > expected;
        if largest <= goal || is_slow || iteration > 0 && stops() {
            break;
        }
        let overlap = dot(&shadow, &residual);
        let inertia = overlap / last_overlap * step / smoothing;
        for ((direction, residual), product) in direction.iter_mut().zip(&residual).zip(&product) {
            *direction = residual + inertia * (*direction - smoothing * product);
        }
        trial.copy_from_slice(&direction);
        operator.precondition(&mut trial);
        operator.apply(&trial, &mut product);
        (step, last_overlap) = (overlap / dot(&shadow, &product), overlap);
        if !step.is_finite() {
            break;
        }
        largest = advance(step, [&trial, &product], &mut solution, &mut residual);
        if largest <= goal {
            break;
        }
        trial.copy_from_slice(&residual);
        operator.precondition(&mut trial);
        operator.apply(&trial, &mut trial_product);
        smoothing = dot(&trial_product, &residual) / dot(&trial_product, &trial_product);
        if !smoothing.is_finite() {
            break;
        }
        largest = advance(smoothing, [&trial, &trial_product], &mut solution, &mut residual);
    }
    Attempt { solution, residual: largest }
}
