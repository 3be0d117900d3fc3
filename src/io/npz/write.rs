//! Writes an uncompressed archive that `numpy.load` opens.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use ndarray_npy::WritableElement;
use ndarray_npy::npy::header::{Header, Layout};
use py_literal::Value;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::Result;
use crate::io::atomic::write_atomically;
use crate::io::header::VERSION;
use crate::model::Labels;

pub(crate) struct ArchiveWriter<'a, 'b>(ZipWriter<&'a mut BufWriter<&'b File>>);

pub(crate) fn write_archive(
    path: &Path,
    arrays: impl FnOnce(&mut ArchiveWriter) -> io::Result<()>,
) -> Result<()> {
    write_atomically(path, |file| {
        let mut archive = ArchiveWriter(ZipWriter::new(file));
        arrays(&mut archive)?;
        archive.0.finish()?;
        Ok(())
    })
}

impl ArchiveWriter<'_, '_> {
    fn array<B: AsRef<[u8]>>(
        &mut self,
        name: &str,
        kind: Value,
        shape: &[usize],
        elements: impl Iterator<Item = B>,
    ) -> io::Result<()> {
        let options =
            SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true);
        self.0.start_file(format!("{name}.npy"), options)?;
        let mut data = BufWriter::with_capacity(1 << 16, &mut self.0);
        let header = Header { type_descriptor: kind, layout: Layout::Standard, shape: shape.to_vec() };
        header.write(&mut data).map_err(io::Error::other)?;
        elements.into_iter().try_for_each(|element| data.write_all(element.as_ref()))?;
        data.flush()
    }

    pub fn version(&mut self) -> io::Result<()> {
        self.numbers(VERSION[0], &[], [super::FORMAT_VERSION].into_iter())
    }

    pub fn flags(&mut self, name: &str, count: usize, flags: impl Iterator<Item = bool>) -> io::Result<()> {
        self.array(name, bool::type_descriptor(), &[count], flags.map(|flag| [u8::from(flag)]))
    }

    /// `values` are in row-major order.
    pub fn numbers(
        &mut self,
        name: &str,
        shape: &[usize],
        values: impl Iterator<Item = f64>,
    ) -> io::Result<()> {
        self.array(name, f64::type_descriptor(), shape, values.map(f64::to_ne_bytes))
    }

    /// A column of `count` labels, given by position: integers if they all are, and text otherwise.
    pub fn labels(
        &mut self,
        name: &str,
        labels: &Labels,
        count: usize,
        positions: impl Iterator<Item = usize>,
    ) -> io::Result<()> {
        let numbers: Option<Vec<i32>> =
            labels.iter().map(|label| label.as_integer()?.try_into().ok()).collect();
        if let Some(numbers) = numbers {
            return self.array(
                name,
                i32::type_descriptor(),
                &[count],
                positions.map(|at| numbers[at].to_ne_bytes()),
            );
        }
        let encode = |text: String| text.chars().flat_map(|letter| u32::from(letter).to_le_bytes()).collect();
        let mut texts: Vec<Vec<u8>> = labels.iter().map(|label| encode(label.to_string())).collect();
        let width = texts.iter().map(Vec::len).fold(4, usize::max);
        texts.iter_mut().for_each(|text| text.resize(width, 0));
        self.array(name, Value::String(format!("<U{}", width / 4)), &[count], positions.map(|at| &texts[at]))
    }
}
