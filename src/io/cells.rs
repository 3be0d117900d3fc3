//! Columns on their way out, as CSV or as Parquet.

use std::path::Path;

use super::format::Format;
use super::parquet;
use super::text::write_sheet;
use crate::Result;
use crate::model::Labels;

/// A column, as a function of the line. A number that is NaN is a blank cell.
pub(crate) enum Cells<'a, At> {
    Labels(&'a Labels, Box<dyn Fn(At) -> usize + 'a>),
    Wholes(Box<dyn Fn(At) -> u32 + 'a>),
    Numbers(Box<dyn Fn(At) -> f64 + 'a>),
}

pub(super) fn write<At: Copy>(
    path: &Path,
    columns: &[(String, Cells<At>)],
    lines: impl Iterator<Item = At>,
) -> Result<()> {
    if Format::named_by(path) == Format::Parquet {
        return parquet::write(path, columns, lines);
    }
    write_sheet(path, &columns.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>(), |sheet| {
        for at in lines {
            for (_, cells) in columns {
                match cells {
                    Cells::Labels(labels, index) => sheet.text(labels.at(index(at)))?,
                    Cells::Wholes(whole) => sheet.text(whole(at))?,
                    Cells::Numbers(number) => sheet.number(number(at))?,
                }
            }
            sheet.end_line()?;
        }
        Ok(())
    })
}
