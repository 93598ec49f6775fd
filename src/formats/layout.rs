//! Recognises a format by names and layout, and finds the files that belong to it.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::ReadOptions;
use super::error::{FileError, Result, listed};
use super::readers::{has_smiles_column, looks_like_matrix};
use super::room::Room;
use super::source::Entry;
use crate::message::{Message, OptionName, message};

const TABLES: &[&str] = &["csv", "tsv", "tab"];
const PLAIN_TEXT: &[&str] = &["txt", "dat", "edges", "edgelist"];
const GRAPHML: &[&str] = &["graphml"];
const SDF: &[&str] = &["sdf", "sd", "mol"];
pub(super) const SMILES: &[&str] = &["smi", "smiles", "ism", "cxsmiles"];
const NPY: &[&str] = &["npy"];

/// How the names of tables end, before the extension.
const EDGE_TABLES: &[&str] = &["edges", "edgelist", "edge_list"];
const VERTEX_TABLES: &[&str] = &["vertices", "nodes", "node_labels", "vertex_labels"];
const CLASS_TABLES: &[&str] = &["classes", "graphs", "labels", "targets", "participants"];

const EXPECTED: &str = "give a TU or OGB folder, an edge table or a table of SMILES (.csv, .tsv), adjacency matrices \
                        (.npy, .csv), .smi, .sdf, .graphml, or a folder or .zip of these";

/// Saved models hold these names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Format {
    Tu,
    Ogb,
    EdgeTable,
    Matrices,
    Sdf,
    Smiles,
    #[serde(rename = "graphml")]
    GraphMl,
}

impl Format {
    /// Whether its vertices and edges have fields that are chosen by name.
    pub fn has_fields(self) -> bool {
        matches!(self, Self::EdgeTable | Self::GraphMl)
    }

    pub fn has_molecules(self) -> bool {
        matches!(self, Self::Sdf | Self::Smiles)
    }

    pub fn has_weights(self) -> bool {
        self.has_fields() || self == Self::Matrices
    }
}

pub(super) struct Layout {
    pub path: String,
    pub format: Format,
    /// In natural order, and named from the deepest folder that holds them all.
    pub files: Vec<Entry>,
    pub vertex_table: Option<Entry>,
    pub class_table: Option<Entry>,
    pub room: Arc<Room>,
}

impl Layout {
    pub fn of(path: &Path, options: &ReadOptions) -> Result<Self> {
        let room = Arc::new(Room::new(path.display()));
        room.unless_refused(Self::within(path, options, &room))
    }

    fn within(path: &Path, options: &ReadOptions, room: &Arc<Room>) -> Result<Self> {
        let metadata = fs::metadata(path).map_err(|error| FileError::unreadable(path.display(), error))?;
        let on_disk = |path| Entry::on_disk(path, room);
        let file = on_disk(path);
        let mut layout = match () {
            () if metadata.is_dir() => Self::of_many(path, Entry::in_folder(path, room)?, room)?,
            () if !metadata.is_file() => return Err(file.error("is a pipe or a device; save its data as a file")),
            () if file.has_extension(&["zip", "npz"]) => Self::of_many(path, Entry::in_archive(path, room)?, room)?,
            () => Self::new(path, format_of_file(&file)?, vec![file], room),
        };
        if options.smiles_field.is_some() && matches!(&layout.files[..], [file] if is_table(file)) {
            layout.format = Format::Smiles;
        }
        if options.vertex_table.is_some() && layout.format != Format::EdgeTable {
            return Err(layout.misplaced(OptionName::VertexTable, "edge tables"));
        }
        layout.vertex_table = options.vertex_table.as_deref().map(on_disk).or(layout.vertex_table);
        layout.class_table = options.class_table.as_deref().map(on_disk).or(layout.class_table);
        Ok(layout)
    }

    fn new(path: &Path, format: Format, mut files: Vec<Entry>, room: &Arc<Room>) -> Self {
        files.sort_by_cached_key(|file| (natural_order(&file.name), file.name.clone()));
        let mut shared = files.first().map_or("", |file| folder_of(&file.name));
        while !files.iter().all(|file| file.name.starts_with(shared)) {
            shared = folder_of(&shared[..shared.len() - 1]);
        }
        let shared = shared.len();
        files.iter_mut().for_each(|file| file.name.replace_range(..shared, ""));
        Self {
            path: path.display().to_string(),
            format,
            files,
            vertex_table: None,
            class_table: None,
            room: room.clone(),
        }
    }

    fn of_many(path: &Path, mut files: Vec<Entry>, room: &Arc<Room>) -> Result<Self> {
        let at_most_one = |what: &str, mut found: Vec<Entry>| match found.len() {
            0 | 1 => Ok(found.pop()),
            _ => {
                let names = listed(found.iter().map(|file| &file.name));
                Err(FileError::new(path.display(), format!("holds several {what} ({names}); give one")))
            }
        };
        let marks =
            files.iter().filter(|file| is_tu_edges(file) || file.base().eq_ignore_ascii_case("num-node-list.csv"));
        if let Some(mark) = at_most_one("data sets", marks.cloned().collect())? {
            let (format, prefix, extension) = match mark.has_extension(&["txt"]) {
                true => (Format::Tu, &mark.name[..mark.name.len() - "A.txt".len()], "txt"),
                false => (Format::Ogb, folder_of(&mark.name), "csv"),
            };
            files.retain(|file| file.name.starts_with(prefix) && file.has_extension(&[extension]));
            return Ok(Self::new(path, format, files, room));
        }
        if let Some(part) = files.iter().find(|file| ends_with(&file.name, "_graph_indicator.txt")) {
            return Err(part.error("belongs to a TU set whose NAME_A.txt is missing; add it"));
        }

        files.retain(|file| !["readme", "license"].iter().any(|name| file.base().to_lowercase().starts_with(name)));
        let mut table = |what: &str, endings: &[&str]| {
            let is_it = |file: &mut Entry| is_table(file) && endings.iter().any(|end| ends_with_word(file.stem(), end));
            at_most_one(what, files.extract_if(.., is_it).collect())
        };
        let edge_table = table("edge tables", EDGE_TABLES)?;
        let (vertex_table, class_table) =
            (table("vertex tables", VERTEX_TABLES)?, table("class tables", CLASS_TABLES)?);
        let (format, files) = match edge_table {
            Some(edges) => (Format::EdgeTable, vec![edges]),
            None => graph_files(path, &files)?,
        };
        let vertex_table = vertex_table.filter(|_| format == Format::EdgeTable);
        Ok(Self { vertex_table, class_table, ..Self::new(path, format, files, room) })
    }

