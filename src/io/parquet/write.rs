//! Writes columns of labels and numbers.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use parquet::basic::{Compression, LogicalType, Repetition, Type as Stored};
use parquet::data_type::{ByteArray, ByteArrayType, DoubleType, Int64Type};
use parquet::errors::Result as Written;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::types::Type;

use super::FORMAT_VERSION;
use crate::Result;
use crate::io::atomic::write_atomically;
use crate::io::cells::Cells;

const GROUP_LINES: usize = 1 << 17;

pub(in crate::io) fn write<At: Copy>(
    path: &Path,
    columns: &[(String, Cells<At>)],
    lines: impl Iterator<Item = At>,
) -> Result<()> {
    write_atomically(path, |file| write_groups(file, columns, lines).map_err(io::Error::other))
}

fn stored_as<At>(cells: &Cells<At>) -> Stored {
    match cells {
        Cells::Labels(labels, _) if labels.iter().any(|label| label.as_integer().is_none()) => {
            Stored::BYTE_ARRAY
        }
        Cells::Labels(..) | Cells::Wholes(_) => Stored::INT64,
        Cells::Numbers(_) => Stored::DOUBLE,
    }
}

fn write_groups<At: Copy>(
    file: impl Write + Send,
    columns: &[(String, Cells<At>)],
    lines: impl Iterator<Item = At>,
) -> Written<()> {
    let types: Vec<Stored> = columns.iter().map(|(_, cells)| stored_as(cells)).collect();
    let field = |((name, _), &stored): (&(String, _), &Stored)| {
        let text = (stored == Stored::BYTE_ARRAY).then_some(LogicalType::String);
        let repetition = if stored == Stored::DOUBLE { Repetition::OPTIONAL } else { Repetition::REQUIRED };
        Type::primitive_type_builder(name, stored)
            .with_repetition(repetition)
            .with_logical_type(text)
            .build()
            .map(Arc::new)
    };
    let fields = columns.iter().zip(&types).map(field).collect::<Written<_>>()?;
    let schema = Type::group_type_builder("schema").with_fields(fields).build()?;
    let version = KeyValue::new(FORMAT_VERSION.0.to_owned(), FORMAT_VERSION.1.to_owned());
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_key_value_metadata(Some(vec![version]));
    let mut writer = SerializedFileWriter::new(file, schema.into(), properties.build().into())?;
    let mut lines = lines.peekable();
    while lines.peek().is_some() {
        let (batch, mut group) = (Vec::from_iter(lines.by_ref().take(GROUP_LINES)), writer.next_row_group()?);
        for ((_, cells), &stored) in columns.iter().zip(&types) {
            let mut column = group.next_column()?.expect("the schema has each column");
            write_column(&mut column, cells, stored, &batch)?;
            column.close()?;
        }
        group.close()?;
    }
    writer.close().map(drop)
}

fn write_column<At: Copy>(
    column: &mut SerializedColumnWriter,
    cells: &Cells<At>,
    stored: Stored,
    batch: &[At],
) -> Written<usize> {
    let lines = batch.iter().copied();
    let wholes: Vec<i64> = match cells {
        Cells::Labels(labels, index) if stored == Stored::BYTE_ARRAY => {
            let texts: Vec<ByteArray> =
                lines.map(|at| labels.at(index(at)).to_string().into_bytes().into()).collect();
            return column.typed::<ByteArrayType>().write_batch(&texts, None, None);
        }
        Cells::Numbers(number) => {
            let mut numbers: Vec<f64> = lines.map(number).collect();
            let depths: Vec<i16> = numbers.iter().map(|number| i16::from(!number.is_nan())).collect();
            numbers.retain(|number| !number.is_nan());
            return column.typed::<DoubleType>().write_batch(&numbers, Some(&depths), None);
        }
        Cells::Labels(labels, index) => lines.filter_map(|at| labels.at(index(at)).as_integer()).collect(),
        Cells::Wholes(whole) => lines.map(|at| whole(at).into()).collect(),
    };
    column.typed::<Int64Type>().write_batch(&wholes, None, None)
}
