//! The names of states and actions.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};

use rustc_hash::FxHashMap;

/// The name of a state or an action: a number or a word.
///
/// `3` and `3.0` are the same label. Any other spelling, such as `003`, is a label of its own.
#[derive(Clone, Debug)]
pub struct Label(Spelling);

#[derive(Clone, Debug)]
enum Spelling {
    Integer(i64),
    Text(Box<str>),
}

impl Label {
    /// The whole number that this label stands for, if it is one.
    #[inline]
    pub fn as_integer(&self) -> Option<i64> {
        match &self.0 {
            Spelling::Integer(number) => Some(*number),
            Spelling::Text(text) => whole_number(text),
        }
    }

    /// Whole numbers in order, then everything else by its text.
    fn key(&self) -> Result<i64, &str> {
        match &self.0 {
            Spelling::Integer(number) => Ok(*number),
            Spelling::Text(text) => whole_number(text).ok_or(text),
        }
    }
}

/// Reads `3`, `3.0` and `3.000e+00`, which are how pandas and NumPy write the same id.
fn whole_number(text: &str) -> Option<i64> {
    let digits = text.strip_prefix('-').unwrap_or(text).as_bytes();
    let padded = digits.len() > 1 && digits[0] == b'0' && digits[1].is_ascii_digit();
    if padded || !digits.first()?.is_ascii_digit() {
        return None;
    }
    text.parse().ok().or_else(|| {
        let number: f64 = text.contains('.').then(|| text.parse().ok())??;
        (number.fract() == 0.0 && number.abs() < 9e15).then_some(number as i64)
    })
}

impl From<&str> for Label {
    fn from(text: &str) -> Self {
        match whole_number(text) {
            Some(number) if !text.contains('.') => Self(Spelling::Integer(number)),
            _ => Self(Spelling::Text(text.into())),
        }
    }
}

impl From<String> for Label {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<&Label> for Label {
    fn from(label: &Label) -> Self {
        label.clone()
    }
}

macro_rules! label_from_integer {
    ($($integer:ty),*) => {$(
        impl From<$integer> for Label {
            fn from(number: $integer) -> Self {
                let fits = i64::try_from(i128::try_from(number).unwrap_or(i128::MAX));
                Self(fits.map_or_else(|_| Spelling::Text(number.to_string().into()), Spelling::Integer))
            }
        }
    )*};
}
label_from_integer!(i32, u32, i64, u64, usize);

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Spelling::Integer(number) => number.fmt(f),
            Spelling::Text(text) => text.fmt(f),
        }
    }
}

/// A whole number as a number, and anything else as text.
impl serde::Serialize for Label {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.0 {
            Spelling::Integer(number) => number.serialize(serializer),
            Spelling::Text(text) => text.serialize(serializer),
        }
    }
}

impl PartialEq for Label {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Label {}

impl PartialOrd for Label {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Label {
    fn cmp(&self, other: &Self) -> Ordering {
        self.key().cmp(&other.key())
    }
}

impl Hash for Label {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

/// The first few labels, and how many more there are.
pub(crate) fn brief_list(labels: &[Label]) -> String {
    const SHOWN: usize = 8;
    let names = labels.iter().take(SHOWN).map(Label::to_string).collect::<Vec<_>>().join(",");
    match labels.len() {
        0 => "none".to_owned(),
        1..=SHOWN => names,
        count => format!("{names} and {} more", count - SHOWN),
    }
}

/// The states or the actions of a model, sorted: whole numbers first, then words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Labels {
    count: usize,
    /// Left out when the labels are 0, 1, 2, ..., as they are in most large models.
    listed: Option<Vec<Label>>,
}

impl Labels {
    pub(crate) fn numbered(count: usize) -> Self {
        Self { count, listed: None }
    }

    /// How many labels there are.
    pub fn len(&self) -> usize {
        self.count
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// The label at a position.
    pub fn get(&self, index: usize) -> Option<Label> {
        (index < self.count).then(|| self.at(index))
    }

    /// The position of a label.
    pub fn index_of(&self, label: &Label) -> Option<usize> {
        match &self.listed {
            Some(listed) => listed.binary_search(label).ok(),
            None => usize::try_from(label.as_integer()?).ok().filter(|&index| index < self.count),
        }
    }

    /// Every label, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Label> + '_ {
        (0..self.count).map(|index| self.at(index))
    }

    /// `None` if they are 0, 1, 2, ...
    pub(crate) fn listed(&self) -> Option<&[Label]> {
        self.listed.as_deref()
    }

    pub(crate) fn at(&self, index: usize) -> Label {
        self.listed.as_ref().map_or_else(|| index.into(), |listed| listed[index].clone())
    }
}

/// Numbers labels in the order that they are first seen.
#[derive(Clone, Debug, Default)]
pub(crate) struct Interner {
    ids: FxHashMap<Label, u32>,
    /// A direct table for small whole numbers, which spares large files a hash for every cell.
    small: Vec<u32>,
    seen: Vec<Label>,
}

const UNSEEN: u32 = u32::MAX;
const SMALL_LIMIT: i64 = 1 << 24;

impl Interner {
    #[inline]
    pub fn id(&mut self, label: Label) -> u32 {
        let slot = match label.as_integer() {
            Some(number @ 0..SMALL_LIMIT) => {
                let index = number as usize;
                if index >= self.small.len() {
                    self.small.resize(index + 1, UNSEEN);
                }
                &mut self.small[index]
            }
            _ => self.ids.entry(label.clone()).or_insert(UNSEEN),
        };
        if *slot == UNSEEN {
            *slot = self.seen.len() as u32;
            self.seen.push(label);
        }
        *slot
    }

    /// By id.
    pub fn seen(&self) -> &[Label] {
        &self.seen
    }

    /// The sorted labels, and the position among them of each id that was handed out.
    pub fn finish(self) -> (Labels, Vec<u32>) {
        let mut seen: Vec<(Label, usize)> = self.seen.into_iter().zip(0..).collect();
        seen.sort_unstable();
        let mut positions = vec![0; seen.len()];
        for (position, (_, id)) in seen.iter().enumerate() {
            positions[*id] = position as u32;
        }
        // Among doses such as 0.5 and 1.0, a whole number keeps its spelling. Among ids, `3.0` is just 3.
        let listed = match seen.iter().map(|(label, _)| label.as_integer()).collect::<Option<Vec<_>>>() {
            Some(numbers) if numbers.iter().copied().eq(0..seen.len() as i64) => None,
            Some(numbers) => Some(numbers.into_iter().map(Label::from).collect()),
            None => Some(seen.into_iter().map(|(label, _)| label).collect()),
        };
        (Labels { count: positions.len(), listed }, positions)
    }
}
