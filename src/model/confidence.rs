//! TV radii from counts, which cover every true row at once (Weissman and others, 2003).

use std::f64::consts::LN_2;

use super::{Ball, Layer, Model, Problem, Reach};
use crate::Result;
use crate::error::{invalid, require};

/// The model with a radius on every row.
pub(super) fn with_radii(model: &Model, horizon: usize, ball: Ball, confidence: f64) -> Result<Model> {
    require!(
        confidence > 0.0 && confidence < 1.0,
        "the confidence is {confidence}, but must be above 0 and below 1, such as 0.95"
    );
    let Ball::Tv(reach) = ball else {
        return Err(invalid!("a confidence sets radii for TV, not for {ball}"));
    };
    let rows: usize = model.layers.iter().take(horizon).map(Layer::row_count).sum();
    let union = (rows as f64 / (1.0 - confidence)).ln();
    let mut covered = model.clone();
    for (step, layer) in covered.layers.iter_mut().enumerate() {
        let draws = layer.draws.as_ref();
        let draws =
            draws.ok_or_else(|| invalid!("a confidence needs a model with 'count' for 'probability'"))?;
        let radius = |(row, &draws): (usize, &f64)| {
            let place = || model.describe_row(step, layer.node_of(row), layer.action[row] as usize);
            require!(
                draws.fract() == 0.0,
                "{}: the counts sum to {draws}, which is not a whole number",
                place()
            );
            let listed = &layer.next[layer.entries(row)];
            let unlisted = model.node_count() - listed.chunk_by(|a, b| a == b).count();
            let outcomes = listed.len() + if reach == Reach::Anywhere { unlisted } else { 0 };
            Ok(((outcomes as f64 * LN_2 + union) / (2.0 * draws)).sqrt().min(1.0))
        };
        layer.radius = Some(draws.iter().enumerate().map(radius).collect::<Result<_>>()?);
    }
    Ok(covered)
}

/// Warns when the adversary controls much of a typical row or, going anywhere, most episodes.
pub(super) fn caveat(problem: &Problem) -> Option<String> {
    problem.confidence()?;
    let radii = problem.row_radii();
    let median = radii[radii.len() / 2];
    let anywhere = problem.set().reaches_unlisted();
    let remedy = if anywhere { ", or list the possible successors and use --reach listed" } else { "" };
    (median > 0.2 || anywhere && median * problem.horizon() as f64 > 1.0).then(|| {
        format!(
            "the radii are so large (median {median:.3}) that the answer says little; four times the data \
             would halve them{remedy}"
        )
    })
}
