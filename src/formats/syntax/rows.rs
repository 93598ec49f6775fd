//! Which line and which graph each row of a table belongs to. Both come in long runs, and are kept so.

use std::ops::Range;

use crate::formats::error::Result;
use crate::formats::room::Room;

#[derive(Default)]
pub(crate) struct LineNumbers {
    /// The rows that do not follow the line of the row before, with their lines.
    jumps: Vec<(usize, usize)>,
    rows: usize,
    next_line: usize,
}

impl LineNumbers {
    #[inline]
    pub fn push(&mut self, line: usize) {
        if line != self.next_line {
            self.jumps.push((self.rows, line));
        }
        (self.rows, self.next_line) = (self.rows + 1, line + 1);
    }

    pub fn len(&self) -> usize {
        self.rows
    }

    pub fn of(&self, row: usize) -> usize {
        let before = &self.jumps[..self.jumps.partition_point(|&(first, _)| first <= row)];
        before.last().map_or(1, |(first, line)| line + row - first)
    }
}

/// Takes the graph of each row in turn.
#[derive(Default)]
pub(crate) struct Grouping {
    runs: Vec<(usize, Range<usize>)>,
}

/// The rows of each graph.
#[derive(Default)]
pub(crate) struct Groups {
    runs: Vec<(usize, Range<usize>)>,
}

impl Grouping {
    #[inline]
    pub fn push(&mut self, graph: usize, room: &Room) -> Result<()> {
        match self.runs.last_mut() {
            Some((last, rows)) if *last == graph => rows.end += 1,
            last => {
                let row = last.map_or(0, |(_, rows)| rows.end);
                room.reserve(&mut self.runs, 1)?;
                self.runs.push((graph, row..row + 1));
            }
        }
        Ok(())
    }

    /// For rows that are not numbered in succession.
    pub fn push_rows(&mut self, graph: usize, rows: Range<usize>) {
        self.runs.push((graph, rows));
    }

    pub fn finish(mut self, room: &Room) -> Result<Groups> {
        // A stable sort takes a copy.
        room.claim(size_of_val(&self.runs[..]))?;
        rayon::slice::ParallelSliceMut::par_sort_by_key(&mut self.runs[..], |(graph, _)| *graph);
        Ok(Groups { runs: self.runs })
    }
}

impl Groups {
    fn runs(&self, graph: usize) -> impl Iterator<Item = Range<usize>> {
        let runs = &self.runs[self.runs.partition_point(|(own, _)| *own < graph)..];
        runs.iter().take_while(move |(own, _)| *own == graph).map(|(_, run)| run.clone())
    }

    pub fn count(&self, graph: usize) -> usize {
        self.runs(graph).map(|run| run.len()).sum()
    }

    /// In the order of the file.
    pub fn rows(&self, graph: usize) -> Vec<usize> {
        let mut rows = Vec::new();
        self.runs(graph).for_each(|run| rows.extend(run));
        rows
    }
}
