//! An open GPU, on which every fault becomes an error.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use bytemuck::Pod;
use rustc_hash::FxHashMap;
use serde::Serialize;
use wgpu::BufferUsages;

use super::adapter::{self, Adapter};
use super::shader::{Program, Shader};
use crate::model::limits;
use crate::{Error, Result};

pub(crate) type Buffer = wgpu::Buffer;

/// Opening a device and compiling its shaders take far longer than a small solve, so one is kept for the process.
static SHARED: Mutex<Option<Arc<Device>>> = Mutex::new(None);

pub(crate) struct Device {
    pub adapter: Adapter,
    pub(super) raw: wgpu::Device,
    pub(super) queue: wgpu::Queue,
    /// Why the device is of no more use. After a loss, later submissions raise nothing by themselves.
    lost: Arc<OnceLock<String>>,
    programs: Mutex<FxHashMap<Shader, Arc<Program>>>,
    traffic: Mutex<Traffic>,
    /// The number of a dispatch that is left out, as a faulty driver might.
    #[cfg(test)]
    pub(super) dropped_dispatch: Option<u64>,
}

/// What has been asked of a device.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(crate) struct Traffic {
    pub buffers: u64,
    pub dispatches: u64,
    pub submissions: u64,
    /// Each makes the host wait.
    pub readbacks: u64,
}

impl Traffic {
    pub fn since(self, earlier: Self) -> Self {
        Self {
            buffers: self.buffers - earlier.buffers,
            dispatches: self.dispatches - earlier.dispatches,
            submissions: self.submissions - earlier.submissions,
            readbacks: self.readbacks - earlier.readbacks,
        }
    }
}

impl Device {
    /// The preferred adapter, even a software one.
    pub fn any() -> Result<Arc<Self>> {
        Self::shared(true)?.ok_or_else(|| {
            Error::Device("no GPU adapter was found; install a Vulkan driver, or use the cpu back end".into())
        })
    }

    /// The preferred adapter, if it is hardware.
    pub fn hardware() -> Result<Option<Arc<Self>>> {
        Self::shared(false)
    }

    fn shared(allow_software: bool) -> Result<Option<Arc<Self>>> {
        // This comes before the lock, which a fork may have left held.
        if adapter::preferred(allow_software)?.is_none() {
            return Ok(None);
        }
        let mut shared = SHARED.lock().unwrap_or_else(PoisonError::into_inner);
        if shared.as_ref().is_none_or(|device| device.lost.get().is_some()) {
            *shared = Self::open(allow_software)?.map(Arc::new);
        }
        Ok(shared.clone().filter(|device| allow_software || !device.adapter.software))
    }

    pub(super) fn open(allow_software: bool) -> Result<Option<Self>> {
        let Some((adapter, found)) = adapter::preferred(allow_software)? else { return Ok(None) };
        // Only the sizes of buffers go past the defaults, so that what runs on one device runs on all.
        let limits = wgpu::Limits {
            max_storage_buffer_binding_size: adapter.max_binding_bytes,
            max_buffer_size: found.limits().max_buffer_size,
            ..wgpu::Limits::default()
        };
        let request = wgpu::DeviceDescriptor {
            required_features: found.features() & wgpu::Features::TIMESTAMP_QUERY,
            required_limits: limits.or_worse_values_from(&found.limits()),
            ..Default::default()
        };
        let (raw, queue) = pollster::block_on(found.request_device(&request))
            .map_err(|cause| Error::Device(format!("{} could not be opened: {cause}", adapter.name)))?;
        let lost = Arc::new(OnceLock::new());
        let (on_loss, on_error) = (lost.clone(), lost.clone());
        raw.set_device_lost_callback(move |reason, detail| _ = on_loss.set(format!("{reason:?} {detail}")));
        raw.on_uncaptured_error(Arc::new(move |cause| _ = on_error.set(cause.to_string())));
        Ok(Some(Self {
            adapter: adapter.clone(),
            raw,
            queue,
            lost,
            programs: Mutex::default(),
            traffic: Mutex::default(),
            #[cfg(test)]
            dropped_dispatch: None,
        }))
    }

    /// Since the device was opened, by all jobs.
    pub fn traffic(&self) -> Traffic {
        self.count(|_| ())
    }

    pub(super) fn count(&self, add: impl FnOnce(&mut Traffic)) -> Traffic {
        let mut traffic = self.traffic.lock().unwrap_or_else(PoisonError::into_inner);
        add(&mut traffic);
        *traffic
    }

