//! The fields of many vertices or edges, laid out so that one can be compared with all in vector instructions.

use std::collections::BTreeMap;
use std::sync::Arc;

/// Columns that are read together. Any range may be rounded up to a multiple of this.
pub(crate) const CHUNK: usize = 8;
/// A panel may also reach past the last item, to the end of a vector of sixteen.
const PADDING: usize = 16 + CHUNK;

/// The distinct labels of a list, ascending, each with its share of the list.
pub(super) type Histogram = Arc<[(u64, f64)]>;

/// A graph's lists, by the bits of the value that stands for each.
pub(crate) type Lists = BTreeMap<u64, Histogram>;

#[derive(Debug, Default)]
pub(crate) struct FieldColumns {
    len: usize,
    /// A row of `len` and padding for each dimension.
    values: Vec<f64>,
    lists: Vec<ListColumns>,
}

#[derive(Debug)]
struct ListColumns {
    by_item: Vec<Histogram>,
    /// The labels that occur, ascending, and a padded row of shares for each.
    labels: Vec<u64>,
    shares: Vec<f64>,
}

/// The items from one of them on.
#[derive(Clone, Copy)]
pub(super) struct Items<'a> {
    values: &'a [f64],
    stride: usize,
}

impl<'a> Items<'a> {
    /// One dimension of the first `count`.
    #[inline(always)]
    pub fn run(self, at: usize, count: usize) -> &'a [f64] {
        &self.values[at * self.stride..at * self.stride + count]
    }
}

impl FieldColumns {
    /// `lists` are the dimensions that name lists.
    pub(super) fn new<'a>(
        dimensions: usize,
        lists: &[usize],
        items: impl ExactSizeIterator<Item = (&'a [f64], &'a Lists)> + Clone,
    ) -> Self {
        let (len, stride) = (items.len(), items.len() + PADDING);
        let mut values = vec![0.0; dimensions * stride];
        for (item, (own, _)) in items.clone().enumerate() {
            own.iter().enumerate().for_each(|(at, &value)| values[at * stride + item] = value);
        }
        let of_list = |&at: &usize| {
            let by_item: Vec<Histogram> = items.clone().map(|(own, lists)| lists[&own[at].to_bits()].clone()).collect();
            let mut labels: Vec<u64> =
                by_item.iter().flat_map(|histogram| histogram.iter().map(|&(label, _)| label)).collect();
            labels.sort_unstable();
            labels.dedup();
            let mut shares = vec![0.0; labels.len() * stride];
            for (item, histogram) in by_item.iter().enumerate() {
                for &(label, share) in histogram.iter() {
                    shares[labels.partition_point(|&other| other < label) * stride + item] = share;
                }
            }
            ListColumns { by_item, labels, shares }
        };
        Self { len, values, lists: lists.iter().map(of_list).collect() }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub(super) fn items_from(&self, first: usize) -> Items<'_> {
        Items { values: self.values.get(first..).unwrap_or_default(), stride: self.len + PADDING }
    }

    #[inline(always)]
    pub(super) fn histogram(&self, list: usize, item: usize) -> &[(u64, f64)] {
        &self.lists[list].by_item[item]
    }

    /// The share of a label in each item's list, unless none has it.
    #[inline(always)]
    pub(super) fn shares(&self, list: usize, label: u64) -> Option<&[f64]> {
        let list = &self.lists[list];
        list.labels
            .binary_search(&label)
            .ok()
            .map(|row| &list.shares[row * (self.len + PADDING)..][..self.len + PADDING])
    }
}
