//! Opens the back ends for policies with memory.

use super::{Engine, Place};
use crate::backend::memory::{Adversary, Games, Referee};
use crate::{Result, cpu, reference};

impl Engine<'_> {
    /// The chosen back end's search.
    pub fn games(&self, adversary: &Adversary) -> Result<Box<dyn Games>> {
        Ok(match &self.site.place {
            Place::Gpu(_) | Place::Cpu => Box::new(cpu::MemoryCpu::new(adversary, self.monitor())),
            Place::Reference => Box::new(reference::MemoryReference::new(self.problem, self.monitor())),
        })
    }

    /// A certificate is in f64 whether or not verification is on.
    pub fn referee(&self, adversary: &Adversary) -> Box<dyn Referee> {
        match self.site.place {
            Place::Reference => Box::new(reference::MemoryReference::new(self.problem, self.monitor())),
            _ => Box::new(cpu::MemoryCpu::new(adversary, self.monitor())),
        }
    }
}
