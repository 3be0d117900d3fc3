//! NumPy archives, streamed so that a large array is never held twice.

mod element;
mod read;
mod write;

pub(crate) use read::Archive;
pub(crate) use write::write_archive;

/// An archive without a version, such as one from `numpy.savez`, is read as this one.
const FORMAT_VERSION: f64 = 1.0;
