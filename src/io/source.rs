//! The one trait of columns. CSV, workbooks, arrays, Parquet, frames and model checkers' files are all a [`Source`].
//!
//! A source knows its cells, and nothing of what they mean. A reader says in an [`Intake`] which columns it wants, as
//! labels or as numbers under a [`Rule`], so every format has the same spellings, checks and messages.

use super::header::Header;
use super::number::Notation;
use crate::error::{invalid, require};
use crate::model::{Faults, Interner, Label, Weights, limits};
use crate::{Error, Result};

pub(crate) trait Source {
    /// The file or the argument, for messages.
    fn name(&self) -> String;

    fn header(&self) -> &Header;

    /// About how many entries a column has, without reading it.
    fn estimated_lines(&mut self, column: usize) -> Result<f64>;

    /// Gives each slot the cells of its column. Its errors name the source and the place.
    fn fill(&mut self, intake: &mut Intake, faults: &mut Faults) -> Result<()>;
}

#[derive(Clone, Copy)]
pub(crate) enum Cell<'a> {
    Blank,
    Text(&'a str),
    Integer(i64),
    /// As a label it has fewer digits than the same number in f64.
    Single(f32),
    Number(f64),
}

/// Slots with the same one share their labels.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Vocabulary {
    States,
    Actions,
    Episodes,
}

/// What a column must hold.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Rule {
    Label(Vocabulary),
    Weight(Weights),
    Payoff,
    /// An infinite one may forbid an action.
    PayoffOrBan,
    /// The same, with NaN for a blank cell.
    PayoffOrBlank,
    /// NaN where it is blank.
    Radius,
    Step,
    Whole,
    /// 1 or 0. A blank cell is false.
    Flag,
    /// A line may have several.
    Coordinates,
}

pub(crate) struct Slot {
    pub column: usize,
    pub name: String,
    pub rule: Rule,
    /// Whether a fault only means that the column is a note.
    is_optional: bool,
    /// Why it is one.
    pub ruin: Option<String>,
    pub ids: Vec<u32>,
    pub numbers: Vec<f64>,
    /// The numbers on each line.
    pub width: usize,
    /// Each number whose mark may separate thousands, with that mark.
    doubts: Vec<(usize, usize)>,
    currency: Option<&'static str>,
}

#[derive(Default)]
pub(crate) struct Intake {
    pub slots: Vec<Slot>,
    vocabularies: [Interner; 3],
    notation: Notation,
    /// Where each line stands, if the source is text.
    pub lines: Vec<u32>,
    /// Whether that text has semicolons between its cells.
    pub semicolons: bool,
}

impl Intake {
    /// Returns the slot.
    pub fn need(&mut self, header: &Header, column: usize, rule: Rule) -> usize {
        self.slots.push(Slot {
            column,
            name: header.names[column].clone(),
            rule,
            is_optional: false,
            ruin: None,
            ids: Vec::new(),
            numbers: Vec::new(),
            width: 1,
            doubts: Vec::new(),
            currency: None,
        });
        self.slots.len() - 1
    }

    /// [`Self::need`], for a column that may turn out to hold notes.
    pub fn try_for(&mut self, header: &Header, column: usize, rule: Rule) -> usize {
        let slot = self.need(header, column, rule);
        self.slots[slot].is_optional = true;
        slot
    }

    /// Reads the source, and settles what its marks mean.
    pub fn read(&mut self, source: &mut dyn Source, faults: &mut Faults) -> Result<()> {
        source.fill(self, faults)?;
        let thousands = self.notation.thousands(self.semicolons);
        for slot in self.slots.iter_mut().filter(|slot| slot.ruin.is_none()) {
            for &(line, _) in slot.doubts.iter().filter(|(_, mark)| Some(*mark) == thousands) {
                // Through text, since a product would round.
                slot.numbers[line] = format!("{}e3", slot.numbers[line]).parse().unwrap_or(f64::NAN);
            }
        }
        self.notation.check(self.semicolons, thousands).map_err(|error| error.at(source.name()))
    }

    /// Fails unless the slots from `first` on have as many lines as that one. An optional slot is ruined instead.
    pub fn check_lengths(&mut self, first: usize) -> Result<()> {
        let (name, lines) = (self.slots[first].name.clone(), self.slots[first].lines());
        for slot in self.slots[first..].iter_mut().filter(|slot| slot.ruin.is_none() && slot.lines() != lines)
        {
            slot.fail(invalid!("'{}' has {} entries, but '{name}' has {lines}", slot.name, slot.lines()))?;
        }
        Ok(())
    }

    pub fn take_labels(&mut self, vocabulary: Vocabulary) -> Interner {
        std::mem::take(&mut self.vocabularies[vocabulary as usize])
    }

