//! Queues dispatches and copies, submits them in bounded batches, and trusts no readback without a clean status.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytemuck::Pod;
use wgpu::BufferUsages;

use super::shader::Program;
use super::stopwatch::Stopwatch;
use super::{Buffer, Device};
use crate::Result;

/// The threads in a workgroup, unless a shader asks for another number.
pub(crate) const GROUP: usize = 64;
const MAX_GROUPS: usize = 65_535;
const PARAMS_BYTES: usize = 1 << 18;
const PARAMS_ALIGNMENT: usize = 256;
/// A submission with more simple operations could trip the watchdog of a slow adapter.
const SUBMISSION_WORK: f64 = 4e9;

/// `status` holds flags, a seal that zeros from a failed readback would lack, and a count of finished workgroups.
const LOOP_CUT: u32 = 1;
const SEAL: u32 = 0x600d_5ea1;
const STATUS_WORDS: usize = 3;
/// Enough for the reports of most searches, so that the buffer seldom has to grow.
const REPORT_WORDS: usize = 1 << 16;
/// A large table comes back in pieces of this size.
const STAGING_WORDS: usize = 1 << 24;

/// One launch of a program.
pub(crate) struct Dispatch<'a, P> {
    pub program: &'a Arc<Program>,
    /// Bound as the uniform `params`. Its size must be that of the shader's struct.
    pub params: P,
    /// By the name of the variable. Those that the program does not use are ignored.
    pub buffers: &'a [(&'a str, &'a Buffer)],
    /// A few more may run, so the shader must ignore places past the end.
    pub groups: usize,
    /// Copies of the whole launch.
    pub layers: usize,
    /// Roughly how many simple operations it takes.
    pub work: f64,
}

enum Command {
    Dispatch(Arc<Program>, wgpu::BindGroup, [u32; 3]),
    Copy { from: Buffer, words: Range<usize>, to: Buffer, at: usize },
    Clear(Buffer),
}

/// Work for one job, carried out in the order that it is given.
pub(crate) struct Stream {
    pub device: Arc<Device>,
    commands: Vec<Command>,
    work: f64,
    submitted: Option<wgpu::SubmissionIndex>,
    params: Vec<u8>,
    params_buffer: Buffer,
    status: Buffer,
    flags: u32,
    /// The workgroups that were asked for, wrapping as the count on the device does.
    launched: u32,
    report: Option<Buffer>,
    stopwatch: Option<Stopwatch>,
}

impl Stream {
    pub fn new(device: &Arc<Device>) -> Result<Self> {
        Ok(Self {
            device: device.clone(),
            commands: Vec::new(),
            work: 0.0,
            submitted: None,
            params: Vec::new(),
            params_buffer: device.uniform("parameters", PARAMS_BYTES / 4)?,
            status: device.upload("status", &[0, SEAL, 0])?,
            flags: 0,
            launched: 0,
            report: None,
            stopwatch: None,
        })
    }

    pub fn dispatch<P: Pod>(
        &mut self,
        Dispatch { program, params, buffers, groups, layers, work }: Dispatch<P>,
    ) -> Result<()> {
        if groups == 0 || layers == 0 {
            return Ok(());
        }
        if self.params.len() + size_of::<P>() > PARAMS_BYTES || self.work + work > SUBMISSION_WORK {
            // One submission runs while the next is prepared. With more, progress and Ctrl-C would lag the device.
            let earlier = self.submitted.take();
            self.submit()?;
            earlier.map(|earlier| self.device.wait_for(Some(earlier))).transpose()?;
        }
        let offset = self.params.len() as u64;
        self.params.extend(bytemuck::bytes_of(&params));
        self.params.resize(self.params.len().next_multiple_of(PARAMS_ALIGNMENT), 0);
        let mut entries = Vec::with_capacity(program.bindings.len());
        for binding in &program.bindings {
            let resource = match binding.name.as_str() {
                "params" if binding.bytes == size_of::<P>() => {
                    let size = wgpu::BufferSize::new(binding.bytes as u64);
                    Some(wgpu::BindingResource::Buffer(wgpu::BufferBinding {
                        buffer: &self.params_buffer,
                        offset,
                        size,
                    }))
                }
                "status" => Some(self.status.as_entire_binding()),
                name => buffers
                    .iter()
                    .find(|(given, _)| *given == name)
                    .map(|(_, buffer)| buffer.as_entire_binding()),
            };
            let missing =
                || format!("the shader '{}' was given nothing that fits '{}'", program.entry, binding.name);
            let resource = resource.ok_or_else(|| self.device.fault(missing()))?;
            entries.push(wgpu::BindGroupEntry { binding: binding.index, resource });
        }
        let descriptor = wgpu::BindGroupDescriptor {
            label: Some(program.entry),
            layout: &program.layout,
            entries: &entries,
        };
        let bound =
            self.device.guarded("binding buffers", || self.device.raw.create_bind_group(&descriptor))?;
        let rows = groups.div_ceil(MAX_GROUPS);
        let shape = [groups.div_ceil(rows), rows, layers];
        self.launched = self.launched.wrapping_add(shape.iter().product::<usize>() as u32);
        self.work += work;
        self.device.count(|traffic| traffic.dispatches += 1);
        #[cfg(test)]
        if self.device.dropped_dispatch == Some(self.device.traffic().dispatches) {
            return Ok(());
        }
        self.commands.push(Command::Dispatch(program.clone(), bound, shape.map(|count| count as u32)));
        Ok(())
    }

