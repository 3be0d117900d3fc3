//! Reads arrays of any usual type from an archive.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use ndarray_npy::npy::header::Header as ArrayHeader;
use zip::ZipArchive;

use super::FORMAT_VERSION;
use super::element::Element;
use crate::error::{invalid, require};
use crate::io::header::{Header, VERSION};
use crate::model::{Label, limits};
use crate::{Error, Result};

const BATCH_BYTES: usize = 1 << 16;
/// NumPy itself reads no longer header, unless it is told to.
const MAX_HEADER_BYTES: u64 = 10_000;

/// Methods take the position of an array in `header`, and their errors name that array but not the file.
pub(crate) struct Archive {
    pub header: Header,
    zip: ZipArchive<BufReader<File>>,
}

struct Array<R> {
    element: Element,
    shape: Vec<usize>,
    column_major: bool,
    data: R,
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    invalid!("it is damaged or not from NumPy ({cause})")
}

impl Archive {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).map_err(|cause| Error::io(path, cause))?;
        let mut zip =
            ZipArchive::new(BufReader::new(file)).map_err(|cause| damaged(cause).at(path.display()))?;
        let count = zip.len();
        let name = |index: usize| Ok(zip.by_index_raw(index)?.name()?.trim_end_matches(".npy").to_owned());
        let names: zip::result::ZipResult<_> = (0..count).map(name).collect();
        Ok(Self { header: Header { names: names.map_err(|cause| damaged(cause).at(path.display()))? }, zip })
    }

    fn with_array<T>(
        &mut self,
        index: usize,
        read: impl FnOnce(Array<&mut dyn Read>) -> Result<T>,
    ) -> Result<T> {
        let open = || {
            let mut data = self.zip.by_index(index).map_err(damaged)?;
            let stored = data.size();
            let header =
                ArrayHeader::from_reader(&mut data.by_ref().take(MAX_HEADER_BYTES)).map_err(damaged)?;
            let description = header.type_descriptor.as_string().cloned();
            let element = Element::parse(&description.unwrap_or_else(|| header.type_descriptor.to_string()))?;
            let count: f64 = header.shape.iter().map(|&length| length as f64).product();
            limits::fits_in_memory("it", 8.0 * count)?;
            let claimed = count * element.bytes as f64;
            require!(
                claimed <= stored as f64,
                "its header claims {claimed} bytes, over the limit of the {stored} stored"
            );
            read(Array {
                element,
                column_major: header.layout.is_fortran(),
                shape: header.shape,
                data: &mut data,
            })
        };
        open().map_err(|error| error.at(format_args!("array '{}'", self.header.names[index])))
    }

    pub fn check_version(&mut self) -> Result<()> {
        let Some(array) = self.header.find(VERSION) else { return Ok(()) };
        let version = self.numbers(array, Ok)?;
        require!(version == [FORMAT_VERSION], "its format version is {version:?}; it needs a newer rcmdp");
        Ok(())
    }

    pub fn shape(&mut self, index: usize) -> Result<Vec<usize>> {
        self.with_array(index, |array| Ok(array.shape))
    }

    /// Fails unless the array is one column of this length.
    pub fn check_column(&mut self, index: usize, length: usize) -> Result<()> {
        self.with_array(index, |Array { shape, .. }| {
            let fits = shape.iter().product::<usize>() == length
                && shape.iter().all(|&size| size == 1 || size == length);
            require!(
                fits,
                "its shape is {shape:?}, but it must be one column of {length}, as long as the others"
            );
            Ok(())
        })
    }

    /// Every element in row-major order, through a check.
    pub fn numbers<T: Clone>(
        &mut self,
        index: usize,
        mut convert: impl FnMut(f64) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.with_array(index, |array| array.collect(|element, bytes| convert(element.number(bytes)?)))
    }

    pub fn flags(&mut self, index: usize) -> Result<Vec<bool>> {
        self.numbers(index, |flag| {
            require!(flag == 0.0 || flag == 1.0, "{flag} is not true, false, 1 or 0");
            Ok(flag == 1.0)
        })
    }

    pub fn labels<T: Clone>(&mut self, index: usize, mut convert: impl FnMut(Label) -> T) -> Result<Vec<T>> {
        self.with_array(index, |array| array.collect(|element, bytes| element.label(bytes).map(&mut convert)))
    }
}

impl<R: Read> Array<R> {
    fn collect<T: Clone>(mut self, mut convert: impl FnMut(Element, &[u8]) -> Result<T>) -> Result<Vec<T>> {
        let (count, size) = (self.shape.iter().product::<usize>(), self.element.bytes);
        let (mut values, mut batch) = (Vec::with_capacity(count), vec![0; BATCH_BYTES / size * size]);
        while values.len() < count {
            batch.truncate((count - values.len()) * size);
            self.data.read_exact(&mut batch).map_err(damaged)?;
            for bytes in batch.chunks_exact(size) {
                let value = convert(self.element, bytes)
                    .map_err(|error| error.at(format_args!("element {}", values.len())))?;
                values.push(value);
            }
        }
        // The checksum is compared only at the end of the data.
        self.data.read(&mut [0]).map_err(damaged)?;
        if self.column_major && self.shape.len() > 1 {
            self.shape.reverse();
            let stored = ndarray::ArrayView::from_shape(self.shape, &values).map_err(damaged)?;
            values = stored.t().iter().cloned().collect();
        }
        Ok(values)
    }
}
