//! Which line and which graph each row of a table belongs to. Both come in long runs, and are kept so.

use std::ops::Range;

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
    pub fn push(&mut self, graph: usize) {
        match self.runs.last_mut() {
            Some((last, rows)) if *last == graph => rows.end += 1,
            last => {
                let row = last.map_or(0, |(_, rows)| rows.end);
                self.runs.push((graph, row..row + 1));
            }
        }
    }

    /// For rows that are not numbered in succession.
    pub fn push_rows(&mut self, graph: usize, rows: Range<usize>) {
        self.runs.push((graph, rows));
    }

    pub fn finish(mut self) -> Groups {
        rayon::slice::ParallelSliceMut::par_sort_by_key(&mut self.runs[..], |(graph, _)| *graph);
        Groups { runs: self.runs }
    }
}

impl Groups {
    /// In the order of the file.
    pub fn rows(&self, graph: usize) -> Vec<usize> {
        let runs = &self.runs[self.runs.partition_point(|(own, _)| *own < graph)..];
        let mut rows = Vec::new();
        runs.iter().take_while(|(own, _)| *own == graph).for_each(|(_, run)| rows.extend(run.clone()));
        rows
    }
}
