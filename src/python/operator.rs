//! The robust operator on arrays.

use std::sync::{Mutex, PoisonError};

use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use super::bridge::{Run, detached};
use super::labels::{array, owned};
use crate::model::{Ball, Coordinates, RowBatch, ball_from_name};
use crate::{PreparedRows, Result, WorstLaws};

type Floats<'py> = PyReadonlyArray1<'py, f64>;

/// `rcmdp._operator.Batch`.
#[derive(FromPyObject)]
struct Batch<'py> {
    outcomes: usize,
    first_entry: PyReadonlyArray1<'py, usize>,
    next: PyReadonlyArray1<'py, u32>,
    probability: Option<Floats<'py>>,
    bounds: Option<(Floats<'py>, Floats<'py>)>,
    ball: String,
    radius: f64,
    radii: Option<Floats<'py>>,
    coordinates: Option<PyReadonlyArray2<'py, f64>>,
}

impl Batch<'_> {
    fn rows(&self) -> Result<RowBatch> {
        let probability = self.probability.as_ref().map(owned);
        let mut rows =
            RowBatch::sparse(self.outcomes, owned(&self.first_entry), owned(&self.next), probability);
        if let Some((lower, upper)) = &self.bounds {
            rows = rows.intervals(owned(lower), owned(upper));
        }
        if let Some(points) = &self.coordinates {
            let mut coordinates = Coordinates::new();
            for (outcome, point) in points.as_array().rows().into_iter().enumerate() {
                coordinates.add(outcome, &point.to_vec()).map_err(|error| error.at("coordinates"))?;
            }
            rows = rows.coordinates(coordinates);
        }
        let rows = rows.ball(ball_from_name(&self.ball, Ball::default())?).radius(self.radius);
        Ok(self.radii.iter().map(owned).fold(rows, RowBatch::radii))
    }
}

#[pyclass(frozen, name = "PreparedRows", module = "rcmdp._native")]
pub(super) struct NativeRows(Mutex<PreparedRows>);

impl NativeRows {
    fn call<T: Send>(&self, values: &Floats, job: fn(&mut PreparedRows, &[f64]) -> Result<T>) -> PyResult<T> {
        let (py, values) = (values.py(), owned(values));
        // The rows keep to their own number of threads, if they were given one.
        detached(py, || job(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner), &values))
    }
}

#[pymethods]
impl NativeRows {
    #[new]
    fn new(py: Python<'_>, batch: Batch<'_>, run: Run<'_>) -> PyResult<Self> {
        let rows = batch.rows()?;
        Ok(Self(Mutex::new(run.whole(py, |solver, _| solver.prepare(rows))?)))
    }

    fn worst_case<'py>(&self, values: Floats<'py>) -> PyResult<Bound<'py, PyAny>> {
        Ok(self.call(&values, PreparedRows::worst_case)?.into_pyarray(values.py()).into_any())
    }

    /// The probabilities, the outcomes and the first entries, as SciPy takes them.
    fn worst_laws<'py>(&self, values: Floats<'py>) -> PyResult<[Bound<'py, PyAny>; 3]> {
        let (py, WorstLaws { first_entry, next, probability }) =
            (values.py(), self.call(&values, PreparedRows::worst_laws)?);
        let first_entry = first_entry.into_iter().map(|entry| entry as i64);
        Ok([array(py, probability), array(py, next.into_iter().map(i64::from)), array(py, first_entry)])
    }
}
