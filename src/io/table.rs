//! The one reader of delimited text, as people save it.

use std::fs::File;
use std::io::{Cursor, Read};
use std::path::{Path, PathBuf};

use super::header::{self, Header, Located, Names};
use super::number::Notation;
use super::source::{Cell, FLAGS, Intake, Rule, Source, flag_in, refuse};
use super::strangers::what_it_is;
use super::text::{decoded, unguarded};
use super::workbook;
use crate::error::{invalid, require};
use crate::model::{Faults, Label};
use crate::{Error, Result};

/// The header must end within this many bytes.
const HEAD_BYTES: u64 = 1 << 20;

const NOT_TEXT: &str =
    "this is not text; save a spreadsheet as CSV or .xlsx, and give NumPy arrays a name that ends in .npz";

pub(crate) struct Table {
    pub header: Header,
    path: PathBuf,
    separator: u8,
    header_lines: usize,
    /// Judged from the size of the file and of its first lines.
    estimated_lines: f64,
    /// Whether cells beyond the header, and lines of one cell, are notes. In CSV the former show a separator that should have been quoted.
    has_margins: bool,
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
    /// Opens a file, or a sheet of a workbook, whose header has at least the `required` columns.
    pub fn open(path: &Path, required: &[Names]) -> Result<Self> {
        Self::open_expecting(path, required, &[])
    }

    /// The `usual` columns help to tell the header from a title.
    pub fn open_expecting(path: &Path, required: &[Names], usual: &[Names]) -> Result<Self> {
        let open = |text: Box<dyn Read>, bytes: u64| Self::of_text(path, text, bytes, [required, usual]);
        if workbook::is_one(path) {
            let sheet = |text: Vec<u8>| {
                let bytes = text.len() as u64;
                Ok(Self { has_margins: true, ..open(Box::new(Cursor::new(text)), bytes)? })
            };
            return workbook::only_sheet(path, sheet);
        }
        let file = File::open(path).map_err(|cause| Error::io(path, cause))?;
        let bytes = file.metadata().map_or(0, |found| found.len());
        open(Box::new(decoded(file)), bytes)
    }

    fn of_text(
        path: &Path,
        mut text: Box<dyn Read>,
        file_bytes: u64,
        [required, usual]: [&[Names]; 2],
    ) -> Result<Self> {
        let mut head = Vec::new();
        text.by_ref().take(HEAD_BYTES).read_to_end(&mut head).map_err(|cause| Error::io(path, cause))?;
        let line_end = if head.contains(&b'\n') { b'\n' } else { b'\r' };
        let is_text = !head.contains(&0) && !head.trim_ascii_start().starts_with(b"{");
        let located = if is_text {
            header::locate(&head, line_end, required, usual)
        } else {
            Err(invalid!("{NOT_TEXT}"))
        };
        let Located { header, separator, lines, bytes } = located
            .map_err(|error| what_it_is(path, &head).map_or(error, Error::Input).at(path.display()))?;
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
        Ok(Self {
            header,
            path: path.to_owned(),
            separator,
            header_lines: lines,
            estimated_lines,
            has_margins: false,
            reader,
        })
    }

    /// Asks something of the header, and names the file if that fails.
    pub fn columns<T>(&self, ask: impl FnOnce(&Header) -> Result<T>) -> Result<T> {
        ask(&self.header).map_err(|error| error.at(self.path.display()))
    }

    /// Visits each line that holds anything, and puts the file and line before any error.
    pub fn for_each_line(mut self, visit: impl FnMut(&mut Line) -> Result<()>) -> Result<()> {
        self.for_each_line_noting(&mut Faults::default(), visit)
    }

    fn for_each_line_noting(
        &mut self,
        faults: &mut Faults,
        mut visit: impl FnMut(&mut Line) -> Result<()>,
    ) -> Result<()> {
        let (mut cells, mut notation, semicolons) =
            (csv::ByteRecord::new(), Notation::default(), self.separator == b';');
        let mut count = 0;
        while self.reader.read_byte_record(&mut cells).map_err(|cause| Error::io(&self.path, cause.into()))? {
            count += 1;
            let width = self.header.names.len();
            let is_inside = |column: usize| column < width || !self.has_margins;
            let mut filled = cells
                .iter()
                .enumerate()
                .filter(|(column, cell)| is_inside(*column) && !cell.trim_ascii().is_empty());
            let Some((last, cell)) = filled.next_back() else { continue };
            let is_footnote = self.has_margins && width > 2 && filled.next().is_none();
            if is_footnote || last == 0 && cell.starts_with(b"#") {
                continue;
            }
            // The reader counts line feeds, so where a record ends is exact and where it starts is not.
            let number = self.header_lines + (self.reader.position().line() as usize - 1).max(count);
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
        notation.check(semicolons, None).map_err(|error| error.at(self.path.display()))
    }
}

impl Source for Table {
    fn name(&self) -> String {
        self.path.display().to_string()
    }

