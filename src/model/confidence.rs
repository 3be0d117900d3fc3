//! Sets from counts, which cover every true row at once.

use super::{Ball, Layer, Model, Problem, Reach, coverage};
use crate::Result;
use crate::error::{invalid, require};

/// The model with a radius on every row, or with an interval on every transition.
pub(super) fn covering(model: &Model, horizon: usize, ball: Ball, confidence: f64) -> Result<Model> {
    require!(
        confidence > 0.0 && confidence < 1.0,
        "the confidence is {confidence}, but must be above 0 and below 1, such as 0.95"
    );
    check_counts(model)?;
    let surprise = |claims: fn(&Layer) -> usize| {
        (model.layers.iter().take(horizon).map(claims).sum::<usize>() as f64 / (1.0 - confidence)).ln()
    };
    let of_row = surprise(Layer::row_count);
    let by_divergence = |phi: fn(f64) -> f64| {
        with_radii(model, |layer, row| {
            let seen: Vec<f64> =
                layer.probability[layer.entries(row)].iter().copied().filter(|&p| p > 0.0).collect();
            coverage::divergence_radius(&seen, draws(layer, row), of_row, phi)
        })
    };
    Ok(match ball {
        Ball::Tv(reach) => with_radii(model, |layer, row| {
            let listed = &layer.next[layer.entries(row)];
            let unlisted = model.node_count() - listed.chunk_by(|a, b| a == b).count();
            let outcomes = listed.len() + if reach == Reach::Anywhere { unlisted } else { 0 };
            coverage::tv_radius(outcomes, draws(layer, row), of_row)
        }),
        Ball::ChiSquared => by_divergence(|excess| excess * excess),
        Ball::Kl => by_divergence(|excess| (1.0 + excess) * excess.ln_1p() - excess),
        Ball::Interval => {
            require!(
                model.interval_columns().is_none(),
                "a confidence sets the intervals, but the model has its own in 'lower' and 'upper'"
            );
            let of_end = surprise(|layer| 2 * layer.entry_count());
            model.with_intervals(|layer, row, entry| {
                let draws = draws(layer, row);
                // A row's only successor is certain, since no other is possible.
                let least = f64::from(layer.entries(row).len() == 1);
                coverage::interval((layer.probability[entry] * draws).round(), draws, of_end)
                    .map(|end| end.max(least))
            })
        }
        _ => {
            return Err(invalid!(
                "a confidence sets radii for TV, chi-squared or KL, or intervals; not for {ball}"
            ));
        }
    })
}

fn draws(layer: &Layer, row: usize) -> f64 {
    layer.draws.as_ref().expect("the counts were checked")[row]
}

fn check_counts(model: &Model) -> Result<()> {
    for (step, layer) in model.layers.iter().enumerate() {
        require!(layer.draws.is_some(), "a confidence needs a model with 'count' for 'probability'");
        if let Some(row) = (0..layer.row_count()).find(|&row| draws(layer, row).fract() != 0.0) {
            let place = model.describe_row(step, layer.node_of(row), layer.action[row] as usize);
            return Err(invalid!(
                "{place}: the counts sum to {}, which is not a whole number",
                draws(layer, row)
            ));
        }
    }
    Ok(())
}

fn with_radii(model: &Model, radius: impl Fn(&Layer, usize) -> f64) -> Model {
    let mut covered = model.clone();
    for layer in &mut covered.layers {
        layer.radius = Some((0..layer.row_count()).map(|row| radius(layer, row)).collect());
    }
    covered
}

/// Warns when a ball cannot hold the truth, whatever its radius.
pub(super) fn unseen_caveat(problem: &Problem) -> Option<String> {
    problem.confidence().filter(|_| matches!(problem.ball(), Ball::ChiSquared | Ball::Kl))?;
    let unseen =
        problem.model().layers.iter().flat_map(|layer| &layer.probability).filter(|&&p| p == 0.0).count();
    (unseen > 0).then(|| {
        format!(
            "{unseen} listed transitions have a count of 0, and no {} ball reaches those, so the confidence holds only \
             if they are impossible; --set interval covers them",
            problem.ball()
        )
    })
}

/// Warns when the adversary controls much of a typical row or, going anywhere, most episodes.
pub(super) fn caveat(problem: &Problem) -> Option<String> {
    problem.confidence()?;
    let radii = problem.row_radii();
    let median = radii[radii.len() / 2];
    let steps = (problem.horizon() as f64).min(if problem.is_endless() {
        1.0 / (1.0 - problem.discount())
    } else {
        f64::MAX
    });
    let anywhere = problem.set().reaches_unlisted();
    let remedy = if anywhere { ", or list the possible successors and use --reach listed" } else { "" };
    let what =
        if problem.set().is_box() { "intervals leave so much of a row free" } else { "radii are so large" };
    (median > 0.2 || anywhere && median * steps > 1.0).then(|| {
        format!(
            "the {what} (median {median:.3}) that the answer says little; four times the data \
             would halve them{remedy}; --calibrate sets radii for this decision alone"
        )
    })
}