    pub fn copy(&mut self, from: &Buffer, words: Range<usize>, to: &Buffer, at: usize) {
        self.commands.push(Command::Copy { from: from.clone(), words, to: to.clone(), at });
    }

    pub fn clear(&mut self, buffer: &Buffer) {
        self.commands.push(Command::Clear(buffer.clone()));
    }

    /// Overwrites part of a buffer from the word `at`, after everything queued so far.
    pub fn write<T: Pod>(&mut self, buffer: &Buffer, at: usize, data: &[T]) -> Result<()> {
        self.submit()?;
        let write = || self.device.queue.write_buffer(buffer, 4 * at as u64, bytemuck::cast_slice(data));
        self.device.guarded("uploading", write)
    }

    /// Runs everything queued so far, and reads some words back.
    pub fn read<T: Pod>(&mut self, buffer: &Buffer, words: Range<usize>) -> Result<Vec<T>> {
        self.read_with(buffer, words, <[T]>::to_vec)
    }

    /// Reads the first words of several small buffers at once, through one that is kept for the purpose.
    pub fn read_report(&mut self, parts: &[(&Buffer, usize)]) -> Result<Vec<f32>> {
        let words = STATUS_WORDS + parts.iter().map(|(_, words)| words).sum::<usize>();
        let report = match self.report.take().filter(|report| report.size() >= 4 * words as u64) {
            Some(report) => report,
            None => self.readable(words.next_power_of_two().max(REPORT_WORDS))?,
        };
        let mut at = STATUS_WORDS;
        for &(buffer, words) in parts.iter().filter(|(_, words)| *words > 0) {
            self.copy(buffer, 0..words, &report, at);
            at += words;
        }
        let read = self.deliver(&report, words, <[f32]>::to_vec);
        self.report = Some(report);
        read
    }

    /// [`Self::read`] with no copy in between.
    pub fn read_with<T: Pod, R>(
        &mut self,
        buffer: &Buffer,
        words: Range<usize>,
        take: impl FnOnce(&[T]) -> R,
    ) -> Result<R> {
        let staging = self.readable(STATUS_WORDS + words.len())?;
        self.copy(buffer, words.clone(), &staging, STATUS_WORDS);
        self.deliver(&staging, STATUS_WORDS + words.len(), take)
    }

    /// Hands over the first words of each of many buffers in turn. Those that fit together share a readback.
    pub fn read_each<T: Pod>(
        &mut self,
        mut pieces: &[(&Buffer, usize)],
        mut take: impl FnMut(&[T]),
    ) -> Result<()> {
        let lengths = || pieces.iter().map(|(_, words)| *words);
        let room = lengths().sum::<usize>().min(STAGING_WORDS).max(lengths().max().unwrap_or(0));
        let staging = self.readable(STATUS_WORDS + room)?;
        while !pieces.is_empty() {
            let mut ends = vec![0];
            while let Some(&(buffer, words)) =
                pieces.first().filter(|piece| ends[ends.len() - 1] + piece.1 <= room)
            {
                let at = ends[ends.len() - 1];
                self.copy(buffer, 0..words, &staging, STATUS_WORDS + at);
                ends.push(at + words);
                pieces = &pieces[1..];
            }
            self.deliver(&staging, STATUS_WORDS + ends[ends.len() - 1], |words: &[u32]| {
                ends.windows(2).for_each(|piece| take(bytemuck::cast_slice(&words[piece[0]..piece[1]])));
            })?;
        }
        Ok(())
    }

    fn readable(&self, words: usize) -> Result<Buffer> {
        self.device.allocate("a readback", 4 * words, BufferUsages::MAP_READ | BufferUsages::COPY_DST)
    }

