//! What reading merged, filled in or passed over in each graph, and the notes that say so for a whole set.

use std::ops::{Index, IndexMut};

use super::dataset::Item;
use super::error::quoted;
use crate::message::Message;

/// Each is counted in edges or vertices.
#[derive(Clone, Copy)]
pub(super) enum Remark {
    Merged,
    Unweighted,
    UnlabelledVertices,
    UnlabelledEdges,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Remarks([usize; 4]);

impl Index<Remark> for Remarks {
    type Output = usize;

    fn index(&self, remark: Remark) -> &usize {
        &self.0[remark as usize]
    }
}

impl IndexMut<Remark> for Remarks {
    fn index_mut(&mut self, remark: Remark) -> &mut usize {
        &mut self.0[remark as usize]
    }
}

impl Remarks {
    /// The labels if none is missing. Otherwise a graph has none, unless they are `required`: then the error is the
    /// place of the first that is missing.
    pub fn complete(
        &mut self,
        labels: Vec<Option<i64>>,
        kind: Remark,
        required: bool,
    ) -> Result<Option<Vec<i64>>, usize> {
        self[kind] = labels.iter().filter(|label| label.is_none()).count();
        match labels.iter().position(Option::is_none) {
            Some(place) if required => Err(place),
            _ => Ok(labels.into_iter().collect()),
        }
    }

    /// A weight that is missing is 1.
    pub fn weights(&mut self, weights: impl Iterator<Item = Option<f64>>) -> Vec<f64> {
        let counted = weights.inspect(|weight| self[Remark::Unweighted] += usize::from(weight.is_none()));
        counted.map(|weight| weight.unwrap_or(1.0)).collect()
    }
}

pub(super) fn notes(path: &str, graphs: &[Item]) -> Vec<Message> {
    let sentences = [
        (
            Remark::Merged,
            "parallel edges were merged, so each counts once",
            "; give one edge a weight if their number matters",
        ),
        (Remark::Unweighted, "edges without a weight were given the weight 1", ""),
        (
            Remark::UnlabelledVertices,
            "some vertices have no label, so their graphs were read without vertex labels",
            "",
        ),
        (Remark::UnlabelledEdges, "some edges have no label, so their graphs were read without edge labels", ""),
    ];
    let note = |(remark, what, remedy): (Remark, &str, &str)| {
        let count = |item: &Item| item.built.as_ref().map_or(0, |built| built.remarks[remark]);
        let first = quoted(&graphs.iter().find(|item| count(item) > 0)?.name);
        let total: usize = graphs.iter().map(count).sum();
        Some(format!("{path}: {what} ({total} in all, the first in graph {first}){remedy}").into())
    };
    sentences.into_iter().filter_map(note).collect()
}
