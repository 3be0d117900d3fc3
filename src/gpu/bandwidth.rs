//! The speed of a plain copy on the device, which is the ceiling for a sweep.

use std::sync::Arc;
use std::time::Instant;

use super::Device;
use super::stream::Stream;
use crate::Result;

/// Far more than any cache holds.
const COPY_BYTES: u64 = 1 << 29;
const COPIES: usize = 8;

impl Device {
    /// Bytes read plus bytes written, per second.
    pub fn copy_bandwidth(self: &Arc<Self>) -> Result<f64> {
        let words = (COPY_BYTES.min(self.adapter.max_binding_bytes / 2) / 4) as usize;
        let (from, to) = (self.zeros("a copy", words)?, self.zeros("a copy", words)?);
        let mut stream = Stream::new(self)?;
        // The first copy also pays for zeroing the buffers.
        stream.copy(&from, 0..words, &to, 0);
        stream.read::<u32>(&to, 0..1)?;
        stream.start_timing()?;
        let started = Instant::now();
        (0..COPIES).for_each(|_| stream.copy(&from, 0..words, &to, 0));
        stream.read::<u32>(&to, 0..1)?;
        let elapsed = stream.stop_timing()?.unwrap_or(started.elapsed());
        Ok((8 * words * COPIES) as f64 / elapsed.as_secs_f64())
    }
}
