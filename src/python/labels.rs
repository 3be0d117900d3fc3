//! Columns of states, actions and numbers, on their way in and out.

use numpy::{Element, IntoPyArray, PyReadonlyArray1};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use crate::Result;
use crate::error::require;
use crate::model::{Interner, Label, Labels};

/// `rcmdp._labels.Column`: whole numbers, or positions in a list of names.
#[derive(FromPyObject)]
pub(super) enum LabelColumn<'py> {
    Narrow(PyReadonlyArray1<'py, i32>),
    Wide(PyReadonlyArray1<'py, i64>),
    Coded(PyReadonlyArray1<'py, i64>, Vec<String>),
}

impl LabelColumn<'_> {
    fn map<T: Clone>(&self, mut convert: impl FnMut(Label) -> T) -> Result<Vec<T>> {
        Ok(match self {
            Self::Narrow(numbers) => {
                numbers.as_array().iter().map(|&number| convert(number.into())).collect()
            }
            Self::Wide(numbers) => numbers.as_array().iter().map(|&number| convert(number.into())).collect(),
            Self::Coded(codes, names) => {
                let (codes, known) = (codes.as_array(), 0..names.len() as i64);
                require!(codes.iter().all(|code| known.contains(code)), "a label's code is out of range");
                let names: Vec<T> = names.iter().map(|name| convert(name.as_str().into())).collect();
                codes.iter().map(|&code| names[code as usize].clone()).collect()
            }
        })
    }

    pub fn labels(&self) -> Result<Vec<Label>> {
        self.map(|label| label)
    }

    pub fn ids(&self, interner: &mut Interner) -> Result<Vec<u32>> {
        self.map(|label| interner.id(label))
    }
}

/// A copy, which stays as it is whatever other Python threads do once the GIL is released.
pub(super) fn owned<T: Element + Copy>(array: &PyReadonlyArray1<'_, T>) -> Vec<T> {
    array.as_array().to_vec()
}

pub(super) fn array<'py, T: Element>(
    py: Python<'py>,
    values: impl IntoIterator<Item = T>,
) -> Bound<'py, PyAny> {
    Vec::from_iter(values).into_pyarray(py).into_any()
}

/// An array if they are all whole numbers, and otherwise a list of their names.
pub(super) fn listed<'py>(py: Python<'py>, labels: &Labels) -> PyResult<Bound<'py, PyAny>> {
    match labels.iter().map(|label| label.as_integer()).collect::<Option<Vec<_>>>() {
        Some(numbers) => Ok(array(py, numbers)),
        None => labels.iter().map(|label| label.to_string()).collect::<Vec<_>>().into_bound_py_any(py),
    }
}
