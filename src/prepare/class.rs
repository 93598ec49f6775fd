//! Runs of vertices that the band does not tell apart.

use std::ops::Range;

use super::similarity::{Key, Similarity};

/// A run of vertices with one key.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Class {
    pub key: Key,
    pub start: u32,
    pub end: u32,
}

impl Class {
    pub fn vertices(&self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// The runs of equal keys in the sorted `keys`.
    pub fn runs(keys: &[Key]) -> Vec<Self> {
        let mut end = 0;
        let class = |run: &[Key]| {
            end += run.len() as u32;
            Self { key: run[0], start: end - run.len() as u32, end }
        };
        keys.chunk_by(|a, b| a == b).map(class).collect()
    }

    /// The same, cut further wherever two neighbours, given by their places, are not `alike`.
    pub fn runs_by(keys: &[Key], alike: impl Fn(usize, usize) -> bool) -> Vec<Self> {
        let mut classes: Vec<Self> = Vec::new();
        for (at, &key) in keys.iter().enumerate() {
            match classes.last_mut() {
                Some(last) if last.key == key && alike(at - 1, at) => last.end += 1,
                _ => classes.push(Self { key, start: at as u32, end: at as u32 + 1 }),
            }
        }
        classes
    }

    /// The index of each vertex's class, for `size` vertices. Padding after the last class gets 0.
    pub fn by_vertex(classes: &[Self], size: usize) -> Vec<usize> {
        let mut class_of = vec![0; size];
        classes.iter().enumerate().for_each(|(index, class)| class_of[class.vertices()].fill(index));
        class_of
    }

    /// For each class of `these`, the classes of `those` in its band.
    #[inline]
    pub fn bands<'a>(
        these: &'a [Self],
        those: &'a [Self],
        similarity: &'a Similarity,
    ) -> impl Iterator<Item = Range<usize>> {
        let (mut first, mut end) = (0, 0);
        these.iter().map(move |class| {
            let band = similarity.band(class.key, class.key);
            while those.get(first).is_some_and(|other| other.key < *band.start()) {
                first += 1;
            }
            end = end.max(first);
            while those.get(end).is_some_and(|other| other.key <= *band.end()) {
                end += 1;
            }
            first..end
        })
    }

    /// The vertices of a range of classes.
    #[inline]
    pub fn span(classes: &[Self], range: Range<usize>) -> Range<usize> {
        if range.is_empty() { 0..0 } else { classes[range.start].start as usize..classes[range.end - 1].end as usize }
    }
}
