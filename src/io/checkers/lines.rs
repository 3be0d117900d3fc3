//! The lines of a checker's text file, which may be compressed, and the numbers in them.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;

use flate2::read::MultiGzDecoder;
use lzma_rust2::XzReader;

use super::explicit::Range;
use crate::error::{invalid, require};
use crate::io::text::decoded;
use crate::{Error, Result};

const GZIP: &[u8] = b"\x1f\x8b";
const XZ: &[u8] = b"\xfd7zXZ\0";
/// A tar's first block has this mark at this place.
const TAR: (usize, &[u8]) = (257, b"ustar");
const TAR_BLOCK: u64 = 512;
/// xz's strongest setting needs 65 MiB.
const XZ_KIBIBYTES: u32 = 1 << 18;
/// No line may be longer, nor any run of lines that say nothing. A small archive could otherwise unpack for hours.
const MOST_IDLE_BYTES: usize = 1 << 24;

/// The first bytes, and the whole stream again.
fn peeked(mut bytes: Box<dyn Read>) -> io::Result<(Vec<u8>, Box<dyn Read>)> {
    let mut head = Vec::new();
    bytes.by_ref().take(TAR_BLOCK).read_to_end(&mut head)?;
    Ok((head.clone(), Box::new(Cursor::new(head).chain(bytes))))
}

/// The content of a file that is plain, gzip or xz.
pub(super) fn unpacked(path: &Path) -> io::Result<Box<dyn Read>> {
    let (head, bytes) = peeked(Box::new(BufReader::new(File::open(path)?)))?;
    Ok(match head {
        _ if head.starts_with(GZIP) => Box::new(MultiGzDecoder::new(bytes)),
        _ if head.starts_with(XZ) => Box::new(XzReader::new_mem_limit(bytes, true, XZ_KIBIBYTES)),
        _ => bytes,
    })
}

/// Gives each line that is not blank to `visit`, with its number, and puts the place before any error. `visit` returns
/// whether the line added anything to the model.
pub(super) fn for_each_line(path: &Path, mut visit: impl FnMut(&str, usize) -> Result<bool>) -> Result<()> {
    let failed = |cause: io::Error| Error::io(path, cause);
    let (head, bytes) = unpacked(path).and_then(peeked).map_err(failed)?;
    // Storm compresses a file by making a tar of it.
    let mut tar;
    let bytes: Box<dyn Read> = if head.get(TAR.0..).is_some_and(|mark| mark.starts_with(TAR.1)) {
        tar = tar::Archive::new(bytes);
        let member = tar.entries().and_then(|mut members| members.next().transpose()).map_err(failed)?;
        Box::new(member.ok_or_else(|| invalid!("{}: the archive is empty", path.display()))?)
    } else {
        bytes
    };
    let line_end =
        if head.contains(&b'\r') && !head.contains(&b'\n') && !head.contains(&0) { b'\r' } else { b'\n' };
    let (mut text, mut line, mut idle) = (BufReader::with_capacity(1 << 16, decoded(bytes)), Vec::new(), 0);
    for number in 1.. {
        line.clear();
        if text.by_ref().take(MOST_IDLE_BYTES as u64 + 1).read_until(line_end, &mut line).map_err(failed)?
            == 0
        {
            break;
        }
        let mut read = || {
            idle += line.len();
            crate::model::limits::at_most("the number of bytes with no content", idle, MOST_IDLE_BYTES)?;
            let content = std::str::from_utf8(&line).map_err(|_| invalid!("this is not UTF-8 text"))?;
            if !content.trim().is_empty() && visit(content, number)? {
                idle = 0;
            }
            Ok(())
        };
        read().map_err(|error: Error| error.at(format_args!("{}, line {number}", path.display())))?;
    }
    Ok(())
}

/// For a message.
pub(super) fn quoted(text: &str) -> String {
    format!("'{}'", text.chars().take(60).collect::<String>().escape_debug())
}

pub(super) fn index(word: &str) -> Result<u64> {
    word.trim().parse().map_err(|_| invalid!("{} is not a whole number from 0 up", quoted(word)))
}

/// A decimal or a fraction.
pub(super) fn number(word: &str) -> Result<f64> {
    let of_parts = || word.split_once('/').and_then(|(above, below)| quotient(above.trim(), below.trim()));
    let found = word.trim().parse().ok().or_else(of_parts).filter(|number: &f64| number.is_finite());
    found.ok_or_else(|| invalid!("{} is not a number", quoted(word)))
}

/// An exact model may have parts that are each too long for f64.
fn quotient(above: &str, below: &str) -> Option<f64> {
    let shift = below.len().saturating_sub(100);
    let part = |digits: &str| {
        if shift == 0 { digits.parse::<f64>().ok() } else { format!("{digits}e-{shift}").parse().ok() }
    };
    Some(part(above)? / part(below)?)
}

/// A number or `[lower, upper]`, and whether it was the second.
pub(super) fn range(word: &str) -> Result<(Range, bool)> {
    let word = word.trim();
    let Some(inside) = word.strip_prefix(['[', '(']).and_then(|rest| rest.strip_suffix([']', ')'])) else {
        return Ok(([number(word)?; 2], false));
    };
    let (lower, upper) =
        inside.split_once(',').ok_or_else(|| invalid!("{} is not an interval", quoted(word)))?;
    let ends = [number(lower)?, number(upper)?];
    require!(ends[0] <= ends[1], "the interval {word} has its ends the wrong way round");
    Ok((ends, true))
}

/// The first word, and the rest. Quotes and brackets keep a word together.
pub(super) fn first_word(text: &str) -> Result<(&str, &str)> {
    let (text, mut depth) = (text.trim_start(), 0);
    let end = match text.as_bytes().first() {
        Some(b'"') => text[1..].find('"').map(|close| close + 2),
        Some(b'[') => {
            let closes = |byte: u8| {
                depth += i32::from(byte == b'[') - i32::from(byte == b']');
                depth == 0
            };
            text.bytes().position(closes).map(|close| close + 1)
        }
        _ => Some(text.find(char::is_whitespace).unwrap_or(text.len())),
    };
    let end = end.ok_or_else(|| invalid!("{} is not closed", quoted(text)))?;
    Ok((&text[..end], text[end..].trim_start()))
}
