//! NumPy archives, streamed so that a large array is never held twice.

mod element;
mod read;
mod write;

pub(crate) use read::Archive;
pub(crate) use write::write_archive;