    fn header(&self) -> &Header {
        &self.header
    }

    fn estimated_lines(&mut self, _: usize) -> Result<f64> {
        Ok(self.estimated_lines)
    }

    fn fill(&mut self, intake: &mut Intake, faults: &mut Faults) -> Result<()> {
        intake.semicolons = self.separator == b';';
        self.for_each_line_noting(faults, |line| line.feed(intake))
    }
}

impl<'a> Line<'a> {
    /// Gives each slot its cell, or a stand-in so that the line's other faults are found too.
    fn feed(&mut self, intake: &mut Intake) -> Result<()> {
        let number = self.number;
        let place = || format!("line {number}");
        for index in 0..intake.slots.len() {
            let slot = &intake.slots[index];
            if slot.ruin.is_some() {
                continue;
            }
            let cell = if matches!(slot.rule, Rule::Label(_)) {
                self.label_cell(slot.column)
            } else {
                self.cell(slot.column)
            };
            let Err(error) = cell.and_then(|cell| intake.put(index, cell, &place)) else { continue };
            let slot = &mut intake.slots[index];
            if slot.is_optional() {
                slot.fail(invalid!("on line {number}, {error}"))?;
            } else if slot.is_key() {
                intake.slots.iter_mut().for_each(|slot| slot.truncate(intake.lines.len()));
                return Err(error);
            } else {
                slot.stand_in();
                self.faults.push(error);
            }
        }
        intake.lines.push(number.try_into().unwrap_or(u32::MAX));
        Ok(())
    }

    fn cell(&self, column: usize) -> Result<Cell<'a>> {
        if self.is_blank(column) { Ok(Cell::Blank) } else { self.text(column).map(Cell::Text) }
    }

    fn label_cell(&self, column: usize) -> Result<Cell<'a>> {
        let text = unguarded(self.text(column)?);
        // With decimal commas, pandas writes the id 3 as `3,0`.
        let id = text.strip_suffix(",0").filter(|_| self.semicolons).and_then(|id| id.parse().ok());
        Ok(id.map_or(Cell::Text(text), Cell::Integer))
    }

    pub fn is_blank(&self, column: usize) -> bool {
        // A space before a pair of quotes hides them from the CSV reader.
        self.cells.get(column).is_none_or(|cell| matches!(cell.trim_ascii(), b"" | b"\"\""))
    }

    pub fn name(&self, column: usize) -> &'a str {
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

    /// Whatever the cell holds, for writing it back.
    pub fn note(&self, column: usize) -> String {
        unguarded(tidy(&String::from_utf8_lossy(self.cells.get(column).unwrap_or_default()))).to_owned()
    }

    pub fn label(&self, column: usize) -> Result<Label> {
        Ok(match self.label_cell(column)? {
            Cell::Integer(id) => id.into(),
            _ => unguarded(self.text(column)?).into(),
        })
    }

    pub fn number(&mut self, column: usize) -> Result<f64> {
        let (text, line, name) = (self.text(column)?, self.number, self.name(column));
        let reading = self.notation.read(text, true, &|| format!("line {line}, {name}"));
        reading.map(|reading| reading.value).ok_or_else(|| refuse(name, text, "a number"))
    }

    pub fn whole_number(&mut self, column: usize) -> Result<i64> {
        let number = self.number(column)?;
        require!(number.fract() == 0.0, "{} is {number}, which is not a whole number", self.name(column));
        Ok(number as i64)
    }

    /// A blank cell is false.
    pub fn flag(&self, column: usize) -> Result<bool> {
        let text = if self.is_blank(column) { "0" } else { self.text(column)? };
        flag_in(text).ok_or_else(|| refuse(self.name(column), text, FLAGS))
    }
}
