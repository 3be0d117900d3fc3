//! Times submissions with timestamp queries, which leave out the host's share.

use std::time::Duration;

use wgpu::BufferUsages;

use super::{Buffer, Device, stream};
use crate::Result;

pub(super) struct Stopwatch {
    queries: wgpu::QuerySet,
    resolved: Buffer,
    readable: Buffer,
    pub total: Duration,
}

impl Stopwatch {
    /// `None` if the adapter has no timestamps.
    pub fn new(device: &Device) -> Result<Option<Self>> {
        if !device.raw.features().contains(wgpu::Features::TIMESTAMP_QUERY) {
            return Ok(None);
        }
        let descriptor = wgpu::QuerySetDescriptor { label: None, ty: wgpu::QueryType::Timestamp, count: 2 };
        Ok(Some(Self {
            queries: device.guarded("creating timestamps", || device.raw.create_query_set(&descriptor))?,
            resolved: device.allocate(
                "timestamps",
                16,
                BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC,
            )?,
            readable: device.allocate("timestamps", 16, BufferUsages::MAP_READ | BufferUsages::COPY_DST)?,
            total: Duration::ZERO,
        }))
    }

    pub fn mark_start(&self, encoder: &mut wgpu::CommandEncoder) {
        self.mark(encoder, Some(0), None);
    }

    pub fn mark_end(&self, encoder: &mut wgpu::CommandEncoder) {
        self.mark(encoder, None, Some(1));
        encoder.resolve_query_set(&self.queries, 0..2, &self.resolved, 0);
        encoder.copy_buffer_to_buffer(&self.resolved, 0, &self.readable, 0, 16);
    }

    /// An empty pass carries the timestamp, since not every adapter can write one between passes.
    fn mark(&self, encoder: &mut wgpu::CommandEncoder, start: Option<u32>, end: Option<u32>) {
        let writes = wgpu::ComputePassTimestampWrites {
            query_set: &self.queries,
            beginning_of_pass_write_index: start,
            end_of_pass_write_index: end,
        };
        encoder
            .begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes: Some(writes) });
    }

    /// Waits for the last submission and adds its time.
    pub fn add_last(&mut self, device: &Device) -> Result<()> {
        let ticks =
            stream::map(device, &self.readable, 4, |ticks: &[u64]| ticks[1].saturating_sub(ticks[0]))?;
        let nanoseconds = ticks as f64 * f64::from(device.queue.get_timestamp_period());
        self.total += Duration::from_nanos(nanoseconds as u64);
        Ok(())
    }
}
