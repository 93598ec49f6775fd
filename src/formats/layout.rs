//! Recognises a format by names and layout, and finds the files that belong to it.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::error::{FileError, Result, listed};
use super::file_names::{
    CLASS_TABLES, EDGE_TABLES, TU_PARTS, VERTEX_TABLES, before_ending, ends_with, folder_of, natural_order, paired,
    resembles_tu_part,
};
use super::readers::has_smiles_column;
use super::room::Room;
use super::source::Entry;
use super::{ReadOptions, foreign, table_kind};
use crate::message::{Message, OptionName, message};

const TABLES: &[&str] = &["csv", "tsv", "tab"];
const PLAIN_TEXT: &[&str] = &["txt", "dat", "edges", "edgelist", "el", "ncol"];
const GRAPHML: &[&str] = &["graphml"];
const SDF: &[&str] = &["sdf", "sd", "mol"];
pub(super) const SMILES: &[&str] = &["smi", "smiles", "ism", "cxsmiles"];
const NPY: &[&str] = &["npy"];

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
    /// One for all edge tables, or one for each.
    pub vertex_tables: Vec<Entry>,
    pub class_table: Option<Entry>,
    /// The names of files that look like part of the set, but are not read.
    pub passed_over: Vec<String>,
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
            () if metadata.is_dir() => Self::of_many(path, Entry::in_folder(path, room)?, options, room)?,
            () if !metadata.is_file() => return Err(file.error("is a pipe or a device; save its data as a file")),
            () if file.has_extension(&["zip", "npz"]) => {
                let files = Entry::in_archive(path, room)?;
                foreign::refuse_sparse(&file.file, &files)?;
                Self::of_many(path, files, options, room)?
            }
            () => Self::new(path, format_of(std::slice::from_ref(&file), options)?, vec![file], room),
        };
        if options.vertex_table.is_some() && layout.format != Format::EdgeTable {
            return Err(layout.misplaced(OptionName::VertexTable, "edge tables"));
        }
        if let Some(table) = &options.vertex_table {
            layout.vertex_tables = vec![on_disk(table)];
        }
        layout.class_table = options.class_table.as_deref().map(on_disk).or(layout.class_table);
        Ok(layout)
    }

    fn new(path: &Path, format: Format, mut files: Vec<Entry>, room: &Arc<Room>) -> Self {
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
            vertex_tables: Vec::new(),
            passed_over: Vec::new(),
            class_table: None,
            room: room.clone(),
        }
    }

    fn of_many(path: &Path, mut files: Vec<Entry>, options: &ReadOptions, room: &Arc<Room>) -> Result<Self> {
        let at_most_one = |what: &str, mut found: Vec<Entry>| match found.len() {
            0 | 1 => Ok(found.pop()),
            _ => {
                let names = listed(found.iter().map(|file| &file.name));
                Err(FileError::new(path.display(), format!("holds several {what} ({names}); give one")))
            }
        };
        files.sort_by_cached_key(|file| (natural_order(&file.name), file.name.clone()));
        let marks =
            files.iter().filter(|file| is_tu_edges(file) || file.base().eq_ignore_ascii_case("num-node-list.csv"));
        if let Some(mark) = at_most_one("data sets", marks.cloned().collect())? {
            let (format, prefix, extension) = match mark.has_extension(&["txt"]) {
                true => (Format::Tu, &mark.name[..mark.name.len() - "A.txt".len()], "txt"),
                false => (Format::Ogb, folder_of(&mark.name), "csv"),
            };
            let is_part = |file: &Entry| {
                let part = file.stem().strip_prefix(prefix).filter(|_| file.has_extension(&[extension]));
                part.is_some_and(|part| {
                    format == Format::Ogb || TU_PARTS.iter().any(|known| known.eq_ignore_ascii_case(part))
                })
            };
            let (files, mut others): (Vec<_>, Vec<_>) = files.into_iter().partition(is_part);
            others.retain(|file| {
                format == Format::Tu && folder_of(&file.name) == folder_of(prefix) && resembles_tu_part(file)
            });
            return Ok(Self { passed_over: names_of(&others), ..Self::new(path, format, files, room) });
        }
        if let Some(part) = files.iter().find(|file| ends_with(&file.name, "_graph_indicator.txt")) {
            return Err(part.error("belongs to a TU set whose NAME_A.txt is missing; add it"));
        }

        files.retain(|file| !["readme", "license"].iter().any(|name| file.base().to_lowercase().starts_with(name)));
        let mut tables = |endings: &[&str]| -> Vec<Entry> {
            files.extract_if(.., |file| is_table(file) && before_ending(file.stem(), endings).is_some()).collect()
        };
        let (edge_tables, vertex_tables) = (tables(EDGE_TABLES), tables(VERTEX_TABLES));
        let class_table = at_most_one("class tables", tables(CLASS_TABLES))?;
        let mut passed_over = Vec::new();
        let (format, own) = match edge_tables.is_empty() {
            true => graph_files(path, &files, options)?,
            false => {
                passed_over = files.extract_if(.., |file| file.has_extension(TABLES)).collect();
                (Format::EdgeTable, edge_tables)
            }
        };
        let vertex_tables = match own.len() {
            _ if format != Format::EdgeTable => Vec::new(),
            1 => at_most_one("vertex tables", vertex_tables)?.into_iter().collect(),
            _ => paired(&own, vertex_tables)?,
        };
        passed_over.extend(files.into_iter().filter(|file| foreign::by_name(file).is_some()));
        Ok(Self {
            vertex_tables,
            class_table,
            passed_over: names_of(&passed_over),
            ..Self::new(path, format, own, room)
        })
    }

    /// The vertex table of the edge table at this place in `files`.
    pub fn vertex_table_of(&self, place: usize) -> Option<&Entry> {
        self.vertex_tables.get(place).or(self.vertex_tables.first())
    }

    /// The file whose name ends so, in any case.
    pub fn file_ending(&self, ending: &str) -> Option<&Entry> {
        self.files.iter().filter(|file| ends_with(&file.name, ending)).min_by_key(|file| file.name.len())
    }

    pub fn files_on_disk(&self) -> Vec<PathBuf> {
        let files = self.files.iter().chain(&self.vertex_tables).chain(&self.class_table);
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

/// The format of files of one kind, which the first of them tells.
fn format_of(files: &[Entry], options: &ReadOptions) -> Result<Format> {
    let file = &files[0];
    foreign::by_name(file).map_or(Ok(()), Err)?;
    if is_table(file) || file.has_extension(&["xml"]) || file.lacks_extension() {
        foreign::refuse_by_content(file)?;
    }
    let unknown = || file.error(format!("has no name that tells its format; {EXPECTED}"));
    match () {
        () if is_tu_edges(file) => Err(file.error("is one part of a TU set; give its folder")),
        () if file.has_extension(GRAPHML) || file.has_extension(&["xml"]) => Ok(Format::GraphMl),
        () if file.has_extension(SDF) => Ok(Format::Sdf),
        () if options.smiles_field.is_some() && files.len() == 1 && is_table(file) => Ok(Format::Smiles),
        () if file.has_extension(NPY) => Ok(Format::Matrices),
        () if file.has_extension(SMILES) || is_table(file) && options.read_as.is_none() && has_smiles_column(file)? => {
            Ok(Format::Smiles)
        }
        () if !is_table(file) && !file.lacks_extension() && options.read_as.is_none() => Err(unknown()),
        () => match table_kind::of(files, options)? {
            Some(format) => Ok(format),
            // The likelier reader says what is wrong.
            None if is_table(file) => Ok(if files.len() > 1 { Format::Matrices } else { Format::EdgeTable }),
            None => Err(unknown()),
        },
    }
}

/// The files that hold graphs. Tables are taken for notes beside GraphML and SDF, and .smi, plain text
/// and files without an extension beside anything.
fn graph_files(path: &Path, files: &[Entry], options: &ReadOptions) -> Result<(Format, Vec<Entry>)> {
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
    if let Some(files) = kinds.pop().or_else(|| with(SMILES)).or_else(|| with(PLAIN_TEXT)) {
        return Ok((format_of(&files, options)?, files));
    }
    files.iter().find_map(foreign::by_name).map_or(Ok(()), Err)?;
    with(&["xml"]).map_or(Ok(()), |files| foreign::refuse_by_content(&files[0]))?;
    match Vec::from_iter(files.iter().filter(|file| file.lacks_extension()).cloned()) {
        bare if bare.is_empty() => failed(format!("holds no graphs; {EXPECTED}")),
        bare => Ok((format_of(&bare, options)?, bare)),
    }
}

fn names_of(files: &[Entry]) -> Vec<String> {
    files.iter().map(|file| file.name.clone()).collect()
}

fn is_tu_edges(file: &Entry) -> bool {
    file.stem().ends_with("_A") && file.has_extension(&["txt"])
}

fn is_table(file: &Entry) -> bool {
    file.has_extension(TABLES) || file.has_extension(PLAIN_TEXT)
}