    /// Puts the status at the head of `staging`, and hands over the words after it if that is clean.
    fn deliver<T: Pod, R>(
        &mut self,
        staging: &Buffer,
        words: usize,
        take: impl FnOnce(&[T]) -> R,
    ) -> Result<R> {
        self.copy(&self.status.clone(), 0..STATUS_WORDS, staging, 0);
        self.submit()?;
        let device = self.device.clone();
        map(&device, staging, words, |words: &[u32]| {
            let (status, data) = words.split_at(STATUS_WORDS);
            if status[1] != SEAL {
                return Err(device.fault("a readback returned nothing that was written"));
            }
            if status[0] & LOOP_CUT != 0 {
                return Err(device
                    .fault("the driver cut a shader's loop short; use a newer driver or the cpu back end"));
            }
            if status[2] != self.launched {
                let missing = self.launched.wrapping_sub(status[2]);
                return Err(
                    device.fault(format_args!("the driver left {missing} workgroups undone without a word"))
                );
            }
            self.flags = status[0];
            Ok(take(bytemuck::cast_slice(data)))
        })?
    }

    /// Whether a shader had raised this flag by the last readback. It is then lowered.
    pub fn take_flag(&mut self, flag: u32) -> Result<bool> {
        let raised = self.flags & flag != 0;
        if raised {
            self.flags &= !flag;
            self.write(&self.status.clone(), 0, &[self.flags])?;
        }
        Ok(raised)
    }

    /// Starts timing dispatches on the device, if it has timestamp queries.
    pub fn start_timing(&mut self) -> Result<()> {
        self.submit()?;
        self.stopwatch = Stopwatch::new(&self.device)?;
        Ok(())
    }

    /// The device's time in dispatches since [`Self::start_timing`].
    pub fn stop_timing(&mut self) -> Result<Option<Duration>> {
        self.submit()?;
        Ok(self.stopwatch.take().map(|stopwatch| stopwatch.total))
    }

    fn submit(&mut self) -> Result<()> {
        if self.commands.is_empty() {
            return Ok(());
        }
        let (device, commands) = (&self.device, std::mem::take(&mut self.commands));
        let submitted = device.guarded("running shaders", || {
            device.queue.write_buffer(&self.params_buffer, 0, &self.params);
            let mut encoder = device.raw.create_command_encoder(&Default::default());
            self.stopwatch.iter().for_each(|stopwatch| stopwatch.mark_start(&mut encoder));
            for run in
                commands.chunk_by(|a, b| matches!((a, b), (Command::Dispatch(..), Command::Dispatch(..))))
            {
                encode(&mut encoder, run);
            }
            self.stopwatch.iter().for_each(|stopwatch| stopwatch.mark_end(&mut encoder));
            device.queue.submit([encoder.finish()])
        })?;
        device.count(|traffic| traffic.submissions += 1);
        self.submitted = submitted;
        self.params.clear();
        self.work = 0.0;
        self.stopwatch.iter_mut().try_for_each(|stopwatch| stopwatch.add_last(device))
    }
}

/// Encodes one transfer, or a run of dispatches as one pass.
fn encode(encoder: &mut wgpu::CommandEncoder, run: &[Command]) {
    let bytes = |words: usize| 4 * words as u64;
    match &run[0] {
        Command::Copy { from, words, to, at } => {
            encoder.copy_buffer_to_buffer(from, bytes(words.start), to, bytes(*at), bytes(words.len()));
        }
        Command::Clear(buffer) => encoder.clear_buffer(buffer, 0, None),
        Command::Dispatch(..) => {
            let mut pass = encoder.begin_compute_pass(&Default::default());
            for command in run {
                if let Command::Dispatch(program, bound, [x, y, z]) = command {
                    pass.set_pipeline(&program.pipeline);
                    pass.set_bind_group(0, bound, &[]);
                    pass.dispatch_workgroups(*x, *y, *z);
                }
            }
        }
    }
}

/// Reads the first words of a mappable buffer, once the device has written them.
pub(super) fn map<T: Pod, R>(
    device: &Device,
    buffer: &Buffer,
    words: usize,
    take: impl FnOnce(&[T]) -> R,
) -> Result<R> {
    device.count(|traffic| traffic.readbacks += 1);
    let (sender, receiver) = std::sync::mpsc::channel();
    device.guarded("reading back", || {
        buffer.map_async(wgpu::MapMode::Read, .., move |result| _ = sender.send(result))
    })?;
    device.wait()?;
    let failed = |cause: &dyn std::fmt::Display| device.fault(format_args!("reading back failed: {cause}"));
    receiver.recv().map_err(|cause| failed(&cause))?.map_err(|cause| failed(&cause))?;
    let bytes = buffer.get_mapped_range(..).map_err(|cause| failed(&cause))?;
    let data = take(bytemuck::try_cast_slice(&bytes[..4 * words]).map_err(|cause| failed(&cause))?);
    drop(bytes);
    device.guarded("reading back", || buffer.unmap())?;
    Ok(data)
}
