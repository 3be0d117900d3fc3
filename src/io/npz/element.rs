//! The element types of NumPy arrays.

use crate::Result;
use crate::error::invalid;
use crate::io::source::Cell;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Signed,
    Unsigned,
    Float,
    Bytes,
    Unicode,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Element {
    kind: Kind,
    pub bytes: usize,
    big_endian: bool,
}

impl Element {
    /// From a description such as `<f8`.
    pub fn parse(description: &str) -> Result<Self> {
        let size = description.get(2..).and_then(|size| size.parse::<usize>().ok());
        let (kind, bytes) = match (description.get(1..2), size) {
            (Some("i"), Some(size @ (1 | 2 | 4 | 8))) => (Kind::Signed, size),
            (Some("u" | "b"), Some(size @ (1 | 2 | 4 | 8))) => (Kind::Unsigned, size),
            (Some("f"), Some(size @ (2 | 4 | 8))) => (Kind::Float, size),
            (Some("S"), Some(size @ 1..=4096)) => (Kind::Bytes, size),
            (Some("U"), Some(size @ 1..=4096)) => (Kind::Unicode, 4 * size),
            _ => {
                return Err(invalid!(
                    "its type {description} is not supported; use astype(float), int or str"
                ));
            }
        };
        Ok(Self { kind, bytes, big_endian: description.starts_with('>') })
    }

    #[inline]
    fn bits(self, bytes: &[u8]) -> u64 {
        let bits = match *bytes {
            [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]),
            [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
            _ => bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)),
        };
        if self.big_endian { bits.swap_bytes() >> (64 - 8 * bytes.len()) } else { bits }
    }

    #[inline]
    fn signed(self, bytes: &[u8]) -> i64 {
        let spare = 64 - 8 * bytes.len();
        ((self.bits(bytes) << spare) as i64) >> spare
    }

    #[inline]
    pub fn number(self, bytes: &[u8]) -> Result<f64> {
        Ok(match (self.kind, self.bytes) {
            (Kind::Signed, _) => self.signed(bytes) as f64,
            (Kind::Unsigned, _) => self.bits(bytes) as f64,
            (Kind::Float, 8) => f64::from_bits(self.bits(bytes)),
            (Kind::Float, 4) => f32::from_bits(self.bits(bytes) as u32).into(),
            (Kind::Float, _) => half::f16::from_bits(self.bits(bytes) as u16).into(),
            (Kind::Bytes | Kind::Unicode, _) => return Err(invalid!("it holds text, not numbers")),
        })
    }

    /// `text` holds the cell if it is not a number.
    #[inline(always)]
    pub fn cell<'a>(self, bytes: &[u8], text: &'a mut String) -> Result<Cell<'a>> {
        match (self.kind, self.bytes) {
            (Kind::Signed, _) => Ok(Cell::Integer(self.signed(bytes))),
            (Kind::Unsigned, _) if self.signed(bytes) >= 0 || self.bytes < 8 => {
                Ok(Cell::Integer(self.bits(bytes) as i64))
            }
            (Kind::Float, 8) => Ok(Cell::Number(f64::from_bits(self.bits(bytes)))),
            (Kind::Float, _) => Ok(Cell::Single(self.number(bytes)? as f32)),
            _ => {
                *text = self.text(bytes).ok_or_else(|| invalid!("an element is not valid text"))?;
                Ok(Cell::of_text(text.trim_end_matches('\0')))
            }
        }
    }

    fn text(self, bytes: &[u8]) -> Option<String> {
        match self.kind {
            Kind::Bytes => String::from_utf8(bytes.to_vec()).ok(),
            Kind::Unicode => bytes.chunks(4).map(|unit| char::from_u32(self.bits(unit) as u32)).collect(),
            _ => Some(self.bits(bytes).to_string()),
        }
    }
}
