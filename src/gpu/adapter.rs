//! Finds the GPUs on this machine.

use serde::Serialize;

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
    /// The most bytes that a shader can read from one buffer. Larger models are cut into chunks.
    pub max_binding_bytes: u64,
}

/// Every adapter, the preferred one first. `WGPU_ADAPTER_NAME` keeps only those whose name contains it.
pub fn adapters() -> Vec<Adapter> {
    ranked().into_iter().map(|(description, _)| description).collect()
}

pub(super) fn ranked() -> Vec<(Adapter, wgpu::Adapter)> {
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
    let mut found = pollster::block_on(instance.enumerate_adapters(wgpu::Backends::PRIMARY));
    let wanted = std::env::var("WGPU_ADAPTER_NAME").unwrap_or_default().to_lowercase();
    found.retain(|adapter| adapter.get_info().name.to_lowercase().contains(&wanted));
    found.sort_by_key(|adapter| match adapter.get_info().device_type {
        wgpu::DeviceType::DiscreteGpu => 0,
        wgpu::DeviceType::IntegratedGpu => 1,
        wgpu::DeviceType::Cpu => 3,
        _ => 2,
    });
    found.into_iter().map(|adapter| (describe(&adapter), adapter)).collect()
}

fn describe(adapter: &wgpu::Adapter) -> Adapter {
    let (info, limits) = (adapter.get_info(), adapter.limits());
    Adapter {
        name: info.name,
        api: info.backend.to_string(),
        driver: format!("{} {}", info.driver, info.driver_info).trim().to_owned(),
        software: info.device_type == wgpu::DeviceType::Cpu,
        max_binding_bytes: limits.max_storage_buffer_binding_size.min(limits.max_buffer_size),
    }
}
