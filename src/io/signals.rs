//! Columns of a table that are signals for as long as their cells are numbers.

use super::header::Header;
use super::table::Line;
use crate::model::limits;

/// The first column is the reward, in which a cell that is no number is a fault.
pub(super) struct SignalColumns(Vec<Candidate>);

struct Candidate {
    column: usize,
    name: String,
    payoffs: Result<Vec<f64>, String>,
}

/// Each name with its payoffs, or with the reason that it has none.
type Named<T> = Vec<(String, T)>;

impl SignalColumns {
    pub fn new(header: &Header, columns: &[usize]) -> Self {
        let candidate = |&column: &usize| Candidate {
            column,
            name: header.names[column].clone(),
            payoffs: Ok(Vec::new()),
        };
        Self(columns.iter().map(candidate).collect())
    }

    pub fn read(&mut self, line: &mut Line) {
        for (index, Candidate { column, name, payoffs }) in self.0.iter_mut().enumerate() {
            let Ok(values) = payoffs else { continue };
            match line.number(*column).and_then(|payoff| limits::check_payoff(name, payoff).map(|()| payoff))
            {
                Ok(payoff) => values.push(payoff),
                Err(error) if index == 0 => values.push(line.or(0.0, |_| Err(error))),
                Err(error) => *payoffs = Err(format!("on line {}, {error}", line.number)),
            }
        }
    }

    /// The signals, and the columns that are none.
    pub fn finish(self) -> (Named<Vec<f64>>, Named<String>) {
        let (mut signals, mut unusable) = (Vec::new(), Vec::new());
        for Candidate { name, payoffs, .. } in self.0 {
            match payoffs {
                Ok(payoffs) => signals.push((name, payoffs)),
                Err(cause) => unusable.push((name, cause)),
            }
        }
        (signals, unusable)
    }
}
