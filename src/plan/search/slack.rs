//! Spends the slack that is left when a correction for the search's own error has gone too far.
//!
//! A search on a sketch can misjudge a constraint by a fifth, and the correction then aims twice as far. So there is a
//! policy on each side of the floors. The judge's values are nearly linear in the aims between the two, and the rule of
//! false position finds the aims at which the floors are just met.

use super::Search;
use super::landing::land;
use super::pace::Pace;
use super::planner::Planner;
use crate::Result;

const ROUNDS: usize = 3;
/// A round costs a pass of the judge, and must promise this share of the reward's scale.
const WORTHWHILE: f64 = 5e-3;
/// The share of the slack that a round leaves, so as to end on the safe side.
const SPARE: f64 = 0.05;

/// Where a landing aimed each constraint, and the judge's values of the policy that it gave.
pub(super) struct Landed {
    pub aims: Vec<f64>,
    pub values: Vec<f64>,
}

impl<P> Search<'_, P> {
    /// The planner keeps the policy that fell `short`, from which the `safe` one was landed.
    pub(super) fn take_back_slack(
        &mut self,
        planner: &mut impl Planner<Policy = P>,
        pace: &Pace,
        mut short: Landed,
        mut safe: Landed,
    ) -> Result<()> {
        for _ in 0..ROUNDS {
            let misses = (1..).zip(self.goal.shortfalls(&short.values)).filter(|&(_, miss)| miss > 0.0);
            let shares = misses.map(|(signal, miss)| miss / (safe.values[signal] - short.values[signal]));
            let needed = shares.fold(0.0, f64::max);
            let promised = (1.0 - needed) * (short.values[0] - safe.values[0]);
            if promised <= WORTHWHILE * pace.scales[0] || self.monitor.ends_search() {
                break;
            }
            let share = needed + SPARE * (1.0 - needed);
            let between = |(low, high): (&f64, &f64)| low + share * (high - low);
            let aims: Vec<f64> = short.aims.iter().zip(&safe.aims).map(between).collect();
            planner.restore()?;
            land(planner, pace, &aims, None)?;
            let values = self.judge(planner)?;
            let side = if self.goal.is_met(&values) { &mut safe } else { &mut short };
            *side = Landed { aims, values };
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Climber, Goal, Judged, Pricer};
    use super::*;
    use crate::backend::{Reading, Tilt};
    use crate::plan::Survey;
    use crate::progress::Monitor;

    /// One choice, whose second action pays 1 and costs 1. The search sees only a share of that cost.
    struct Hopeful {
        seen_share: f64,
        logit: f64,
        kept: f64,
    }

    fn chance(logit: f64) -> f64 {
        1.0 / (1.0 + (-logit).exp())
    }

    impl Hopeful {
        fn tilted(&self, tilt: &Tilt) -> f64 {
            tilt.kept_share(false) * self.logit + tilt.pull[0] - self.seen_share * tilt.pull[1]
        }

        fn seen(&self, chance: f64) -> Vec<f64> {
            vec![chance, -self.seen_share * chance]
        }
    }

    impl Climber for Hopeful {
        fn hold_base(&mut self) -> Result<()> {
            self.logit = 0.0;
            Ok(())
        }

        fn evaluate(&mut self) -> Result<Vec<f64>> {
            Ok(self.seen(chance(self.logit)))
        }

        fn survey(&mut self, _: Survey, tilts: &[Tilt]) -> Result<Reading> {
            Ok(Reading { values: self.evaluate()?, changes: self.predict(tilts)? })
        }

        fn predict(&mut self, tilts: &[Tilt]) -> Result<Vec<Vec<f64>>> {
            Ok(tilts.iter().map(|tilt| self.seen(chance(self.tilted(tilt)) - chance(self.logit))).collect())
        }

        fn advance(&mut self, tilt: &Tilt) -> Result<()> {
            self.logit = self.tilted(tilt);
            Ok(())
        }

        fn prune(&mut self, _: f64) -> Result<()> {
            Ok(())
        }

        fn keep(&mut self) -> Result<()> {
            self.kept = self.logit;
            Ok(())
        }

        fn restore(&mut self) -> Result<()> {
            self.logit = self.kept;
            Ok(())
        }

        fn pass_work(&self) -> f64 {
            1.0
        }

        fn pass_units(&self) -> usize {
            1
        }
    }

    fn judged(chance: f64) -> Judged<()> {
        Judged { policy: (), values: vec![chance, -chance] }
    }

    impl Planner for Hopeful {
        type Policy = ();

        fn pricer(&mut self) -> Option<&mut dyn Pricer> {
            None
        }

        fn judge_held(&mut self) -> Result<Judged<()>> {
            Ok(judged(chance(self.logit)))
        }
    }

    #[test]
    fn a_search_that_underrates_a_cost_still_spends_its_cap() {
        for (cap, seen_share) in [(0.4, 0.8), (0.5, 0.7), (0.2, 0.9)] {
            let goal = Goal::new(vec![-cap], &[&[1.0, -1.0], &[0.0, 0.0]], vec![0.0; 2], None);
            let monitor = Monitor::default();
            let mut search = Search::new(&goal, judged(1.0), &monitor);
            search.offer(judged(0.0));
            search.run(&mut Hopeful { seen_share, logit: 0.0, kept: 0.0 }).unwrap();
            let reward = search.answer(None).values[0];
            assert!(cap - 0.01 < reward && reward <= cap, "{reward} under a cap of {cap}");
        }
    }
}
