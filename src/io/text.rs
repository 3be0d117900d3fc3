//! Writes CSV whose cells a spreadsheet will not run, and undoes that on reading.

use std::fmt::{Display, Write as _};
use std::io::{self, Read, Write};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::atomic::write_atomically;
use crate::Result;

/// As UTF-8, without a byte-order mark.
pub(super) fn decoded(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

fn looks_like_formula(text: &str) -> bool {
    let is_number = || text.parse::<f64>().is_ok_and(f64::is_finite);
    text.trim_start_matches('\'').starts_with(['=', '+', '-', '@', '\t', '\r']) && !is_number()
}

/// Drops the apostrophe that [`Sheet::text`] puts before a formula.
pub(super) fn unguarded(text: &str) -> &str {
    text.strip_prefix('\'').filter(|rest| looks_like_formula(rest)).unwrap_or(text)
}

pub(crate) struct Sheet<'a> {
    writer: csv::Writer<&'a mut dyn Write>,
    cell: String,
}

impl Sheet<'_> {
    pub fn text(&mut self, text: impl Display) -> io::Result<()> {
        self.cell.clear();
        write!(self.cell, "{text}").map_err(io::Error::other)?;
        if looks_like_formula(&self.cell) {
            self.cell.insert(0, '\'');
        }
        Ok(self.writer.write_field(&self.cell)?)
    }

    /// The shortest digits that read back as the same number; blank for NaN.
    pub fn number(&mut self, number: f64) -> io::Result<()> {
        match number.abs() {
            size if size.is_nan() => self.text(""),
            size if size == 0.0 || (1e-5..1e16).contains(&size) => self.text(number),
            _ => self.text(format_args!("{number:e}")),
        }
    }

    pub fn end_line(&mut self) -> io::Result<()> {
        Ok(self.writer.write_record(None::<&[u8]>)?)
    }
}

pub(crate) fn write_sheet(
    path: &Path,
    header: &[&str],
    lines: impl FnOnce(&mut Sheet) -> io::Result<()>,
) -> Result<()> {
    write_atomically(path, |file| {
        let mut sheet = Sheet { writer: csv::Writer::from_writer(file), cell: String::new() };
        header.iter().try_for_each(|name| sheet.text(name))?;
        sheet.end_line()?;
        lines(&mut sheet)?;
        sheet.writer.flush()
    })
}
