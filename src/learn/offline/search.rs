//! A linear model under constraints, as the search sees it.

use super::cells::{Partition, Sketch};
use super::operator::{Operator, Plan, SecondOpinion};
use crate::Result;
use crate::backend::linear::{Ascent, Held};
use crate::backend::{Reading, Tilt};
use crate::linear::FeatureRule;
use crate::plan::Survey;
use crate::plan::search::{Climber, Judged, Planner, Pricer};

/// The search's budget is set for tabular transitions, which are swept this much faster than a unit of
/// [`Dynamics::work`](crate::linear::Dynamics::work).
pub(super) const WORK_FACTOR: f64 = 2.0;

/// A model with more work in a pass is only judged whole, and the search makes up on its sketch for what the judge finds.
/// Landing on the whole one takes dozens of passes, to gain about the sketch's error.
const LARGEST_CLIMBED: f64 = 1.5e8;

pub(super) struct LinearClimber<'a> {
    operator: &'a mut Operator,
    /// For each step; empty for a table.
    partitions: &'a [Partition],
    ascent: Box<dyn Ascent>,
    /// Whether the ascent runs on a sketch. Unless the whole model is huge, it moves there when its policy is first judged.
    is_scouting: bool,
    work: f64,
    judge: &'a mut SecondOpinion,
}

fn open_whole(operator: &Operator, partitions: &[Partition]) -> Result<Box<dyn Ascent>> {
    let groupings: Vec<_> = partitions.iter().map(|partition| partition.grouping.clone()).collect();
    operator.place.open_ascent(&operator.dynamics, &operator.gains, &groupings, &operator.monitor)
}

impl<'a> LinearClimber<'a> {
    pub fn new(
        operator: &'a mut Operator,
        partitions: &'a [Partition],
        sketch: Option<Sketch>,
        judge: &'a mut SecondOpinion,
    ) -> Result<Self> {
        let ascent = match &sketch {
            Some(own) => operator.place.open_ascent(
                &own.dynamics,
                &operator.gains,
                &own.groupings,
                &operator.monitor,
            )?,
            None => open_whole(operator, partitions)?,
        };
        let work = WORK_FACTOR * sketch.as_ref().map_or(&operator.dynamics, |own| &own.dynamics).work();
        Ok(Self { operator, partitions, ascent, is_scouting: sketch.is_some(), work, judge })
    }

    fn count_passes(&self, passes: usize) -> Result<()> {
        self.operator.monitor.advance(passes * self.operator.gains.len() * self.pass_units())
    }
}

impl Planner for LinearClimber<'_> {
    type Policy = Plan;

    /// An estimated mass can be negative, so value iteration bounds nothing; and a mix of functions is no function.
    fn pricer(&mut self) -> Option<&mut dyn Pricer> {
        None
    }

    fn judge_held(&mut self) -> Result<Judged<Plan>> {
        let policy = match self.ascent.held()? {
            Held::Table(probabilities) => Plan::Table(probabilities),
            Held::Weights(weights) => {
                if self.is_scouting && self.operator.dynamics.work() <= LARGEST_CLIMBED {
                    self.is_scouting = false;
                    self.ascent = open_whole(self.operator, self.partitions)?;
                    self.ascent.hold(&weights)?;
                }
                let rule = |(partition, weights): (&Partition, _)| FeatureRule::Softmax {
                    gauges: partition.gauges.clone(),
                    cells: partition.cells.clone(),
                    weights,
                };
                Plan::Function(self.partitions.iter().zip(weights).map(rule).collect())
            }
        };
        let seen = if self.is_scouting { self.operator.evaluate(&policy) } else { self.evaluate() }?;
        Ok(Judged { values: self.judge.confirm(&policy, seen)?, policy })
    }
}

