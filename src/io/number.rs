//! Reads numbers as people write them, and refuses to guess what `1,234` means.

use crate::Result;
use crate::error::invalid;

const MARKS: [char; 2] = ['.', ','];
/// Those whose countries put a comma between thousands come first.
const CURRENCIES: [&str; 18] = [
    "US$", "USD", "CAD", "AUD", "GBP", "$", "£", "¥", "₹", "₩", "R$", "€", "EUR", "CHF", "₽", "₺", "kr", "zł",
];
const WITH_COMMAS: usize = 10;

/// What the cells of one file have shown about its decimal mark. Each array has the point, then the comma.
#[derive(Default)]
pub(super) struct Notation {
    proved: [bool; 2],
    /// The first cell, with its place, whose mark was taken as decimal but could separate thousands.
    doubted: [Option<String>; 2],
    /// Whether a currency was seen whose countries put a point between thousands.
    is_continental: bool,
}

pub(super) struct Reading {
    pub value: f64,
    /// A mark that was taken as decimal, though the rest of the file may yet show that it separates thousands.
    pub doubt: Option<usize>,
    pub currency: Option<&'static str>,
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

/// `1 234,5`, with any kind of space or an apostrophe, can mean only one thing.
fn without_spaced_thousands(text: &str) -> String {
    let spaced = text.replace(|letter: char| letter.is_whitespace() || matches!(letter, '\'' | '’'), " ");
    let whole = spaced.split(MARKS).next().unwrap_or_default();
    if is_grouped(whole, ' ') { whole.replace(' ', "") + &spaced[whole.len()..] } else { text.to_owned() }
}

/// Splits `-$5`, `$-5`, `($5)` and `-5 €` into the sign, the place among the currencies, and the rest.
fn unwrapped(text: &str) -> (f64, Option<usize>, &str) {
    fn unsigned(text: &str) -> Option<&str> {
        let bracketed = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
        bracketed.or(text.strip_prefix('-')).map(str::trim).filter(|rest| !rest.is_empty())
    }
    let inner = unsigned(text).unwrap_or(text);
    let without = |sign: &&str| inner.strip_prefix(sign).or(inner.strip_suffix(sign)).map(str::trim);
    let found = CURRENCIES.iter().enumerate().find_map(|(index, sign)| Some((index, without(sign)?)));
    let amount = found.map_or(inner, |(_, amount)| amount);
    let (sign, digits) = match unsigned(text) {
        Some(_) => (-1.0, amount),
        None => unsigned(amount).map_or((1.0, amount), |digits| (-1.0, digits)),
    };
    (sign, found.map(|(index, _)| index), digits)
}

/// `1/3`, or `1 1/2`.
fn fraction(text: &str) -> Option<f64> {
    let whole =
        |digits: &str| digits.parse::<f64>().ok().filter(|_| digits.bytes().all(|b| b.is_ascii_digit()));
    let (above, below) = text.split_once('/')?;
    let (units, above) = above.trim().split_once(' ').unwrap_or(("0", above.trim()));
    Some(whole(units)? + whole(above)? / whole(below.trim()).filter(|&below| below > 0.0)?)
}

impl Notation {
    /// A number that cannot be large, such as a probability, raises no doubt.
    #[inline]
    pub fn read(&mut self, text: &str, may_be_large: bool, place: &dyn Fn() -> String) -> Option<Reading> {
        let Ok(value) = text.parse() else { return self.read_dressed(text, may_be_large, place) };
        let can_tell = !(self.proved[0] && self.doubted[0].is_some()) && text.contains('.');
        let doubt = if can_tell { self.note(0, text, may_be_large, place) } else { None };
        Some(Reading { value, doubt, currency: None })
    }

    fn read_dressed(
        &mut self,
        text: &str,
        may_be_large: bool,
        place: &dyn Fn() -> String,
    ) -> Option<Reading> {
        let text = text.replace(['\u{2212}', '–'], "-").replace('∞', "inf");
        let (sign, currency, digits) = unwrapped(&text);
        self.is_continental |= currency.is_some_and(|index| index >= WITH_COMMAS);
        let (digits, scale) = digits.strip_suffix('%').map_or((digits, 1.0), |rest| (rest.trim_end(), 100.0));
        let (size, doubt) = match digits {
            // Excel's accounting format writes 0 as a dash.
            "-" if currency.is_some() => (0.0, None),
            _ if digits.starts_with('-') => return None,
            _ if digits.contains('/') => (fraction(digits)?, None),
            _ if currency.is_some_and(|index| index < WITH_COMMAS) && is_grouped(digits, ',') => {
                (digits.replace(',', "").parse().ok()?, None)
            }
            _ => self.read_marked(&without_spaced_thousands(digits), may_be_large, place)?,
        };
        Some(Reading { value: sign * size / scale, doubt, currency: currency.map(|index| CURRENCIES[index]) })
    }

    fn read_marked(
        &mut self,
        text: &str,
        may_be_large: bool,
        place: &dyn Fn() -> String,
    ) -> Option<(f64, Option<usize>)> {
        let Some(last) = text.rfind(MARKS) else { return Some((text.parse().ok()?, None)) };
        let mark = usize::from(text[last..].starts_with(','));
        let (whole, fraction) = (&text[..last], &text[last + 1..]);
        if whole.contains(MARKS[mark]) {
            let number = is_grouped(text, MARKS[mark]).then(|| text.replace(MARKS, ""))?.parse().ok()?;
            self.proved[1 - mark] = true;
            return Some((number, None));
        }
        let is_valid = !whole.contains(MARKS) || is_grouped(whole, MARKS[1 - mark]);
        let number = format!("{}.{fraction}", whole.replace(MARKS, "")).parse().ok().filter(|_| is_valid)?;
        Some((number, self.note(mark, text, may_be_large, place)))
    }

    fn note(
        &mut self,
        mark: usize,
        text: &str,
        may_be_large: bool,
        place: &dyn Fn() -> String,
    ) -> Option<usize> {
        if !is_grouped(text, MARKS[mark]) {
            self.proved[mark] = true;
        } else if may_be_large {
            self.doubted[mark].get_or_insert_with(|| format!("{}: '{text}'", place()));
        }
        Some(mark).filter(|_| may_be_large && !self.proved[mark])
    }

    /// The mark that the file has shown to separate thousands. A point does so only beside semicolons or euros.
    pub fn thousands(&self, semicolons: bool) -> Option<usize> {
        match self.proved {
            [true, false] => Some(1),
            [false, true] if semicolons || self.is_continental => Some(0),
            _ => None,
        }
    }

    /// Fails if the rest of the file does not bear out a doubted cell, apart from those whose mark has been `settled`.
    /// Beside semicolons or euros, a point is not a given.
    pub fn check(&self, semicolons: bool, settled: Option<usize>) -> Result<()> {
        let presumed = [self.proved[0] || !(semicolons || self.is_continental), self.proved[1]];
        let marks = (0..2).rev().filter(|&mark| Some(mark) != settled);
        let mut unsettled = marks.filter(|&mark| self.proved[1 - mark] || !presumed[mark]);
        match unsettled.find_map(|mark| self.doubted[mark].as_ref()) {
            Some(cell) => Err(invalid!(
                "{cell} could be a decimal or a number in the thousands; write numbers with one kind of decimal \
                 mark and no thousands separators"
            )),
            None => Ok(()),
        }
    }
}
