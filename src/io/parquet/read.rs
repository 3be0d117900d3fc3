//! Reads columns of any usual type, and lists of numbers as coordinates.

use std::fs::File;
use std::path::Path;

use parquet::basic::{ConvertedType, LogicalType};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::schema::types::ColumnDescriptor;

use super::FORMAT_VERSION;
use crate::error::{invalid, require};
use crate::io::format::contained;
use crate::io::header::Header;
use crate::io::source::{Cell, Intake, Rule, Source};
use crate::model::{Faults, limits};
use crate::{Error, Result};

const BATCH_LINES: usize = 1 << 13;

pub(in crate::io) struct Parquet {
    name: String,
    header: Header,
    file: SerializedFileReader<File>,
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    invalid!("it is damaged, or not Parquet that rcmdp can read ({cause})")
}

impl Parquet {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).map_err(|cause| Error::io(path, cause))?;
        contained(|| Self::of(file, path.display().to_string())).map_err(|error| error.at(path.display()))
    }

    fn of(file: File, name: String) -> Result<Self> {
        let file = SerializedFileReader::new(file).map_err(damaged)?;
        let about = file.metadata().file_metadata();
        let version =
            about.key_value_metadata().into_iter().flatten().find(|pair| pair.key == FORMAT_VERSION.0);
        let version = version.and_then(|pair| pair.value.as_deref()).unwrap_or(FORMAT_VERSION.1);
        require!(version == FORMAT_VERSION.1, "its format version is {version}; it needs a newer rcmdp");
        let chunks = file.metadata().row_groups().iter().flat_map(|group| group.columns());
        limits::fits_in_memory(
            "unpacking it",
            chunks.map(|chunk| chunk.uncompressed_size()).max().unwrap_or(0) as f64,
        )?;
        let name_of = |column: &ColumnDescriptor| match column.path().parts() {
            [list, ..] if column.max_rep_level() > 0 => list.clone(),
            parts => parts.join("_"),
        };
        let names = about.schema_descr().columns().iter().map(|column| name_of(column)).collect();
        Ok(Self { name, header: Header::new(names), file })
    }

    fn feed(&self, intake: &mut Intake, slot: usize, faults: &mut Faults) -> Result<()> {
        let column = intake.slots[slot].column;
        let about = self.file.metadata().file_metadata().schema_descr().column(column);
        let mut feed = Feed { intake, slot, faults, about: &about, width: None, lines: 0 };
        for group in 0..self.file.num_row_groups() {
            let reader = self.file.get_row_group(group).and_then(|group| group.get_column_reader(column));
            match reader.map_err(damaged)? {
                ColumnReader::BoolColumnReader(reader) => {
                    feed.all(reader, &|&flag, _| Some(Cell::Integer(flag.into())))
                }
                ColumnReader::Int32ColumnReader(reader) => feed.all(reader, &|&number, text| {
                    let is_unsigned = about.converted_type() == ConvertedType::UINT_32;
                    Some(of_integer(
                        &about,
                        if is_unsigned { (number as u32).into() } else { number.into() },
                        text,
                    ))
                }),
                ColumnReader::Int64ColumnReader(reader) => feed.all(reader, &|&number, text| {
                    let is_unsigned = about.converted_type() == ConvertedType::UINT_64;
                    Some(of_integer(
                        &about,
                        if is_unsigned { (number as u64).into() } else { number.into() },
                        text,
                    ))
                }),
                ColumnReader::FloatColumnReader(reader) => {
                    feed.all(reader, &|&number, _| Some(Cell::Single(number)))
                }
                ColumnReader::DoubleColumnReader(reader) => {
                    feed.all(reader, &|&number, _| Some(Cell::Number(number)))
                }
                ColumnReader::ByteArrayColumnReader(reader) => {
                    feed.all(reader, &|bytes, text| of_bytes(&about, bytes.data(), text))
                }
                ColumnReader::FixedLenByteArrayColumnReader(reader) => {
                    feed.all(reader, &|bytes, text| of_bytes(&about, bytes.data(), text))
                }
                ColumnReader::Int96ColumnReader(reader) => feed.all(reader, &|_, _| None),
            }?;
        }
        Ok(())
    }
}