impl Climber for LinearClimber<'_> {
    fn hold_base(&mut self) -> Result<()> {
        self.ascent.hold(&[])
    }

    fn evaluate(&mut self) -> Result<Vec<f64>> {
        self.count_passes(1)?;
        self.ascent.evaluate()
    }

    fn survey(&mut self, Survey { inertia, .. }: Survey, tilts: &[Tilt]) -> Result<Reading> {
        self.count_passes(2)?;
        self.ascent.survey(inertia, tilts)
    }

    fn predict(&mut self, tilts: &[Tilt]) -> Result<Vec<Vec<f64>>> {
        self.ascent.predict(tilts)
    }

    fn advance(&mut self, tilt: &Tilt) -> Result<()> {
        self.ascent.advance(tilt)
    }

    fn prune(&mut self, least: f64) -> Result<()> {
        self.ascent.prune(least)
    }

    fn keep(&mut self) -> Result<()> {
        self.ascent.keep()
    }

    fn restore(&mut self) -> Result<()> {
        self.ascent.restore()
    }

    fn pass_work(&self) -> f64 {
        self.work
    }

    fn pass_units(&self) -> usize {
        self.operator.dynamics.horizon()
    }

    fn estimates_occupancies(&self) -> bool {
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Ball;
    use crate::engine::{LinearPlace, Site, Work};
    use crate::gpu::test_device;
    use crate::linear::Dynamics;
    use crate::offline::design::Design;
    use crate::offline::estimate::Estimate;
    use crate::offline::{FeatureTable, Features, OfflineProblem, OfflineProblemBuilder, cells};
    use crate::problems::{AmericanPut, RandomLinear};

    /// Gives `check` the fitted model of a table and of a function, with and without an adversary.
    fn on_fitted_models(check: impl Fn(&mut Operator) -> Result<()> + Sync) {
        let truth = RandomLinear::default().build().unwrap();
        let put =
            (AmericanPut::new(0.5).unwrap().log(4000, 0).unwrap(), AmericanPut::anchors(3).unwrap().into());
        let inputs: [(_, Features); 2] = [(truth.log(300, 0).unwrap(), truth.features().clone().into()), put];
        for ((log, features), radius) in inputs.iter().flat_map(|inputs| [(inputs, 0.0), (inputs, 0.15)]) {
            let problem = OfflineProblem::builder(log.clone(), features.clone()).radius(radius).discount(0.9);
            let problem = problem.horizon(4);
            on_fitted_model(problem, &check);
        }
    }

    fn on_fitted_model(problem: OfflineProblemBuilder, check: impl Fn(&mut Operator) -> Result<()> + Sync) {
        let problem = problem.at_most("utility", 0.0).build().unwrap();
        let job = |site: &Site| {
            let (_, mut planner) = Estimate::fit(&problem, Design::new(&problem, &site.monitor)?, site)?;
            // A prediction leaves out the clip, so put that out of reach. A fixed point is only as fine as the clip is near.
            let steps = planner.fast.gains.iter_mut().flat_map(|gains| &mut gains.steps);
            for step in steps {
                let width = step.high - step.low + 1.0;
                step.low -= width;
                step.high += width;
            }
            check(&mut planner.fast)
        };
        crate::Solver::new().settings.run(Work { per_step: 0.0, total: 0.0 }, job).unwrap();
    }

    /// Checks that a small step's changes are the predicted ones, within a share.
    fn check_prediction(operator: &Operator, tolerance: f64) -> Result<()> {
        let mut ascent = open_whole(operator, &[])?;
        let tilt = Tilt::plain(vec![1e-5, 2e-5], vec![0.5, 0.5]);
        ascent.hold(&[])?;
        let Reading { values, changes } = ascent.survey(0.0, std::slice::from_ref(&tilt))?;
        ascent.advance(&tilt)?;
        for ((after, before), predicted) in ascent.evaluate()?.into_iter().zip(values).zip(&changes[0]) {
            let change = after - before;
            let Dynamics { kernel, is_signed, .. } = *operator.dynamics;
            assert!(
                (change / predicted - 1.0).abs() < tolerance,
                "{change} for {predicted}: {kernel:?} {is_signed}"
            );
        }
        Ok(())
    }

    #[test]
    fn a_small_step_changes_the_values_as_predicted() {
        on_fitted_models(|operator| check_prediction(operator, 1e-2));
    }

    #[test]
    fn so_it_does_for_every_ball_and_form_of_law_and_with_no_horizon() {
        let truth = RandomLinear::default().stationary(true).build().unwrap();
        let log = truth.log(1000, 0).unwrap();
        let prices = AmericanPut::new(0.5).unwrap().log(2000, 0).unwrap();
        // A tilt's derivative leaves out the repair of a signed law, and a ladder's leaves out that its rungs move.
        let inputs: [(_, Features, f64); 3] = [
            (log.clone(), FeatureTable::one_hot_pooled(&log).unwrap().into(), 1e-3),
            (log, truth.features().clone().into(), 5e-2),
            (prices, AmericanPut::anchors(70).unwrap().into(), 1e-1),
        ];
        for (log, features, tolerance) in inputs {
            let problem = OfflineProblem::builder(log, features).radius(0.05).discount(0.8).pool(true);
            for ball in [Ball::default(), Ball::Kl, Ball::ChiSquared] {
                for problem in [problem.clone().horizon(3), problem.clone().without_horizon()] {
                    on_fitted_model(problem.ball(ball), |operator| check_prediction(operator, tolerance));
                }
            }
        }
    }

    /// Everything that three iterations let the search see. `after_each` runs after each.
    fn trace(ascent: &mut dyn Ascent, mut after_each: impl FnMut()) -> Result<Vec<f64>> {
        // A harder pull leaves nodes so nearly tied for the lowest value that rounding picks the adversary's target.
        let plain = Tilt::plain(vec![0.15, 0.2], vec![0.4, 0.6]);
        let tilts =
            [Tilt { afresh: true, ..plain.clone() }, Tilt { floor: 0.1, boost: 4.0, ..plain.clone() }, plain];
        let mut seen = Vec::new();
        ascent.hold(&[])?;
        for (tilt, inertia) in tilts.iter().zip([0.0, 0.7, 0.7]) {
            let reading = ascent.survey(inertia, &tilts)?;
            seen.extend(reading.values.iter().chain(reading.changes.iter().flatten()));
            ascent.keep()?;
            ascent.advance(tilt)?;
            after_each();
        }
        ascent.prune(0.61)?;
        seen.extend(ascent.evaluate()?);
        ascent.restore()?;
        if let Held::Weights(weights) = ascent.held()? {
            ascent.hold(&weights)?;
        }
        seen.extend(ascent.evaluate()?);
        Ok(seen)
    }

    #[test]
    fn the_gpu_takes_the_same_steps_with_one_readback_and_no_buffer_for_each() {
        let Some(device) = test_device() else { return };
        on_fitted_models(|operator| {
            let gauge =
                |step: usize| operator.gains.iter().map(|own| own.steps[step].theta.clone()).collect();
            let (partitions, _) =
                cells::partition(&operator.dynamics, (0..4).map(gauge).collect(), &operator.monitor)?;
            for partitions in [&[], &partitions[..]] {
                operator.place = LinearPlace::Reference;
                let expected = trace(open_whole(operator, partitions)?.as_mut(), || ())?;
                operator.place = LinearPlace::Gpu(device.clone());
                let mut traffic = Vec::new();
                let found =
                    trace(open_whole(operator, partitions)?.as_mut(), || traffic.push(device.traffic()))?;
                let is_close =
                    found.iter().zip(&expected).all(|(found, expected)| (found - expected).abs() < 1e-4);
                assert!(is_close, "{} partitions:\n{found:?}\n{expected:?}", partitions.len());
                let last = traffic[2].since(traffic[1]);
                assert_eq!((last.buffers, last.readbacks), (0, 1));
            }
            Ok(())
        });
    }
}
