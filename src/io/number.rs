//! Reads numbers with a decimal point or a decimal comma, and refuses to guess what `1,234` means.

use crate::Result;
use crate::error::invalid;

const MARKS: [char; 2] = ['.', ','];

/// What the cells of one file have shown about its decimal mark. Each array has the point, then the comma.
#[derive(Default)]
pub(super) struct Notation {
    proved: [bool; 2],
    /// The first cell, with its place, whose mark was taken as decimal but could separate thousands.
    doubted: [Option<String>; 2],
}

/// Whether `digits` is like `12,345,678`.
fn is_grouped(digits: &str, mark: char) -> bool {
    let mut groups = digits.trim_start_matches(['-', '+']).split(mark);
    let is_group = |group: &str, shortest: usize| {
        (shortest..=3).contains(&group.len()) && group.bytes().all(|b| b.is_ascii_digit())
    };
    groups.next().is_some_and(|first| is_group(first, 1) && !first.starts_with('0'))
        && groups.all(|group| is_group(group, 3))
}

/// `1 234,5`, with any kind of space, can mean only one thing.
fn without_spaced_thousands(text: String) -> String {
    let spaced = text.replace(char::is_whitespace, " ");
    let whole = spaced.split(MARKS).next().unwrap_or_default();
    if is_grouped(whole, ' ') { whole.replace(' ', "") + &spaced[whole.len()..] } else { text }
}

impl Notation {
    pub fn read(&mut self, text: &str, place: impl Fn() -> String) -> Option<f64> {
        if let Ok(number) = text.parse() {
            if !(self.proved[0] && self.doubted[0].is_some()) && text.contains('.') {
                self.note(0, text, place);
            }
            return Some(number);
        }
        let text = text.replace('\u{2212}', "-");
        let text = without_spaced_thousands(text);
        let (text, scale) =
            text.strip_suffix('%').map_or((text.as_str(), 1.0), |digits| (digits.trim_end(), 100.0));
        let Some(last) = text.rfind(MARKS) else { return Some(text.parse::<f64>().ok()? / scale) };
        let decimal = usize::from(text[last..].starts_with(','));
        let (whole, fraction) = (&text[..last], &text[last + 1..]);
        let plain = if whole.contains(MARKS[decimal]) {
            is_grouped(text, MARKS[decimal]).then(|| text.replace(MARKS, ""))?
        } else if whole.contains(MARKS) {
            is_grouped(whole, MARKS[1 - decimal])
                .then(|| format!("{}.{fraction}", whole.replace(MARKS, "")))?
        } else {
            format!("{whole}.{fraction}")
        };
        let number: f64 = plain.parse().ok()?;
        if plain.contains('.') {
            self.note(decimal, text, place);
        }
        Some(number / scale)
    }

    fn note(&mut self, mark: usize, text: &str, place: impl Fn() -> String) {
        if is_grouped(text, MARKS[mark]) {
            self.doubted[mark].get_or_insert_with(|| format!("{}: '{text}'", place()));
        } else {
            self.proved[mark] = true;
        }
    }

    /// Fails if the rest of the file does not bear out a doubted cell. Between semicolons, a point is not a given.
    pub fn check(&self, semicolons: bool) -> Result<()> {
        let presumed = [self.proved[0] || !semicolons, self.proved[1]];
        let unsettled = (0..2).rev().filter(|&mark| self.proved[1 - mark] || !presumed[mark]);
        match unsettled.filter_map(|mark| self.doubted[mark].as_ref()).next() {
            Some(cell) => Err(invalid!(
                "{cell} could be a decimal or a number in the thousands; write numbers with one kind of decimal \
                 mark and no thousands separators"
            )),
            None => Ok(()),
        }
    }
}
