//! The WGSL back end, and the only module that names wgpu.

mod adapter;
mod device;
mod shader;
mod stopwatch;
mod stream;

pub use adapter::{Adapter, adapters};
pub(crate) use device::{Buffer, Device};

pub(crate) struct Options {
    pub grid: bool,
    pub chunk_bytes: Option<usize>,
}

pub(crate) struct Gpu;

impl Gpu {
    #[allow(clippy::new_ret_no_self)]
    pub fn new(
        _: &crate::Problem,
        _: &crate::progress::Monitor,
        device: &std::sync::Arc<Device>,
        _: Options,
    ) -> crate::Result<crate::reference::Reference> {
        Err(device.fault("planning has no shaders yet"))
    }
}
