//! Finds the GPUs on this machine, once for the process.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};

use serde::Serialize;
use wgpu::DeviceType;

use crate::{Error, Result};

/// Making and dropping instances on several threads can crash a driver, so these keep one alive.
static FOUND: OnceLock<Vec<(Adapter, wgpu::Adapter)>> = OnceLock::new();
/// The process that loaded the drivers, or 0. Their threads and handles do not survive a `fork`.
static LOADED_BY: AtomicU32 = AtomicU32::new(0);

/// A GPU, or a program that stands in for one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Adapter {
    /// What the driver calls it.
    pub name: String,
    /// The graphics interface: `vulkan`, `metal` or `dx12`.
    pub api: String,
    /// The driver and its version.
    pub driver: String,
    /// Whether it runs on the CPU. Such an adapter checks shaders, but `auto` never picks it.
    pub software: bool,
    /// Whether its buffers are in the host's memory, as those of an integrated GPU or a software adapter are.
    pub shares_memory: bool,
    /// The most bytes that a shader can read from one buffer. Larger models are cut into chunks.
    pub max_binding_bytes: u64,
}

/// Every adapter, the preferred one first. `WGPU_ADAPTER_NAME` keeps only those whose name contains it.
pub fn adapters() -> Vec<Adapter> {
    ranked().map(|(description, _)| description.clone()).collect()
}

pub(super) fn preferred(allow_software: bool) -> Result<Option<&'static (Adapter, wgpu::Adapter)>> {
    if !allow_software && !may_have_hardware() {
        return Ok(None);
    }
    let found = ranked().find(|(adapter, _)| allow_software || !adapter.software);
    if is_forked() && (found.is_some() || FOUND.get().is_none()) {
        return Err(Error::Device(
            "this process was forked from one that had loaded the GPU's driver, which does not survive a fork; \
             start workers with 'spawn' or 'forkserver', or use the cpu back end"
                .into(),
        ));
    }
    Ok(found)
}

/// On Linux every GPU has a device file. Without one there is no need to load drivers, which is slow and may print.
fn may_have_hardware() -> bool {
    const DEVICE_FILES: [&str; 7] = ["renderD", "nvidia", "nvgpu", "nvhost", "dxg", "mali", "kgsl"];
    let files = ["/dev", "/dev/dri"].into_iter().flat_map(std::fs::read_dir).flatten().flatten();
    let mut names = files.map(|file| file.file_name().to_string_lossy().into_owned());
    !cfg!(target_os = "linux") || names.any(|name| DEVICE_FILES.iter().any(|start| name.starts_with(start)))
}

fn is_forked() -> bool {
    let own = std::process::id();
    LOADED_BY.compare_exchange(0, own, Ordering::SeqCst, Ordering::SeqCst).is_err_and(|loader| loader != own)
}

fn ranked() -> impl Iterator<Item = &'static (Adapter, wgpu::Adapter)> {
    let found = if is_forked() { FOUND.get() } else { Some(FOUND.get_or_init(enumerate)) };
    let wanted = std::env::var("WGPU_ADAPTER_NAME").unwrap_or_default().to_lowercase();
    found.into_iter().flatten().filter(move |(adapter, _)| adapter.name.to_lowercase().contains(&wanted))
}

fn enumerate() -> Vec<(Adapter, wgpu::Adapter)> {
    let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
    // FXC, which DX12 would otherwise fall back on, refuses some of the shaders.
    descriptor.backend_options.dx12.shader_compiler = wgpu::Dx12Compiler::default_dynamic_dxc();
    let instance = wgpu::Instance::new(descriptor.with_env());
    let mut found = pollster::block_on(instance.enumerate_adapters(wgpu::Backends::PRIMARY));
    found.sort_by_key(|adapter| match adapter.get_info().device_type {
        DeviceType::DiscreteGpu => 0,
        DeviceType::IntegratedGpu => 1,
        DeviceType::Cpu => 3,
        _ => 2,
    });
    found.into_iter().map(|adapter| (describe(&adapter), adapter)).collect()
}

fn describe(adapter: &wgpu::Adapter) -> Adapter {
    let info = adapter.get_info();
    let limits = adapter.limits();
    Adapter {
        name: info.name,
        api: info.backend.to_string(),
        driver: format!("{} {}", info.driver, info.driver_info).trim().to_owned(),
        software: info.device_type == DeviceType::Cpu,
        shares_memory: matches!(info.device_type, DeviceType::Cpu | DeviceType::IntegratedGpu),
        max_binding_bytes: limits.max_storage_buffer_binding_size.min(limits.max_buffer_size),
    }
}
