//! GraphML files, each with one graph or several.

mod document;
mod field;
mod keys;
mod meanings;

use std::collections::BTreeSet;
use std::sync::OnceLock;

use document::{Document, Fault, GraphElement};
use meanings::Meanings;
use rayon::prelude::*;

use crate::formats::ReadOptions;
use crate::formats::dataset::{Found, Item};
use crate::formats::error::{FileError, Result};
use crate::formats::layout::Layout;
use crate::formats::room::GRAPH_BYTES;
use crate::formats::source::Entry;

/// Lines are counted up to every so many bytes. A table of all lines could be eight times the file.
const LINE_STRIDE: usize = 1024;

/// The graphs of one file, and the names of its keys.
#[derive(Default)]
struct Contents {
    items: Vec<Item>,
    graph_keys: Vec<String>,
    unused_keys: Vec<String>,
}

pub(super) fn read(layout: &Layout, options: &ReadOptions) -> Result<Found> {
    let files: Vec<_> = layout.files.par_iter().map(|file| read_file(file, layout.files.len() == 1, options)).collect();
    let (mut found, mut graph_keys, mut unused) = (Found::default(), BTreeSet::new(), BTreeSet::new());
    for contents in files {
        let contents = contents?;
        found.graphs.extend(contents.items);
        graph_keys.extend(contents.graph_keys);
        unused.extend(contents.unused_keys);
    }
    found.note_unused(&layout.path, unused);
    Ok(Found { graph_fields: graph_keys.into_iter().collect(), ..found })
}

fn read_file(entry: &Entry, alone: bool, options: &ReadOptions) -> Result<Contents> {
    let unreadable = |error| {
        let item = Item { name: entry.stem().into(), target: None, built: Err(error) };
        Ok(Contents { items: vec![item], ..Contents::default() })
    };
    let file = match entry.text(|text| text.into_bytes()) {
        Ok(bytes) => File { entry, bytes, lines_above: OnceLock::new() },
        Err(error) => return unreadable(error),
    };
    let text =
        str::from_utf8(&file.bytes).map_err(|error| (error.valid_up_to(), "is not UTF-8; save it as UTF-8".into()));
    let parsed = text.and_then(|text| Document::parse(text, &entry.room));
    entry.room.check()?;
    let document = match parsed {
        Ok(document) if document.graphs.is_empty() => return unreadable(entry.error("holds no <graph>; remove it")),
        Ok(document) => document,
        // One row cannot stand for several graphs.
        Err(fault) if file.bytes.windows(7).filter(|tag| *tag == b"<graph ").count() > 1 => {
            return Err(file.error(fault));
        }
        Err(fault) => return unreadable(file.error(fault)),
    };
    let meanings = match Meanings::of(&document, options) {
        Ok(meanings) => meanings,
        Err(problem) => return unreadable(entry.error(problem)),
    };
    entry.room.claim(document.graphs.len() * GRAPH_BYTES)?;
    let item = |(index, graph): (usize, &GraphElement)| {
        let own = if graph.own.id.is_empty() { (index + 1).to_string() } else { graph.own.id.clone() };
        let name = match document.graphs.len() {
            1 => entry.stem().into(),
            _ if alone => own,
            _ => format!("{}/{own}", entry.stem()),
        };
        let target = meanings.class(graph);
        // A key's default is copied for every graph.
        let bytes = meanings.bytes_to_build(graph) + target.map_or(0, str::len);
        let built = entry.room.lend(bytes, || meanings.graph(graph, &file, options));
        Item { name, target: target.filter(|_| entry.room.check().is_ok()).map(String::from), built }
    };
    Ok(Contents {
        items: document.graphs.par_iter().enumerate().map(item).collect(),
        graph_keys: field::names(&document.keys.list, "graph").into_iter().map(String::from).collect(),
        unused_keys: meanings.unused(&document),
    })
}

struct File<'a> {
    entry: &'a Entry,
    bytes: Vec<u8>,
    lines_above: OnceLock<Vec<usize>>,
}

impl File<'_> {
    fn error(&self, (at, problem): Fault) -> FileError {
        let lines = |text: &[u8]| text.iter().filter(|&&byte| byte == b'\n').count();
        let above = self.lines_above.get_or_init(|| {
            let counts = self.bytes.chunks(LINE_STRIDE).scan(0, |count, text| {
                *count += lines(text);
                Some(*count)
            });
            [0].into_iter().chain(counts).collect()
        });
        let at = at.min(self.bytes.len());
        self.entry.error(problem).at(1 + above[at / LINE_STRIDE] + lines(&self.bytes[at - at % LINE_STRIDE..at]))
    }
}
