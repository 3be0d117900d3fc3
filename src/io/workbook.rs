//! Sheets of workbooks. Each is turned into CSV, so that it is read by the same rules.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use calamine::{Data, Reader, Sheets};

use super::format::{contained, extension, is_our_csv};
use crate::error::{invalid, require};
use crate::model::limits;
use crate::{Error, Result};

const EXTENSIONS: [&str; 5] = ["xlsx", "xlsm", "xlsb", "xls", "ods"];
/// Excel's own.
const MOST_ROWS: u32 = 1 << 20;
const MOST_COLUMNS: u32 = 1 << 14;

type Workbook = Sheets<BufReader<File>>;

pub(super) fn has_its_name(file: &Path) -> bool {
    EXTENSIONS.contains(&extension(file).as_str())
}

/// The file and the sheet of `BOOK.xlsx#SHEET`. Any other path is just a file.
pub(crate) fn file_and_sheet(path: &Path) -> (PathBuf, Option<&str>) {
    let text = path.to_str().filter(|_| !path.exists()).unwrap_or_default();
    let mut splits = text.match_indices('#').map(|(at, _)| (Path::new(&text[..at]), &text[at + 1..]));
    let found = splits.find(|(file, _)| has_its_name(file));
    found.map_or((path.to_owned(), None), |(file, sheet)| (file.to_owned(), Some(sheet)))
}

pub(super) fn is_one(path: &Path) -> bool {
    let (file, _) = file_and_sheet(path);
    has_its_name(&file) && !is_our_csv(&file)
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    invalid!("it is damaged, locked or no workbook ({cause})")
}

/// What `open` makes of the sheet that the path names, or else of the only one that it accepts.
pub(super) fn only_sheet<T>(path: &Path, open: impl Fn(Vec<u8>) -> Result<T>) -> Result<T> {
    let (file, wanted) = file_and_sheet(path);
    let in_file = |error: Error| error.at(file.display());
    check_unpacked_size(&file).map_err(in_file)?;
    let mut book = contained(|| calamine::open_workbook_auto(&file).map_err(damaged)).map_err(in_file)?;
    let names = book.sheet_names();
    let (mut accepted, mut refusal) = (Vec::new(), None);
    for name in
        names.iter().filter(|name| wanted.is_none_or(|wanted| wanted.to_lowercase() == name.to_lowercase()))
    {
        let text = contained(|| as_csv(&mut book, name))
            .map_err(|error| in_file(error.at(format_args!("sheet '{name}'"))))?;
        match open(text) {
            Ok(table) => accepted.push((name.as_str(), table)),
            Err(error) => refusal = refusal.or(Some(error)),
        }
    }
    let fitting: Vec<&str> = accepted.iter().map(|(name, _)| *name).collect();
    require!(
        fitting.len() < 2,
        "{0}: several sheets could hold this table ({1}); name one, as in {0}#{2}",
        file.display(),
        fitting.join(", "),
        fitting[0]
    );
    let sheets = format!("its sheets are: {}", names.join(", "));
    accepted.pop().map(|(_, table)| table).ok_or_else(|| match refusal {
        Some(error) if names.len() == 1 || wanted.is_some() => error,
        Some(error) => invalid!("{error}; no other sheet has the columns either, and {sheets}"),
        None => in_file(invalid!("there is no sheet '{}'; {sheets}", wanted.unwrap_or_default())),
    })
}

/// Shared text is held whole, and so is a sheet of any format but .xlsx.
fn check_unpacked_size(file: &Path) -> Result<()> {
    let opened = File::open(file).map_err(|cause| Error::io(file, cause))?;
    let size = zip::ZipArchive::new(BufReader::new(opened)).ok().and_then(|zip| zip.decompressed_size());
    limits::fits_in_memory("unpacking it", size.unwrap_or(0) as f64)
}

fn as_csv(book: &mut Workbook, name: &str) -> Result<Vec<u8>> {
    let mut text = Text::default();
    if let Sheets::Xlsx(book) = book {
        let merged = book.merge_cells_by_sheet_name(name).unwrap_or_default();
        text.last_rows =
            merged.into_iter().map(|region| (region.start, region.end.0.min(MOST_ROWS - 1))).collect();
        // Cell by cell, since one stray cell far away would make a table of the whole range huge.
        let mut cells = match book.worksheet_cells_reader(name) {
            Err(calamine::XlsxError::NotAWorksheet(_)) => return Ok(Vec::new()),
            cells => cells.map_err(damaged)?,
        };
        while let Some(cell) = cells.next_cell().map_err(damaged)? {
            text.add(cell.get_position(), &cell.get_value().clone().into())?;
        }
    } else {
        let range = book.worksheet_range(name).map_err(damaged)?;
        let (top, left) = range.start().unwrap_or_default();
        range
            .used_cells()
            .try_for_each(|(row, column, cell)| text.add((top + row as u32, left + column as u32), cell))?;
    }
    text.repeat_merged((MOST_ROWS, 0))?;
    text.bytes.push(b'\n');
    Ok(text.bytes)
}

/// CSV with a line for each row of the sheet, so that messages name the row.
#[derive(Default)]
struct Text {
    bytes: Vec<u8>,
    last: Option<Place>,
    /// For each cell that is merged with those below it, the last of their rows. pandas merges the labels of an index.
    last_rows: BTreeMap<Place, u32>,
    /// The places where such a cell is to be repeated, with its content and that last row.
    repeats: BTreeMap<Place, (String, u32)>,
}

/// A row and a column.
type Place = (u32, u32);

impl Text {
    fn add(&mut self, place: Place, cell: &Data) -> Result<()> {
        let content = match cell {
            Data::Empty => return Ok(()),
            // A spreadsheet makes a date of 1/3, and its serial number must not pass for a payoff.
            Data::DateTime(date) if !date.is_duration() => {
                let (year, month, day, ..) = date.to_ymd_hms_milli();
                format!("{year}-{month:02}-{day:02}")
            }
            other => other.to_string().replace(['\n', '\r'], " ").replace('"', "\"\""),
        };
        self.repeat_merged(place)?;
        self.repeats.remove(&place);
        self.put(place, content, self.last_rows.get(&place).copied().unwrap_or(0))
    }

    /// Up to a place.
    fn repeat_merged(&mut self, end: Place) -> Result<()> {
        while let Some(repeat) = self.repeats.first_entry().filter(|repeat| *repeat.key() < end) {
            let (place, (content, last_row)) = repeat.remove_entry();
            self.put(place, content, last_row)?;
        }
        Ok(())
    }

    fn put(&mut self, (row, column): Place, content: String, merged_to: u32) -> Result<()> {
        require!(
            row < MOST_ROWS && column < MOST_COLUMNS && self.last < Some((row, column)),
            "it is damaged: a cell of row {} is out of place",
            u64::from(row) + 1
        );
        let (last_row, last_column) = self.last.replace((row, column)).unwrap_or_default();
        let (line_ends, commas) =
            (row - last_row, if row == last_row { column - last_column } else { column });
        let needed = self.bytes.len() + (line_ends + commas) as usize + content.len() + 2;
        if needed > self.bytes.capacity() {
            limits::fits_in_memory("it", 2.0 * needed as f64)?;
        }
        self.bytes.extend(
            std::iter::repeat_n(b'\n', line_ends as usize).chain(std::iter::repeat_n(b',', commas as usize)),
        );
        self.bytes.extend([&b"\""[..], content.as_bytes(), b"\""].concat());
        self.repeats.extend((row < merged_to).then_some(((row + 1, column), (content, merged_to))));
        Ok(())
    }
}
