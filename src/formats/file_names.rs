//! What the names of a folder's files say about their parts in a set, and about their order.

use std::collections::BTreeMap;

use super::error::Result;
use super::source::Entry;

/// How the names of tables end, before the extension.
pub(super) const EDGE_TABLES: &[&str] = &["edges", "edgelist", "edge_list"];
pub(super) const VERTEX_TABLES: &[&str] = &["vertices", "nodes", "node_labels", "vertex_labels"];
pub(super) const CLASS_TABLES: &[&str] = &["classes", "graphs", "labels", "targets", "participants"];
/// And those of the files of a TU set.
pub(super) const TU_PARTS: &[&str] = &[
    "A",
    "graph_indicator",
    "node_labels",
    "node_attributes",
    "edge_labels",
    "edge_attributes",
    "graph_labels",
    "graph_attributes",
];

/// The vertex tables of several edge tables: one for them all, or each one's own in their order.
pub(super) fn paired(edge_tables: &[Entry], vertex_tables: Vec<Entry>) -> Result<Vec<Entry>> {
    let subject = |file: &Entry, endings| before_ending(file.stem(), endings).unwrap_or(file.stem()).to_owned();
    let mut by_subject: BTreeMap<_, _> =
        vertex_tables.iter().map(|table| (subject(table, VERTEX_TABLES), table)).collect();
    let own: Vec<_> = edge_tables.iter().map(|edges| by_subject.remove(&subject(edges, EDGE_TABLES))).collect();
    if vertex_tables.len() <= 1 && own.iter().all(Option::is_none) {
        return Ok(vertex_tables);
    }
    if let Some(spare) = by_subject.values().next() {
        return Err(spare.error("is a vertex table without an edge table of the same name; add one, or remove it"));
    }
    let missing = |edges: &Entry| edges.error("has no vertex table of the same name, as the others do; add one");
    own.into_iter().zip(edge_tables).map(|(table, edges)| table.cloned().ok_or_else(|| missing(edges))).collect()
}

pub(super) fn resembles_tu_part(file: &Entry) -> bool {
    let name = file.base().to_lowercase();
    ["label", "lable", "attr", "class", "weight", "node", "edge"].iter().any(|word| name.contains(word))
        && !name.contains("readme")
}

/// An edge table's name without the word that says so.
pub(super) fn subject_of(edge_table: &Entry) -> Option<&str> {
    before_ending(edge_table.stem(), EDGE_TABLES)
}

pub(super) fn ends_with(name: &str, ending: &str) -> bool {
    name.len()
        .checked_sub(ending.len())
        .and_then(|at| name.get(at..))
        .is_some_and(|end| end.eq_ignore_ascii_case(ending))
}

/// What stands before the last word of a name, if that is one of the `endings`. Gephi puts it in brackets.
pub(super) fn before_ending<'a>(name: &'a str, endings: &[&str]) -> Option<&'a str> {
    let name = name.trim_end_matches(']');
    let mut before = endings.iter().filter(|word| ends_with(name, word)).map(|word| &name[..name.len() - word.len()]);
    let whole_word = before.find(|before| !before.ends_with(char::is_alphanumeric))?;
    Some(whole_word.trim_end_matches(|letter: char| !letter.is_alphanumeric()))
}

/// With its final slash.
pub(super) fn folder_of(name: &str) -> &str {
    &name[..name.rfind('/').map_or(0, |slash| slash + 1)]
}

/// Sorts numbers within names by value, so that sub-2 comes before sub-10.
pub(super) fn natural_order(name: &str) -> Vec<u8> {
    let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    let padding = |run: &[u8]| if run[0].is_ascii_digit() { 20usize.saturating_sub(run.len()) } else { 0 };
    runs.flat_map(|run| std::iter::repeat_n(b'0', padding(run)).chain(run.iter().copied())).collect()
}
