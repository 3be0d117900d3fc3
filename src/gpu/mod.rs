//! The WGSL back end, and the only module that names wgpu.

mod adapter;
mod device;
mod plan;
mod shader;
mod stopwatch;
mod stream;

pub use adapter::{Adapter, adapters};
pub(crate) use device::{Buffer, Device};
pub(crate) use plan::{Gpu, Options};
