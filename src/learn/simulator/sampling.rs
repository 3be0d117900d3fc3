//! Draws from every row in parallel. Each row has its own random stream, so threads do not change the result.

use rayon::prelude::*;

use super::tally::{Domain, Tally};
use super::{Query, Simulator};
use crate::Random;
use crate::error::{invalid, require};
use crate::model::limits;
use crate::progress::Monitor;
use crate::{Error, Result};

/// A simulator without a batch method is asked in this many rounds, so that a stop keeps what it has drawn.
const ROUNDS: u64 = 100;
const DRAWS_BETWEEN_CHECKS: u64 = 1024;
/// At a billion calls a second, this many would take days.
const MAX_CALLS: f64 = 1e14;
const BYTES_PER_ROW: usize = 700;
const BYTES_PER_OUTCOME: usize = 250;

/// An empty tally for every row of the first `steps` steps.
pub(super) fn rows(
    simulator: &dyn Simulator,
    domain: &Domain,
    steps: usize,
    monitor: &Monitor,
) -> Result<Vec<Tally>> {
    let queries = |step: usize| {
        domain.states.iter().flat_map(move |state| {
            let mut actions = simulator.actions(step, &state);
            actions.sort();
            actions.dedup();
            actions.into_iter().map(move |action| Query { step, state: state.clone(), action })
        })
    };
    let size = |query: Query| {
        monitor.check()?;
        Ok(BYTES_PER_ROW + BYTES_PER_OUTCOME * simulator.outcomes(&query).map_or(1, |all| all.len()))
    };
    let hint = if simulator.is_stationary() && steps > 1 { ", unless its steps are pooled," } else { "" };
    let bytes = queries(0).map(size).sum::<Result<usize>>()? as f64 * steps as f64;
    limits::fits_in_memory(&format!("the empirical model{hint}"), bytes)?;
    (0..steps)
        .flat_map(queries)
        .map(|query| monitor.check().and_then(|()| Tally::new(simulator, domain, query)))
        .collect()
}

/// Adds `count` draws to each tally, or fewer if the caller stops it, and returns how many.
pub(super) fn draw(
    simulator: &dyn Simulator,
    domain: &Domain,
    tallies: &mut [Tally],
    (count, seed): (u64, u64),
    monitor: &Monitor,
) -> Result<u64> {
    let (rounds, piece) = if simulator.has_batch() {
        (1, count.min(simulator.batch_limit().max(1)))
    } else {
        (ROUNDS, DRAWS_BETWEEN_CHECKS)
    };
    if !simulator.has_batch() {
        let calls = count as f64 * tallies.len() as f64;
        if calls > MAX_CALLS {
            return Err(Error::Limit(format!(
                "sampling would call the simulator {calls:.1e} times, over the limit of {MAX_CALLS:e}; ask for \
                 fewer samples, or give it a batch method"
            )));
        }
        monitor.announce(&format!("sampling will call the simulator {calls} times, {count} for each row"));
    }
    monitor.begin("sampling", rounds.min(count) as usize * tallies.len());
    let mut streams: Vec<Random> = (0..tallies.len() as u64).map(|row| Random::new(seed, row)).collect();
    let mut drawn = 0;
    for round in 0..rounds {
        let wanted = (count - drawn).div_ceil(rounds - round);
        if wanted == 0 || round > 0 && monitor.should_stop() {
            break;
        }
        let rows = tallies.par_iter_mut().zip(&mut streams).map(|(tally, random)| {
            for first in (0..wanted).step_by(piece as usize) {
                draw_piece(simulator, domain, tally, piece.min(wanted - first), random)?;
                monitor.advance(0)?;
            }
            monitor.advance(1)
        });
        rows.find_first(Result::is_err).transpose()?;
        drawn += wanted;
        // Draws in batches are cheap, so a stop does not wait for a model to be made of them.
        if !simulator.has_batch() {
            monitor.found_answer();
        }
    }
    Ok(drawn)
}

fn draw_piece(
    simulator: &dyn Simulator,
    domain: &Domain,
    tally: &mut Tally,
    count: u64,
    random: &mut Random,
) -> Result<()> {
    let batch = simulator.draw_batch(&tally.query, count, random);
    let batch = batch.map_err(|cause| tally.blame(invalid!("{cause}")))?;
    let total: u128 = batch.iter().map(|(_, times)| u128::from(*times)).sum();
    require!(total == u128::from(count), "{}", tally.blame(invalid!("it gave {total} draws, not {count}")));
    batch.iter().try_for_each(|(draw, times)| tally.add(domain, draw, *times))
}
