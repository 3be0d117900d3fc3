//! Python's columns as a [`Source`].

use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;

use crate::error::{invalid, require};
use crate::io::header::Header;
use crate::io::source::{Cell, Intake, Rule, Source, Vocabulary};
use crate::model::Faults;
use crate::{Error, Result};

/// What `rcmdp._source.Source.column` returns.
#[derive(FromPyObject)]
enum Cells<'py> {
    Narrow(PyReadonlyArray1<'py, i32>),
    Wide(PyReadonlyArray1<'py, i64>),
    Numbers(PyReadonlyArray1<'py, f64>),
    Points(PyReadonlyArray2<'py, f64>),
    /// Positions in a list of texts.
    Coded(PyReadonlyArray1<'py, i64>, Vec<String>),
}

/// A `rcmdp._source.Source`.
pub(super) struct Frame<'py> {
    object: Bound<'py, PyAny>,
    header: Header,
    /// The exception behind the last error, if Python raised one.
    raised: Option<PyErr>,
}

impl<'py> Frame<'py> {
    /// Runs a reader on the object. An exception that it raises stays what it is.
    pub fn read<T>(object: Bound<'py, PyAny>, read: impl FnOnce(&mut Self) -> Result<T>) -> PyResult<T> {
        let mut frame =
            Self { header: Header::new(object.getattr("names")?.extract()?), object, raised: None };
        read(&mut frame).map_err(|error| frame.raised.unwrap_or_else(|| error.into()))
    }

    fn feed(&mut self, intake: &mut Intake, slot: usize, faults: &mut Faults) -> Result<()> {
        let own = &mut intake.slots[slot];
        let wanted = match own.rule {
            Rule::Label(Vocabulary::States) => "states",
            Rule::Label(Vocabulary::Actions) => "actions",
            Rule::Label(Vocabulary::Episodes) => "episodes",
            Rule::Coordinates => "points",
            _ => "numbers",
        };
        let cells = self
            .object
            .call_method1("column", (own.column, wanted))
            .and_then(|cells| cells.extract::<Cells>());
        let cells = cells.map_err(|raised| self.keep(raised, own.is_optional()))?;
        if let Cells::Points(points) = &cells {
            own.width = points.as_array().ncols().max(1);
        }
        // A frame marks a missing number by NaN.
        let blank = matches!(own.rule, Rule::Radius | Rule::PayoffOrBlank);
        let number = |number: f64| if blank && number.is_nan() { Cell::Blank } else { Cell::Number(number) };
        let place = |line: usize| {
            self.object.call_method1("place", (line,)).and_then(|place| place.extract()).unwrap_or_default()
        };
        let mut take = |cell: Cell| intake.take(slot, cell, faults, &place);
        match cells {
            Cells::Narrow(ids) => ids.as_array().iter().try_for_each(|&id| take(Cell::Integer(id.into()))),
            Cells::Wide(ids) => ids.as_array().iter().try_for_each(|&id| take(Cell::Integer(id))),
            Cells::Numbers(numbers) => numbers.as_array().iter().try_for_each(|&own| take(number(own))),
            Cells::Points(points) => points.as_array().iter().try_for_each(|&own| take(number(own))),
            Cells::Coded(codes, texts) => codes.as_array().iter().try_for_each(|&code| {
                require!((0..texts.len() as i64).contains(&code), "a label's code is out of range");
                let text = &texts[code as usize];
                take(if wanted == "numbers" { Cell::of_text(text) } else { Cell::Text(text) })
            }),
        }
    }

    /// A column of the wrong kind is only a note, if it is optional.
    fn keep(&mut self, raised: PyErr, is_optional: bool) -> Error {
        let py = self.object.py();
        if is_optional
            && (raised.is_instance_of::<PyTypeError>(py) || raised.is_instance_of::<PyValueError>(py))
        {
            return invalid!("it is not one column of numbers");
        }
        self.raised = Some(raised);
        Error::Interrupted
    }
}

impl Source for Frame<'_> {
    fn name(&self) -> String {
        self.object.getattr("argument").and_then(|name| name.extract()).unwrap_or_default()
    }

    fn header(&self) -> &Header {
        &self.header
    }

    fn estimated_lines(&mut self, column: usize) -> Result<f64> {
        let length = self.object.call_method1("length", (column,)).and_then(|length| length.extract());
        length.map_err(|raised| self.keep(raised, false))
    }

    fn fill(&mut self, intake: &mut Intake, faults: &mut Faults) -> Result<()> {
        intake
            .by_column(|intake, slot| self.feed(intake, slot, faults))
            .map_err(|error| error.at(self.name()))
    }
}