/// A decimal is stored as a whole number of its last digits.
fn of_integer<'a>(about: &ColumnDescriptor, number: i128, text: &'a mut String) -> Cell<'a> {
    match (about.converted_type(), i64::try_from(number)) {
        (ConvertedType::DECIMAL, _) => {
            Cell::Number(format!("{number}e{}", -about.type_scale()).parse().unwrap_or(f64::NAN))
        }
        (_, Ok(number)) => Cell::Integer(number),
        _ => {
            *text = number.to_string();
            Cell::Text(text)
        }
    }
}

fn of_bytes<'a>(about: &ColumnDescriptor, bytes: &'a [u8], text: &'a mut String) -> Option<Cell<'a>> {
    if about.logical_type_ref() == Some(&LogicalType::Float16) {
        Some(Cell::Single(half::f16::from_le_bytes(bytes.try_into().ok()?).into()))
    } else if about.converted_type() == ConvertedType::DECIMAL {
        let (&first, rest) = bytes.split_first().filter(|_| bytes.len() <= size_of::<i128>())?;
        Some(of_integer(
            about,
            rest.iter().fold((first as i8).into(), |high, &byte| high << 8 | i128::from(byte)),
            text,
        ))
    } else {
        std::str::from_utf8(bytes).ok().map(Cell::of_text)
    }
}

/// The cell that a stored value is, which may lie in the spare text; `None` if it is neither a number nor text.
type Convert<'c, T> = &'c dyn for<'a> Fn(&'a T, &'a mut String) -> Option<Cell<'a>>;

struct Feed<'a> {
    intake: &'a mut Intake,
    slot: usize,
    faults: &'a mut Faults,
    about: &'a ColumnDescriptor,
    /// Of the first list.
    width: Option<usize>,
    lines: usize,
}

impl Feed<'_> {
    fn all<T: DataType>(&mut self, mut reader: ColumnReaderImpl<T>, convert: Convert<T::T>) -> Result<()> {
        let (mut depths, mut repeats, mut values, mut text) =
            (Vec::new(), Vec::new(), Vec::new(), String::new());
        loop {
            let read = reader.read_records(BATCH_LINES, Some(&mut depths), Some(&mut repeats), &mut values);
            let (_, _, cells) = read.map_err(damaged)?;
            if cells == 0 {
                return Ok(());
            }
            self.check_widths(&repeats)?;
            let mut stored = values.iter();
            for cell in 0..cells {
                let is_there = depths.get(cell).is_none_or(|&depth| depth == self.about.max_def_level());
                let cell = if is_there {
                    stored.next().and_then(|value| convert(value, &mut text))
                } else {
                    Some(Cell::Blank)
                };
                self.take(cell)?;
            }
            depths.clear();
            repeats.clear();
            values.clear();
        }
    }

    fn take(&mut self, cell: Option<Cell>) -> Result<()> {
        let cell = cell.ok_or_else(|| invalid!("it holds neither numbers nor text"))?;
        self.intake.take(self.slot, cell, self.faults, &|line| format!("row {line}"))
    }

    /// A list begins where its level of repetition is 0.
    fn check_widths(&mut self, repeats: &[i16]) -> Result<()> {
        let slot = &mut self.intake.slots[self.slot];
        for list in repeats.chunk_by(|_, &next| next > 0) {
            slot.width = *self.width.get_or_insert(list.len());
            require!(
                slot.width == 1 || slot.rule == Rule::Coordinates,
                "it holds lists{}",
                slot.advice_on_width()
            );
            require!(
                list.len() == slot.width,
                "row {} has {} numbers, but row 0 has {}",
                self.lines,
                list.len(),
                slot.width
            );
            self.lines += 1;
        }
        Ok(())
    }
}

impl Source for Parquet {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn header(&self) -> &Header {
        &self.header
    }

    fn estimated_lines(&mut self, _: usize) -> Result<f64> {
        Ok(self.file.metadata().row_groups().iter().map(|group| group.num_rows() as f64).sum())
    }

    fn fill(&mut self, intake: &mut Intake, faults: &mut Faults) -> Result<()> {
        let filled = intake.by_column(|intake, slot| {
            let (column, mut noted) = (format!("column '{}'", intake.slots[slot].name), faults.apart());
            let read = contained(|| self.feed(intake, slot, &mut noted));
            faults.take_in(noted, format_args!("{}: {column}", self.name));
            read.map_err(|error| if intake.slots[slot].is_optional() { error } else { error.at(column) })
        });
        filled.map_err(|error| error.at(&self.name))
    }
}
