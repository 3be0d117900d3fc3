//! Opens the back ends that evaluate a policy on many drawn models.

use super::{Place, Site};
use crate::Result;
use crate::backend::{Walk, Walker};
use crate::cpu::CpuWalker;
use crate::gpu::GpuWalker;
use crate::model::limits;

/// The host draws for each of a device's walkers on one thread, and each has buffers of its own.
const MOST_ON_A_DEVICE: usize = 4;

impl Site<'_> {
    /// One for each thread that should draw.
    pub fn walkers<'w>(&self, walk: &'w Walk, draws: usize) -> Result<Vec<Box<dyn Walker + 'w>>> {
        let threads = rayon::current_num_threads().min(draws.div_ceil(CpuWalker::LANES));
        if let Place::Gpu(device) = &self.place {
            let open = |_| Ok(Box::new(GpuWalker::new(walk, device)?) as Box<dyn Walker>);
            return (0..threads.min(MOST_ON_A_DEVICE)).map(open).collect();
        }
        let numbers = walk.next.len() + walk.discounts.len() * walk.row_count() + 2 * walk.start.len();
        limits::fits_in_memory("the drawn models", (8 * CpuWalker::LANES * threads) as f64 * numbers as f64)?;
        Ok((0..threads).map(|_| Box::new(CpuWalker(walk)) as Box<dyn Walker>).collect())
    }
}