    /// The file whose name ends so, in any case.
    pub fn file_ending(&self, ending: &str) -> Option<&Entry> {
        self.files.iter().filter(|file| ends_with(&file.name, ending)).min_by_key(|file| file.name.len())
    }

    pub fn files_on_disk(&self) -> Vec<PathBuf> {
        let files = self.files.iter().chain(&self.vertex_table).chain(&self.class_table);
        files.filter_map(Entry::path_on_disk).map(PathBuf::from).collect()
    }

    pub fn error(&self, problem: impl Into<Message>) -> FileError {
        FileError::new(&self.path, problem)
    }

    pub fn misplaced(&self, option: impl Into<Message>, scope: &str) -> FileError {
        let format = match self.format {
            Format::Tu => "a TU set",
            Format::Ogb => "an OGB set",
            Format::EdgeTable => "an edge table",
            Format::Matrices => "adjacency matrices",
            Format::Sdf => "SDF",
            Format::Smiles => "SMILES",
            Format::GraphMl => "GraphML",
        };
        self.error(message!["is read as {format}, and ", option, " applies only to {scope}; leave it out"])
    }
}

fn format_of_file(file: &Entry) -> Result<Format> {
    match () {
        () if is_tu_edges(file) => Err(file.error("is one part of a TU set; give its folder")),
        () if file.has_extension(GRAPHML) || file.has_extension(&["xml"]) => Ok(Format::GraphMl),
        () if file.has_extension(SDF) => Ok(Format::Sdf),
        () if file.has_extension(SMILES) || is_table(file) && has_smiles_column(file)? => Ok(Format::Smiles),
        () if file.has_extension(NPY) || is_table(file) && looks_like_matrix(file)? => Ok(Format::Matrices),
        () if is_table(file) => Ok(Format::EdgeTable),
        () => Err(file.error(format!("has no name that tells its format; {EXPECTED}"))),
    }
}

/// The files that hold graphs. Tables are taken for notes beside GraphML and SDF, and .smi and plain text beside anything.
fn graph_files(path: &Path, files: &[Entry]) -> Result<(Format, Vec<Entry>)> {
    let with = |extensions: &[&str]| {
        let found: Vec<Entry> = files.iter().filter(|file| file.has_extension(extensions)).cloned().collect();
        (!found.is_empty()).then_some(found)
    };
    let mut kinds: Vec<Vec<Entry>> = [GRAPHML, SDF].into_iter().filter_map(with).collect();
    let tables = with(TABLES).filter(|_| kinds.is_empty());
    kinds.extend(with(NPY).into_iter().chain(tables));
    let failed = |problem: String| Err(FileError::new(path.display(), problem));
    if kinds.len() > 1 {
        let examples = listed(kinds.iter().map(|files| &files[0].name));
        return failed(format!("mixes formats ({examples}); give one file, or keep one kind in the folder"));
    }
    match kinds.pop().or_else(|| with(SMILES)).or_else(|| with(PLAIN_TEXT)) {
        Some(files) if files.len() > 1 && is_table(&files[0]) && !has_smiles_column(&files[0])? => {
            Ok((Format::Matrices, files))
        }
        Some(files) => Ok((format_of_file(&files[0])?, files)),
        None => failed(format!("holds no graphs; {EXPECTED}")),
    }
}

fn is_tu_edges(file: &Entry) -> bool {
    file.stem().ends_with("_A") && file.has_extension(&["txt"])
}

fn is_table(file: &Entry) -> bool {
    file.has_extension(TABLES) || file.has_extension(PLAIN_TEXT)
}

fn ends_with(name: &str, ending: &str) -> bool {
    name.len()
        .checked_sub(ending.len())
        .and_then(|at| name.get(at..))
        .is_some_and(|end| end.eq_ignore_ascii_case(ending))
}

fn ends_with_word(name: &str, word: &str) -> bool {
    ends_with(name, word) && !name[..name.len() - word.len()].ends_with(char::is_alphanumeric)
}

/// With its final slash.
fn folder_of(name: &str) -> &str {
    &name[..name.rfind('/').map_or(0, |slash| slash + 1)]
}

/// Sorts numbers within names by value, so that sub-2 comes before sub-10.
fn natural_order(name: &str) -> Vec<u8> {
    let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    let padding = |run: &[u8]| if run[0].is_ascii_digit() { 20usize.saturating_sub(run.len()) } else { 0 };
    runs.flat_map(|run| std::iter::repeat_n(b'0', padding(run)).chain(run.iter().copied())).collect()
}
