//! The one reader of delimited text, as people save it.

use std::borrow::Cow;
use std::fs::File;
use std::io::{Cursor, Read};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::header::{self, Header, Located, Names};
use super::number::Notation;
use super::text::unguarded;
use crate::error::{invalid, require};
use crate::model::{Faults, Label};
use crate::{Error, Result};

/// The header must end within this many bytes.
const HEAD_BYTES: u64 = 1 << 20;

pub(crate) struct Table {
    pub header: Header,
    path: PathBuf,
    separator: u8,
    header_lines: usize,
    /// Judged from the size of the file and of its first lines.
    pub estimated_lines: f64,
    reader: csv::Reader<Box<dyn Read>>,
}

/// One line of a table. Its methods take the index of a column.
pub(crate) struct Line<'a> {
    /// Counted from 1 at the top of the file.
    pub number: usize,
    cells: &'a csv::ByteRecord,
    header: &'a Header,
    notation: &'a mut Notation,
    semicolons: bool,
    faults: Vec<Error>,
}

/// Drops stray spaces, and the quotes that a space before them hid from the CSV reader.
pub(super) fn tidy(cell: &str) -> &str {
    let trimmed = cell.trim();
    let quoted = trimmed.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    quoted.filter(|_| !cell.starts_with('"')).map_or(trimmed, str::trim)
}

impl Table {
    /// Opens a file whose header has at least the `required` columns.
    pub fn open(path: &Path, required: &[Names]) -> Result<Self> {
        let file = File::open(path).map_err(|cause| Error::io(path, cause))?;
        let file_bytes = file.metadata().map_or(0, |found| found.len());
        let mut text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
        let mut head = Vec::new();
        text.by_ref().take(HEAD_BYTES).read_to_end(&mut head).map_err(|cause| Error::io(path, cause))?;
        require!(
            !head.contains(&0),
            "{}: this is not text; save a spreadsheet as CSV, and give NumPy arrays a name that ends in .npz",
            path.display()
        );
        let line_end = if head.contains(&b'\n') { b'\n' } else { b'\r' };
        let Located { header, separator, lines, bytes } =
            header::locate(&head, line_end, required).map_err(|error| error.at(path.display()))?;
        let line_ends = head.iter().filter(|&&byte| byte == line_end).count();
        let estimated_lines = line_ends as f64 * file_bytes as f64 / head.len() as f64;
        let body = Cursor::new(head.split_off(bytes)).chain(text).chain(Cursor::new([line_end]));
        let reader = csv::ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .delimiter(separator)
            .terminator(csv::Terminator::Any(line_end))
            .buffer_capacity(1 << 16)
            .from_reader(Box::new(body) as Box<dyn Read>);
        Ok(Self { header, path: path.to_owned(), separator, header_lines: lines, estimated_lines, reader })
    }

    /// Asks something of the header, and names the file if that fails.
    pub fn columns<T>(&self, ask: impl FnOnce(&Header) -> Result<T>) -> Result<T> {
        ask(&self.header).map_err(|error| error.at(self.path.display()))
    }

    /// Visits each line that holds anything, and puts the file and line before any error.
    pub fn for_each_line(self, visit: impl FnMut(&mut Line) -> Result<()>) -> Result<()> {
        self.for_each_line_noting(&mut Faults::default(), visit)
    }

    pub fn for_each_line_noting(
        mut self,
        faults: &mut Faults,
        mut visit: impl FnMut(&mut Line) -> Result<()>,
    ) -> Result<()> {
        let (mut cells, mut notation, semicolons) =
            (csv::ByteRecord::new(), Notation::default(), self.separator == b';');
        let mut count = 0;
        while self.reader.read_byte_record(&mut cells).map_err(|cause| Error::io(&self.path, cause.into()))? {
            count += 1;
            let filled = || cells.iter().enumerate().filter(|(_, cell)| !cell.trim_ascii().is_empty());
            let Some((last, cell)) = filled().next_back() else { continue };
            if last == 0 && cell.starts_with(b"#") {
                continue;
            }
            // The reader counts line feeds, so where a record ends is exact and where it starts is not.
            let number = self.header_lines + (self.reader.position().line() as usize - 1).max(count);
            let width = self.header.names.len();
            let (header, notation) = (&self.header, &mut notation);
            let mut line = Line { number, cells: &cells, header, notation, semicolons, faults: Vec::new() };
            let outcome = if last < width {
                visit(&mut line)
            } else {
                Err(invalid!(
                    "{} cells, but the header has {width}; quote any cell that holds the separator",
                    last + 1
                ))
            };
            for error in line.faults.into_iter().chain(outcome.err()) {
                faults.raise(error.at(format_args!("{}, line {number}", self.path.display())))?;
            }
        }
        require!(count > 0, "{}: there is nothing below the header", self.path.display());
        notation.check(semicolons).map_err(|error| error.at(self.path.display()))
    }
}