    /// An adapter that shares the host's memory does not report running out, so its buffers count as the host's.
    pub fn check_room(&self, what: &str, buffer_bytes: f64, host_bytes: f64) -> Result<()> {
        limits::fits_in_memory(what, host_bytes + if self.adapter.shares_memory { buffer_bytes } else { 0.0 })
    }

    pub(super) fn fault(&self, cause: impl std::fmt::Display) -> Error {
        Error::Device(format!("{}: {}", self.adapter.name, cause.to_string().trim()))
    }

    /// Runs calls to wgpu, which would panic on an error outside a scope.
    pub(super) fn guarded<T>(&self, doing: &str, calls: impl FnOnce() -> T) -> Result<T> {
        use wgpu::ErrorFilter::{Internal, OutOfMemory, Validation};
        let scopes = [OutOfMemory, Validation, Internal].map(|filter| self.raw.push_error_scope(filter));
        let outcome = calls();
        let errors: Vec<_> =
            scopes.into_iter().rev().filter_map(|scope| pollster::block_on(scope.pop())).collect();
        if !errors.is_empty() {
            // A loss is reported only by a poll, and would be the real cause.
            _ = self.raw.poll(wgpu::PollType::wait_indefinitely());
        }
        match (self.lost.get(), errors.last()) {
            (Some(cause), _) => Err(self.fault(format_args!("the device was lost ({})", cause.trim()))),
            (_, Some(cause)) => Err(self.fault(format_args!("{doing} failed: {cause}"))),
            _ => Ok(outcome),
        }
    }

    /// Waits for everything that was submitted.
    pub(super) fn wait(&self) -> Result<()> {
        self.wait_for(None)
    }

    pub(super) fn wait_for(&self, submission_index: Option<wgpu::SubmissionIndex>) -> Result<()> {
        let outcome = self
            .guarded("waiting", || self.raw.poll(wgpu::PollType::Wait { submission_index, timeout: None }))?;
        outcome.map(drop).map_err(|cause| self.fault(cause))
    }

    pub(super) fn allocate(&self, what: &str, bytes: usize, usage: BufferUsages) -> Result<Buffer> {
        // An empty buffer cannot be bound.
        let size = bytes.max(64).next_multiple_of(16) as u64;
        let limit = self.adapter.max_binding_bytes;
        // A buffer for reading back is never bound, and holds a status besides its data.
        if size > limit && !usage.contains(BufferUsages::MAP_READ) {
            return Err(self.fault(format_args!(
                "{what} would need {size} bytes in one buffer, over its limit of {limit}"
            )));
        }
        self.count(|traffic| traffic.buffers += 1);
        let descriptor = wgpu::BufferDescriptor { label: Some(what), size, usage, mapped_at_creation: false };
        self.guarded(&format!("allocating {what}"), || self.raw.create_buffer(&descriptor))
    }

    /// A storage buffer of this many zeroed 32-bit words.
    pub fn zeros(&self, what: &str, words: usize) -> Result<Buffer> {
        self.allocate(
            what,
            words.saturating_mul(4),
            BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST,
        )
    }

    /// A uniform buffer of this many zeroed words, which takes none of a shader's 8 storage buffers.
    pub fn uniform(&self, what: &str, words: usize) -> Result<Buffer> {
        self.allocate(what, 4 * words, BufferUsages::UNIFORM | BufferUsages::COPY_DST)
    }

    /// A storage buffer that holds `data`.
    pub fn upload<T: Pod>(&self, what: &str, data: &[T]) -> Result<Buffer> {
        let buffer = self.zeros(what, size_of_val(data) / 4)?;
        self.guarded(&format!("uploading {what}"), || {
            self.queue.write_buffer(&buffer, 0, bytemuck::cast_slice(data))
        })?;
        if size_of_val(data) > 1 << 20 {
            // The copy on the host is held until the upload is submitted.
            self.guarded("uploading", || self.queue.submit([]))?;
            self.wait()?;
        }
        Ok(buffer)
    }

    /// A shader is compiled on first use.
    pub fn program(&self, shader: &Shader) -> Result<Arc<Program>> {
        let programs = || self.programs.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(program) = programs().get(shader) {
            return Ok(program.clone());
        }
        let program = Arc::new(Program::compile(self, shader)?);
        programs().insert(shader.clone(), program.clone());
        Ok(program)
    }
}
