//! The Q values of all rows, from values that the host keeps.

use super::Gpu;
use super::chunk::Chunk;
use crate::Result;
use crate::backend::{Ask, RowSolver, Saddle, Sharing};

impl Gpu {
    /// Backs up every chunk, and hands `take` its Q values; or, if it `chooses`, its best shares of a shared radius.
    fn solve_rows(&mut self, ask: Ask, chooses: bool, mut take: impl FnMut(&Chunk, &[f64])) -> Result<()> {
        let Self { launcher, resident, .. } = self;
        let blend = resident.layout.frame.blend(ask.weights);
        let (arrival, left_out) = resident.layout.arrival::<f32>(&blend, ask.future);
        let unit = blend.unit;
        resident.pass_blends = vec![blend];
        resident.set_blends(launcher, 0)?;
        launcher.stream.write(&resident.arrival, 0, &arrival)?;
        loop {
            let params = resident.params(1);
            resident.stage(launcher, params, &[("arrival", &resident.arrival)])?;
            for chunk in &resident.layers[0].chunks {
                let (place, params) = ((&*resident, chunk), chunk.params(params));
                let buffers =
                    [("arrival", &resident.arrival), ("q", &resident.q), ("strategies", &chunk.strategies)];
                if resident.problem().set().is_shared {
                    if let Sharing::Against(rule) = ask.sharing {
                        launcher.stream.write(
                            &chunk.strategies,
                            0,
                            &chunk.shares(resident.problem().layer(0), rule),
                        )?;
                    }
                    launcher.share_radii(place, params, &buffers, chooses)?;
                }
                let found: Vec<f64> = if chooses {
                    let shares = launcher.stream.read_report(&[(&chunk.strategies, chunk.rows.len())])?;
                    shares.into_iter().map(f64::from).collect()
                } else {
                    launcher.back_up_rows(place, params, &buffers)?;
                    let stored = launcher.stream.read_report(&[(&resident.q, chunk.rows.len())])?;
                    stored.into_iter().map(|stored| unit * (f64::from(stored) + left_out)).collect()
                };
                take(chunk, &found);
            }
            if resident.hulls.as_mut().map(|hulls| hulls.grow(&mut launcher.stream)).transpose()?
                != Some(true)
            {
                return Ok(());
            }
        }
    }
}

impl RowSolver for Gpu {
    fn values(&mut self, ask: Ask, q: &mut [f64]) -> Result<()> {
        self.solve_rows(ask, false, |chunk, found| {
            chunk
                .rows
                .clone()
                .zip(found)
                .filter(|(row, _)| ask.wanted[*row])
                .for_each(|(row, &found)| q[row] = found);
        })
    }

    fn saddle(&mut self, ask: Ask) -> Result<Saddle> {
        let mut shares = vec![0.0; ask.wanted.len()];
        self.solve_rows(ask, true, |chunk, found| shares[chunk.rows.clone()].copy_from_slice(found))?;
        Ok(Saddle { shares, radii: Vec::new() })
    }
}
