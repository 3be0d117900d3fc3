//! The WGSL back end, and the only module that names wgpu.

mod adapter;
mod bandwidth;
mod device;
mod draws;
pub(crate) mod linear;
mod memory;
mod plan;
#[cfg(test)]
mod portability;
#[cfg(test)]
pub(crate) mod sabotage;
mod shader;
mod stopwatch;
mod stream;

pub use adapter::{Adapter, adapters};
pub(crate) use device::{Buffer, Device, Traffic};
pub(crate) use draws::GpuWalker;
pub(crate) use memory::MemoryGpu;
pub(crate) use plan::{Gpu, Options};

/// A device for unit tests. With no adapter it says so, or fails where `RCMDP_REQUIRE_GPU` is set.
#[cfg(test)]
pub(crate) fn test_device() -> Option<std::sync::Arc<Device>> {
    use std::io::Write;

    let device = Device::open(true).unwrap();
    if device.is_none() {
        assert!(
            std::env::var_os("RCMDP_REQUIRE_GPU").is_none(),
            "RCMDP_REQUIRE_GPU is set, but there is no adapter"
        );
        // The test harness would swallow `eprintln!`.
        writeln!(std::io::stderr(), "SKIPPED on the GPU, since there is no adapter").unwrap();
    }
    device.map(Into::into)
}
