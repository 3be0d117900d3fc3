//! The transitions of one step, in compressed sparse rows.

use std::ops::Range;

use super::Payoffs;

/// One step of a model, or every step of a stationary one.
///
/// A *row* is a state with one of its actions, and an *entry* is one outcome of a row. Rows are sorted by state
/// and action, and the entries of a row by next node.
#[derive(Clone, Debug, Default)]
pub(crate) struct Layer {
    /// For each node its first row, and then the number of rows.
    pub first_row: Vec<u32>,
    pub action: Vec<u32>,
    /// For each row its first entry, and then the number of entries.
    pub first_entry: Vec<usize>,
    pub next: Vec<u32>,
    pub probability: Vec<f64>,
    /// Each row's own radius, with NaN where the problem's applies.
    pub radius: Option<Vec<f64>>,
    /// Each row's total count, in a model that was given as counts.
    pub draws: Option<Vec<f64>>,
    /// One for each column of the model.
    pub payoffs: Vec<Payoffs>,
}

impl Layer {
    pub fn row_count(&self) -> usize {
        self.action.len()
    }

    pub fn entry_count(&self) -> usize {
        self.next.len()
    }

    /// Empty where the node is terminal.
    #[inline]
    pub fn rows(&self, node: usize) -> Range<usize> {
        self.first_row[node] as usize..self.first_row[node + 1] as usize
    }

    #[inline]
    pub fn entries(&self, row: usize) -> Range<usize> {
        self.first_entry[row]..self.first_entry[row + 1]
    }

    pub fn row_of(&self, node: usize, action: usize) -> Option<usize> {
        let rows = self.rows(node);
        Some(rows.start + self.action[rows].binary_search(&(action as u32)).ok()?)
    }

    pub fn node_of(&self, row: usize) -> usize {
        self.first_row.partition_point(|&first| first as usize <= row) - 1
    }

    /// Any one outcome of a row, which tells the copy that all of them lie in.
    #[inline]
    pub fn any_next(&self, row: usize) -> usize {
        self.next[self.first_entry[row]] as usize
    }

    pub fn lists(&self, row: usize, node: u32) -> bool {
        self.next[self.entries(row)].binary_search(&node).is_ok()
    }
}
