//! Decides whether the words route pays, and counts the words of both sides when it does.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rayon::prelude::*;

use super::method::{Method, prescribed_route};
use crate::config::{Device, Route};
use crate::context::Context;
use crate::prepare::UniqueGraph;
use crate::routes::words::{self, Alphabet, MOST_GRAPHS, Vocabulary, WordFeatures, count_words};
use crate::routes::{Cost, GraphBlock, Pairs, SortedGraphs, closed_form};

/// Below this many graphs, even trying the route costs more than it could save.
const FEWEST_GRAPHS: usize = 256;
/// Graphs whose words are counted to estimate the cost. All but one must have few enough.
const TRIAL: usize = 6;
/// Graphs whose words are counted to find the common ones: each then shows up about ten times.
const SAMPLE: usize = 128;
/// With more words than this in the mean graph, memory grows and the largest graphs have too many.
const MOST_MEAN_WORDS: f64 = 2000.0;
/// Longer words are too many.
const MOST_STEPS: usize = 6;
/// Words must promise this share of the other routes' time, since some pairs will go to those all the same.
const PROMISED_SHARE: f64 = 0.8;

/// How a side's words would be counted, and the counts once some request has paid for them.
#[derive(Debug)]
pub(super) struct WordPlan {
    /// For a bandwidth above 0.
    band: Option<Alphabet>,
    steps: usize,
    words_a_graph: f64,
    counted: OnceLock<(Vocabulary, Vec<Option<WordFeatures>>)>,
    /// Estimated nanoseconds of the requests against this side that were too small to count its words for.
    spent_without: AtomicU64,
}

/// Both sides of a request in the columns' vocabulary.
pub(crate) struct WordTables<'a> {
    pub vocabulary: &'a Vocabulary,
    columns: &'a [Option<WordFeatures>],
    rows: Option<Vec<Option<WordFeatures>>>,
    pub cost: Cost,
}

/// What `look` finds for about `count` graphs, spread over the side.
fn sample<T: Send>(all: &GraphBlock, count: usize, look: impl Fn(&UniqueGraph) -> Option<T> + Sync) -> Vec<T> {
    let graphs: Vec<_> = all.graphs.iter().skip(all.len() / (2 * count)).step_by(all.len().div_ceil(count)).collect();
    graphs.par_iter().filter(|graph| words::applies_to(graph)).filter_map(|graph| look(graph)).collect()
}

impl WordPlan {
    /// For sorted graphs whose own Gram matrix would be faster by words than in `time_without` them.
    pub fn new(
        context: Context<'_>,
        all: &GraphBlock,
        time_without: f64,
        steps_taken: impl FnOnce(Pairs<'_>, Method) -> Option<usize>,
    ) -> Option<Self> {
        let (similarity, runtime) = (context.similarity(), context.runtime);
        let forced = runtime.tuning.route.map(|route| matches!(route, Route::Words | Route::GpuProduct));
        let is_of_labels = similarity.vertex_kernel.is_none() && !similarity.has_layers;
        let has_other_route = runtime.device == Device::Gpu && forced != Some(true)
            || prescribed_route(context).is_some()
            || closed_form::applies(context);
        if !is_of_labels || has_other_route || !forced.unwrap_or(all.len() >= FEWEST_GRAPHS) {
            return None;
        }
        let band = if similarity.bandwidth > 0 { Some(Alphabet::new(similarity, all)?) } else { None };
        // Some rather slow graphs show how many steps will serve most. The others take the packed route.
        let slow = all.graphs[all.len() * 3 / 4..].iter().filter(|graph| words::applies_to(graph));
        let slow = Some(GraphBlock::of(slow.take(MOST_GRAPHS / 2).cloned())).filter(|slow| slow.len() > 0)?;
        let method = Method::in_f32(context, Pairs::within(&slow), Route::Packed)?;
        let steps = steps_taken(Pairs::within(&slow), method).filter(|&steps| steps <= MOST_STEPS)?;
        let counts = sample(all, TRIAL, |graph| match &band {
            Some(alphabet) => alphabet.expected_words(graph, 2 * steps),
            None => count_words(graph, 2 * steps, None).map(|words| words.len()),
        });
        let (words_a_graph, graphs) =
            (counts.iter().sum::<usize>() as f64 / counts.len().max(1) as f64, all.len() as f64);
        let are_few = words_a_graph <= MOST_MEAN_WORDS && counts.len() + 1 >= TRIAL;
        let plan = Self { band, steps, words_a_graph, counted: OnceLock::new(), spent_without: 0.into() };
        let time = plan.time(graphs + SAMPLE as f64, graphs * graphs / 2.0);
        forced.unwrap_or(are_few && time < PROMISED_SHARE * time_without).then_some(plan)
    }

    /// Estimated nanoseconds for counting the words of so many `graphs`, and for so many `pairs`.
    pub fn time(&self, graphs: f64, pairs: f64) -> f64 {
        words::estimate(self.words_a_graph, graphs, pairs).time()
    }

    /// The words of `columns`, whose plan this is, and of other `rows`, if they pay for so many `pairs`.
    pub fn tables<'a>(
        &'a self,
        context: Context<'_>,
        (rows, columns): (Option<&SortedGraphs>, &SortedGraphs),
        pairs: f64,
        time_without: f64,
    ) -> Option<WordTables<'a>> {
        let (band, known) = (self.band.as_ref(), self.counted.get());
        let uncounted = rows.map_or(0, |rows| rows.all.len()) + if known.is_some() { 0 } else { columns.all.len() };
        let cost = words::estimate(self.words_a_graph, uncounted as f64, pairs);
        // No single query repays counting the fitted set, but many do: it is done once they have cost as much.
        let spent = if known.is_some() { 0.0 } else { self.spent_without.load(Relaxed) as f64 };
        if context.runtime.tuning.route.is_none() && cost.time() > time_without + spent {
            self.spent_without.fetch_add(time_without as u64, Relaxed);
            return None;
        }
        let _held = context.runtime.budget.hold(cost.scratch).ok()?;
        let features = |side: &SortedGraphs, vocabulary: &Vocabulary| {
            let of_block = |block: &GraphBlock| {
                let applies = block.graphs.iter().all(|graph| words::applies_to(graph));
                (applies && !context.runtime.monitor.is_cancelled())
                    .then(|| WordFeatures::new(block, vocabulary, band))?
            };
            side.blocks.par_iter().map(of_block).collect::<Vec<_>>()
        };
        let (vocabulary, columns) = match known {
            Some(known) => known,
            None => {
                let sample = sample(&columns.all, SAMPLE, |graph| count_words(graph, 2 * self.steps, band));
                let vocabulary = Vocabulary::new(&sample, self.steps);
                let features = features(columns, &vocabulary);
                context.runtime.monitor.check().ok()?;
                // Not inside `get_or_init`: a thread that blocked there could be one that this work waits for.
                self.counted.get_or_init(|| (vocabulary, features))
            }
        };
        Some(WordTables { vocabulary, columns, rows: rows.map(|rows| features(rows, vocabulary)), cost })
    }
}

impl WordTables<'_> {
    /// Those of a block of rows and a block of columns, if both have theirs.
    pub fn of(&self, row: usize, column: usize) -> Option<(&WordFeatures, &WordFeatures)> {
        self.rows.as_deref().unwrap_or(self.columns)[row].as_ref().zip(self.columns[column].as_ref())
    }
}
