//! The element types of NumPy arrays.

use crate::Result;
use crate::error::{invalid, require};
use crate::model::Label;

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

    #[inline]
    pub fn label(self, bytes: &[u8]) -> Result<Label> {
        let text = match self.kind {
            Kind::Signed => return Ok(self.signed(bytes).into()),
            Kind::Unsigned => return Ok(self.bits(bytes).into()),
            Kind::Float => {
                let number = self.number(bytes)?;
                require!(number.is_finite(), "the label is {number}");
                if number.fract() == 0.0 && number.abs() < 9e15 {
                    return Ok((number as i64).into());
                }
                Some(if self.bytes == 8 { number.to_string() } else { (number as f32).to_string() })
            }
            Kind::Bytes => String::from_utf8(bytes.to_vec()).ok(),
            Kind::Unicode => bytes.chunks(4).map(|unit| char::from_u32(self.bits(unit) as u32)).collect(),
        };
        let text = text.ok_or_else(|| invalid!("the label is not valid text"))?;
        let text = text.trim_end_matches('\0').trim();
        require!(!text.is_empty(), "the label is blank");
        Ok(text.into())
    }
}