    pub fn ids(&mut self, slot: usize) -> Vec<u32> {
        std::mem::take(&mut self.slots[slot].ids)
    }

    /// Empty if there is no such slot.
    pub fn numbers(&mut self, slot: impl Into<Option<usize>>) -> Vec<f64> {
        slot.into().map(|slot| std::mem::take(&mut self.slots[slot].numbers)).unwrap_or_default()
    }

    pub fn wholes(&mut self, slot: Option<usize>) -> Vec<u32> {
        self.numbers(slot).iter().map(|&number| number as i64 as u32).collect()
    }

    pub fn flags(&mut self, slot: Option<usize>) -> Vec<bool> {
        self.numbers(slot).iter().map(|&flag| flag == 1.0).collect()
    }

    /// Each name with its payoffs; and each column of notes, with the reason that it is one.
    pub fn signals(&mut self, slots: &[usize]) -> (Named<Vec<f64>>, Named<String>) {
        let (mut signals, mut unusable) = (Vec::new(), Vec::new());
        for &slot in slots {
            let name = self.slots[slot].name.clone();
            match self.slots[slot].ruin.take() {
                None => signals.push((name, self.numbers(slot))),
                Some(cause) => unusable.push((name, cause)),
            }
        }
        (signals, unusable)
    }

    /// Adds a cell to a slot, or fails and adds nothing.
    #[inline(always)]
    pub fn put(&mut self, slot: usize, cell: Cell, place: &dyn Fn() -> String) -> Result<()> {
        let slot = &mut self.slots[slot];
        if let Rule::Label(vocabulary) = slot.rule {
            slot.ids.push(self.vocabularies[vocabulary as usize].id(slot.label_in(cell)?));
            return Ok(());
        }
        let number = match cell {
            Cell::Number(number) => slot.checked(number),
            Cell::Single(number) => slot.checked(number.into()),
            Cell::Integer(number) => slot.checked(number as f64),
            Cell::Text(text) => slot.number_in(text, &mut self.notation, place),
            Cell::Blank => slot.blank(),
        };
        slot.numbers.push(number?);
        Ok(())
    }

    /// For a source that is read a column at a time. Its errors must name their column.
    pub fn by_column(&mut self, mut read: impl FnMut(&mut Self, usize) -> Result<()>) -> Result<()> {
        (0..self.slots.len())
            .try_for_each(|slot| read(self, slot).or_else(|error| self.slots[slot].fail(error)))
    }

    /// [`Self::put`] for such a source. `place` names a line. A fault that can be noted does not end the column.
    #[inline(always)]
    pub fn take(
        &mut self,
        slot: usize,
        cell: Cell,
        faults: &mut Faults,
        place: &dyn Fn(usize) -> String,
    ) -> Result<()> {
        let entry = self.slots[slot].ids.len() + self.slots[slot].numbers.len();
        let width = self.slots[slot].width;
        let place = || place(entry / width);
        self.put(slot, cell, &place).or_else(|error| {
            let slot = &mut self.slots[slot];
            if slot.is_optional || slot.is_key() {
                return Err(error.at(place()));
            }
            slot.stand_in();
            faults.raise(error.at(place()))
        })
    }
}

type Named<T> = Vec<(String, T)>;

impl Slot {
    pub fn lines(&self) -> usize {
        self.ids.len() + self.numbers.len() / self.width
    }

    /// Whether a line belongs to no row without it.
    pub fn is_key(&self) -> bool {
        matches!(self.rule, Rule::Label(_) | Rule::Step)
    }

    /// Takes the place of a cell with a fault, so that later faults are found too.
    pub fn stand_in(&mut self) {
        match self.rule {
            Rule::Label(_) => self.ids.push(0),
            Rule::Weight(_) | Rule::Radius => self.numbers.push(f64::NAN),
            _ => self.numbers.push(0.0),
        }
    }

    /// Forgets the lines from this one on.
    pub fn truncate(&mut self, lines: usize) {
        self.ids.truncate(lines);
        self.numbers.truncate(lines);
    }

    /// Ruins an optional slot, and otherwise hands the fault back.
    pub fn fail(&mut self, error: Error) -> Result<()> {
        match error {
            Error::Input(cause) if self.is_optional => (self.ruin, self.numbers) = (Some(cause), Vec::new()),
            error => return Err(error),
        }
        Ok(())
    }

    pub fn reserve(&mut self, lines: usize) {
        match self.rule {
            Rule::Label(_) => self.ids.reserve_exact(lines),
            _ => self.numbers.reserve_exact(lines),
        }
    }