impl<'a> Line<'a> {
    /// What `read` gives, or a stand-in so that the line's other faults are found too. The line still fails.
    pub fn or<T>(&mut self, stand_in: T, read: impl FnOnce(&mut Self) -> Result<T>) -> T {
        read(self).map_err(|error| self.faults.push(error)).unwrap_or(stand_in)
    }

    pub fn is_blank(&self, column: usize) -> bool {
        // A space before a pair of quotes hides them from the CSV reader.
        self.cells.get(column).is_none_or(|cell| matches!(cell.trim_ascii(), b"" | b"\"\""))
    }

    fn name(&self, column: usize) -> &'a str {
        &self.header.names[column]
    }

    /// Fails if the cell is blank.
    fn text(&self, column: usize) -> Result<&'a str> {
        let text = std::str::from_utf8(self.cells.get(column).unwrap_or_default())
            .map_err(|_| invalid!("{} is not UTF-8 text; save the file as CSV UTF-8", self.name(column)))?;
        let text = tidy(text);
        require!(!text.is_empty(), "{} is blank", self.name(column));
        require!(
            !text.contains('\n'),
            "{} runs over several lines; look above for an unclosed quote",
            self.name(column)
        );
        Ok(text)
    }

    fn refuse(&self, column: usize, text: &str, expected: &str) -> Error {
        invalid!(
            "{} is '{}', which is not {expected}",
            self.name(column),
            text.chars().take(60).collect::<String>()
        )
    }

    /// Whatever the cell holds, for writing it back.
    pub fn note(&self, column: usize) -> String {
        unguarded(tidy(&String::from_utf8_lossy(self.cells.get(column).unwrap_or_default()))).to_owned()
    }

    pub fn label(&self, column: usize) -> Result<Label> {
        let text = unguarded(self.text(column)?);
        // With decimal commas, pandas writes the id 3 as `3,0`.
        let id =
            self.semicolons.then(|| text.strip_suffix(",0")).flatten().filter(|id| id.parse::<i64>().is_ok());
        Ok(id.map_or(Cow::Borrowed(text), |id| format!("{id}.0").into()).as_ref().into())
    }

    pub fn number(&mut self, column: usize) -> Result<f64> {
        let (text, line, name) = (self.text(column)?, self.number, self.name(column));
        let number = self.notation.read(text, || format!("line {line}, {name}"));
        number.ok_or_else(|| self.refuse(column, text, "a number"))
    }

    pub fn whole_number(&mut self, column: usize) -> Result<i64> {
        let number = self.number(column)?;
        require!(number.fract() == 0.0, "{} is {number}, which is not a whole number", self.name(column));
        Ok(number as i64)
    }

    /// A blank cell is false.
    pub fn flag(&self, column: usize) -> Result<bool> {
        let text = if self.is_blank(column) { "0" } else { self.text(column)? };
        match text.to_lowercase().as_str() {
            "1" | "1.0" | "1,0" | "true" | "t" | "yes" | "y" => Ok(true),
            "0" | "0.0" | "0,0" | "false" | "f" | "no" | "n" => Ok(false),
            other => match other.parse::<f64>() {
                Ok(number) if number == 0.0 || number == 1.0 => Ok(number == 1.0),
                _ => Err(self.refuse(column, text, "true, false, 1 or 0")),
            },
        }
    }
}

/// Columns that each hold numbers on every line or on none. The latter are notes, and are left out.
pub(crate) struct NumericColumns {
    columns: Vec<usize>,
    /// For each column, what was wrong with its first cell if that was not a number.
    first_faults: Vec<Option<String>>,
    numbers: Vec<f64>,
}

impl NumericColumns {
    pub fn new(columns: Vec<usize>) -> Self {
        Self { columns, first_faults: Vec::new(), numbers: Vec::new() }
    }

    /// The columns that hold numbers, once a line has been read.
    pub fn kept(&self) -> impl Iterator<Item = usize> {
        self.columns
            .iter()
            .zip(&self.first_faults)
            .filter(|(_, fault)| fault.is_none())
            .map(|(&column, _)| column)
    }

    /// Why the first column that was left out was.
    pub fn left_out(&self) -> Option<&String> {
        self.first_faults.iter().flatten().next()
    }

    pub fn read(&mut self, line: &mut Line) -> Result<&[f64]> {
        self.numbers.clear();
        for (index, &column) in self.columns.iter().enumerate() {
            let number = line.number(column);
            if index == self.first_faults.len() {
                self.first_faults
                    .push(number.as_ref().err().map(|cause| format!("on line {}, {cause}", line.number)));
            }
            match &self.first_faults[index] {
                None => self.numbers.push(number?),
                Some(fault) => {
                    require!(number.is_err(), "{} is a number here, but {fault}", line.name(column))
                }
            }
        }
        Ok(&self.numbers)
    }
}
