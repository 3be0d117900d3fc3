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
use crate::io::source::{Cell, Intake, Rule, Source};
use crate::model::{Faults, limits};
use crate::{Error, Result};

const BATCH_BYTES: usize = 1 << 16;
/// NumPy itself reads no longer header, unless it is told to.
const MAX_HEADER_BYTES: u64 = 10_000;

pub(crate) struct Archive {
    header: Header,
    name: String,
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
        let header = Header::new(names.map_err(|cause| damaged(cause).at(path.display()))?);
        let mut archive = Self { header, name: path.display().to_string(), zip };
        archive.check_version().map_err(|error| error.at(path.display()))?;
        Ok(archive)
    }

    /// Its errors name the array, but not the file.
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

    fn check_version(&mut self) -> Result<()> {
        let Some(array) = self.header.find(VERSION) else { return Ok(()) };
        let version = self.with_array(array, |array| array.numbers())?;
        require!(version == [FORMAT_VERSION], "its format version is {version:?}; it needs a newer rcmdp");
        Ok(())
    }
}

impl Source for Archive {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn header(&self) -> &Header {
        &self.header
    }

    fn estimated_lines(&mut self, column: usize) -> Result<f64> {
        self.with_array(column, |array| Ok(array.count() as f64)).map_err(|error| error.at(&self.name))
    }

    fn fill(&mut self, intake: &mut Intake, faults: &mut Faults) -> Result<()> {
        let filled = intake.by_column(|intake, slot| {
            let column = intake.slots[slot].column;
            let mut noted = faults.apart();
            let read = self.with_array(column, |array| array.feed(intake, slot, &mut noted));
            faults.take_in(noted, format_args!("{}: array '{}'", self.name, self.header.names[column]));
            read
        });
        filled.map_err(|error| error.at(&self.name))
    }
}

impl<R: Read> Array<R> {
    fn count(&self) -> usize {
        self.shape.iter().product()
    }

    fn feed(self, intake: &mut Intake, slot: usize, faults: &mut Faults) -> Result<()> {
        let (count, own) = (self.count(), &mut intake.slots[slot]);
        let place = |line: usize| format!("element {line}");
        if own.rule == Rule::Coordinates {
            own.width = self.shape.iter().skip(1).product::<usize>().max(1);
            return self
                .numbers()?
                .into_iter()
                .try_for_each(|number| intake.take(slot, Cell::Number(number), faults, &place));
        }
        require!(
            self.shape.iter().all(|&size| size == 1 || size == count),
            "its shape is {:?}, but it must be one column{}",
            self.shape,
            own.advice_on_width()
        );
        own.reserve(count);
        let (element, mut text) = (self.element, String::new());
        self.for_each_batch(|batch| {
            let mut elements = batch.chunks_exact(element.bytes);
            elements.try_for_each(|bytes| intake.take(slot, element.cell(bytes, &mut text)?, faults, &place))
        })
    }

    /// Every element in row-major order.
    fn numbers(self) -> Result<Vec<f64>> {
        let (element, mut shape, is_transposed) = (self.element, self.shape.clone(), self.column_major);
        let mut numbers = Vec::with_capacity(self.count());
        self.for_each_batch(|batch| {
            batch
                .chunks_exact(element.bytes)
                .try_for_each(|bytes| element.number(bytes).map(|number| numbers.push(number)))
        })?;
        if is_transposed && shape.len() > 1 {
            shape.reverse();
            numbers = ndarray::ArrayView::from_shape(shape, &numbers)
                .map_err(damaged)?
                .t()
                .iter()
                .copied()
                .collect();
        }
        Ok(numbers)
    }

    /// In the order that they are stored.
    fn for_each_batch(mut self, mut visit: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let size = self.element.bytes;
        let (mut left, mut batch) = (self.count() * size, vec![0; BATCH_BYTES / size * size]);
        while left > 0 {
            batch.truncate(left);
            self.data.read_exact(&mut batch).map_err(damaged)?;
            visit(&batch)?;
            left -= batch.len();
        }
        // The checksum is compared only at the end of the data.
        self.data.read(&mut [0]).map(drop).map_err(damaged)
    }
}