    /// For a column that has several numbers on a line.
    pub fn advice_on_width(&self) -> &'static str {
        match self.rule {
            Rule::Label(Vocabulary::States) => {
                "; states with several coordinates need anchors, bins or a feature map"
            }
            Rule::Label(Vocabulary::Actions) => {
                "; actions must be discrete: one whole number or name for each transition"
            }
            _ => "",
        }
    }

    pub fn is_optional(&self) -> bool {
        self.is_optional
    }

    #[inline(always)]
    fn label_in(&self, cell: Cell) -> Result<Label> {
        match cell {
            Cell::Integer(number) => Ok(number.into()),
            Cell::Text(text) => Ok(text.into()),
            Cell::Blank => Err(invalid!("{} is blank", self.name)),
            Cell::Single(number) => self.label_of(number.into(), &number),
            Cell::Number(number) => self.label_of(number, &number),
        }
    }

    fn label_of(&self, number: f64, spelled: &dyn ToString) -> Result<Label> {
        require!(number.is_finite(), "{} is {number}, which is not a label", self.name);
        let is_whole = number.fract() == 0.0 && number.abs() < 9e15;
        Ok(if is_whole { (number as i64).into() } else { spelled.to_string().into() })
    }

    fn blank(&self) -> Result<f64> {
        match self.rule {
            Rule::Radius | Rule::PayoffOrBlank => Ok(f64::NAN),
            Rule::Flag => Ok(0.0),
            _ => Err(invalid!("{} is blank", self.name)),
        }
    }

    fn number_in(&mut self, text: &str, notation: &mut Notation, place: &dyn Fn() -> String) -> Result<f64> {
        if self.rule == Rule::Flag {
            return flag_in(text).map(f64::from).ok_or_else(|| refuse(&self.name, text, FLAGS));
        }
        let may_be_large = !matches!(self.rule, Rule::Weight(Weights::Probabilities | Weights::Intervals));
        let reading = notation.read(text, may_be_large, &|| format!("{}, {}", place(), self.name));
        let reading = reading.ok_or_else(|| refuse(&self.name, text, "a number"))?;
        if let Some(currency) = reading.currency {
            let first = *self.currency.get_or_insert(currency);
            require!(
                first == currency,
                "{} is in {currency} here and in {first} above; use one currency",
                self.name
            );
        }
        let number = self.checked(reading.value)?;
        self.doubts.extend(reading.doubt.map(|mark| (self.numbers.len(), mark)));
        Ok(number)
    }

    #[inline(always)]
    fn checked(&self, number: f64) -> Result<f64> {
        let name = &self.name;
        match self.rule {
            Rule::Weight(weights) => {
                weights.check(number).map_err(|error| with_advice(error, weights, number))?
            }
            Rule::PayoffOrBan | Rule::PayoffOrBlank if number.is_infinite() => {}
            Rule::Payoff | Rule::PayoffOrBan | Rule::PayoffOrBlank | Rule::Coordinates => {
                limits::check_payoff(name, number)?
            }
            Rule::Radius => limits::check_radius(number)?,
            Rule::Flag => {
                require!(number == 0.0 || number == 1.0, "{name} is {number}, which is not {FLAGS}")
            }
            Rule::Step | Rule::Whole | Rule::Label(_) => {
                require!(number.fract() == 0.0, "{name} is {number}, which is not a whole number");
                (self.rule == Rule::Step).then(|| limits::check_step(number as i64)).transpose()?;
            }
        }
        Ok(number)
    }
}

#[cold]
fn with_advice(error: Error, weights: Weights, weight: f64) -> Error {
    match weights {
        Weights::Probabilities if weight > 1.0 => {
            invalid!("{error}; write a percentage with its % sign, and call a column of counts 'count'")
        }
        _ => error,
    }
}

pub(super) const FLAGS: &str = "true, false, 1 or 0";

pub(super) fn flag_in(text: &str) -> Option<bool> {
    match text.to_lowercase().as_str() {
        "1" | "1,0" | "true" | "t" | "yes" | "y" => Some(true),
        "0" | "0,0" | "false" | "f" | "no" | "n" => Some(false),
        other => other
            .parse()
            .ok()
            .filter(|&number: &f64| number == 0.0 || number == 1.0)
            .map(|number| number == 1.0),
    }
}

pub(super) fn refuse(name: &str, text: &str, expected: &str) -> Error {
    invalid!("{name} is '{}', which is not {expected}", text.chars().take(60).collect::<String>())
}

impl<'a> Cell<'a> {
    /// Without stray spaces.
    pub fn of_text(text: &'a str) -> Self {
        Some(text.trim()).filter(|text| !text.is_empty()).map_or(Self::Blank, Self::Text)
    }
}
