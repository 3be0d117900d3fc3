//! How far a row's true law can be from its counts. Each bound holds for any number of draws, but for a given chance.

use std::f64::consts::LN_2;

use statrs::function::beta::{beta_reg, ln_beta};

/// With more draws the incomplete beta function loses its digits, and Chernoff's slightly wider bound takes its place.
const MOST_EXACT_DRAWS: f64 = 1e9;
/// Newton's method needs about five.
const MOST_STEPS: usize = 30;

/// The last point of a bracket at which something holds that holds at its first end.
fn last_holding(mut bracket: [f64; 2], holds: impl Fn(f64) -> bool) -> f64 {
    for _ in 0..64 {
        let middle = (bracket[0] + bracket[1]) / 2.0;
        bracket[usize::from(!holds(middle))] = middle;
    }
    bracket[0]
}

/// Weissman and others (2003). `surprise` is minus the logarithm of the chance.
pub(super) fn tv_radius(outcomes: usize, draws: f64, surprise: f64) -> f64 {
    ((outcomes as f64 * LN_2 + surprise) / (2.0 * draws)).sqrt().min(1.0)
}

/// The excess `x` at which `x - log(1 + x)` reaches a target, from above.
fn excess_for(target: f64) -> f64 {
    let most = 2.0 * target + (2.0 * target).sqrt();
    last_holding([most, 0.0], |excess| excess - excess.ln_1p() >= target)
}

/// For the divergence `Σ p φ(q / p - 1)` of the truth `q` from the frequencies `p`, all of which are above 0.
///
/// Agrawal (arXiv 1904.02291) bounds KL the other way round, `Σ p ψ(q / p - 1) <= ε` with `ψ(x) = x - log(1 + x)`. That
/// limits every excess `q / p - 1` to the `X` with `ψ(X) = ε / min p`. Since `φ / ψ` rises, the radius is `ε φ(X) / ψ(X)`.
pub(super) fn divergence_radius(frequencies: &[f64], draws: f64, surprise: f64, phi: fn(f64) -> f64) -> f64 {
    let freedom = (frequencies.len() - 1) as f64;
    if freedom == 0.0 {
        return 0.0;
    }
    let reversed = freedom * (1.0 + excess_for(surprise / freedom)) / draws;
    let rarest = frequencies.iter().copied().fold(1.0, f64::min);
    rarest * phi(excess_for(reversed / rarest))
}

/// Clopper and Pearson's interval for one probability. Each end has the chance.
pub(super) fn interval(count: f64, draws: f64, surprise: f64) -> [f64; 2] {
    [lower_end(count, draws, surprise), 1.0 - lower_end(draws - count, draws, surprise)]
}

/// The probability at which so many hits or more have just the chance.
fn lower_end(hits: f64, draws: f64, surprise: f64) -> f64 {
    if hits == 0.0 || hits == draws {
        return if hits == 0.0 { 0.0 } else { (-surprise / draws).exp() };
    }
    let (frequency, misses) = (hits / draws, draws - hits);
    // Chernoff's bound, in the logarithm of the probability over the frequency.
    let entropy =
        |shift: f64| -hits * shift - misses * (-frequency * shift.exp_m1() / (1.0 - frequency)).ln_1p();
    let mut end =
        frequency * last_holding([-1.0 - surprise / hits, 0.0], |shift| entropy(shift) >= surprise).exp();
    // The logarithm of the tail is concave in that of the probability, so Newton's method rises to the end from below.
    for _ in (0..MOST_STEPS).take_while(|_| draws <= MOST_EXACT_DRAWS) {
        let log_tail = beta_reg(hits, misses + 1.0, end).ln();
        let log_slope = hits * end.ln() + misses * (-end).ln_1p() - ln_beta(hits, misses + 1.0) - log_tail;
        let step = -(log_tail + surprise) / log_slope.exp();
        if !(1e-12..f64::INFINITY).contains(&step) {
            break;
        }
        end = (end * step.exp()).min(frequency);
    }
    end
}
