//! Saved models: one JSON document that holds the options and the graphs, from which all else is rebuilt.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::room::Room;
use super::stored_graph::StoredGraph;
use super::stored_map::StoredMap;
use super::{Dataset, FileError, ReadOptions, Reading, checksum};
use crate::config::Options;
use crate::message::{Message, message};
use crate::{Error, FeatureMap, FieldName, Fitted, Graph, KernelBuilder};

const FORMAT: &str = "susan-model";
pub(super) const PREDICTOR_FORMAT: &str = "susan-predictor";
const VERSION: u32 = 2;
/// What errors call a model that has no path.
pub(super) const NAME: &str = "the model";
/// The most that parsing takes for a byte: a number of two bytes takes eight, in a list that may double.
const EXPANSION: usize = 8;

/// A fitted kernel or a feature map.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Model {
    /// A fitted kernel, for cross matrices against its graphs.
    Kernel(Fitted),
    /// A feature map.
    Features(Box<FeatureMap>),
}

/// All that a model file holds: the model, and how its graphs were read, so that new ones are read alike.
///
/// ```
/// use susan_kernel::Kernel;
/// use susan_kernel::formats::{self, Model, ReadOptions, SavedModel};
///
/// let path = concat!(env!("CARGO_MANIFEST_DIR"), "/samples/solvents");
/// let mut options = ReadOptions::default();
/// options.directed = Some(true);
/// let data = formats::read(path, &options)?;
/// let fitted = Kernel::builder().build()?.fit(&data.graphs)?;
/// let mut file = Vec::new();
/// SavedModel::new(Model::Kernel(fitted), &data).write(&mut file)?;
///
/// let saved = SavedModel::read_from(&file[..], Kernel::builder())?;
/// assert_eq!(saved.read_data(path, &ReadOptions::default())?.graphs, data.graphs);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SavedModel {
    /// The model.
    pub model: Model,
    /// How its graphs were read. Files of version 1 and those of [`Model::write`] do not say.
    pub reading: Option<Reading>,
}

#[derive(Deserialize)]
struct Header {
    format: String,
    version: u32,
}

/// A field that is added within a version needs a default, and is left out where it has that value. Earlier releases
/// then open every model that does not use it, and refuse the others.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    format: String,
    version: u32,
    options: Options,
    reading: Option<Reading>,
    skip_refused: bool,
    features: Option<StoredMap>,
    graphs: Vec<StoredGraph>,
    #[serde(skip_serializing)]
    checksum: Option<IgnoredAny>,
}

impl Model {
    /// Writes the model. A [`Destination`](super::Destination) makes that atomic. For graphs that came from files,
    /// [`SavedModel::write`] also records how they were read.
    pub fn write(&self, writer: impl Write) -> io::Result<()> {
        self.write_with(None, writer)
    }

    /// Reads a model file. `runtime` says where it is to run: its device, verification, threads and monitor.
    /// The options that decide values are the file's, and giving any is an error. For new graphs that come from
    /// files, [`SavedModel::read`] also gives the way to read them.
    pub fn read(path: impl AsRef<Path>, runtime: KernelBuilder) -> Result<Self, FileError> {
        SavedModel::read(path, runtime).map(|saved| saved.model)
    }

    /// Like [`read`](Self::read), from any source.
    pub fn read_from(reader: impl Read, runtime: KernelBuilder) -> Result<Self, FileError> {
        SavedModel::read_from(reader, runtime).map(|saved| saved.model)
    }

    /// The kernel that holds its graphs.
    fn fitted(&self) -> &Fitted {
        match self {
            Self::Kernel(fitted) => fitted,
            Self::Features(map) => &map.landmarks,
        }
    }

    fn options(&self) -> Options {
        match self {
            Self::Kernel(fitted) => fitted.options(),
            Self::Features(map) => map.options.clone(),
        }
    }

    /// With the named fields that it reads. A column `degree` counts only if its own graphs had one.
    fn with_its_fields(&self, options: &ReadOptions) -> ReadOptions {
        let mut options = ReadOptions { needs_labels: None, ..options.clone() }.with_fields_for(&self.options());
        let was_given = |name: &str| self.fitted().graphs().any(|graph| graph.fields.contains_key(name));
        options.vertex_fields.retain(|name| !FieldName::STRUCTURAL.contains(&name.as_str()) || was_given(name));
        options
    }

    fn write_with(&self, reading: Option<Reading>, writer: impl Write) -> io::Result<()> {
        let features = if let Self::Features(map) = self { Some(StoredMap::of(map)) } else { None };
        let text = serde_json::to_vec(&Document {
            format: FORMAT.into(),
            version: VERSION,
            options: self.options(),
            reading,
            skip_refused: !self.fitted().refused().is_empty(),
            features,
            graphs: self.fitted().graphs().map(StoredGraph::of).collect(),
            checksum: None,
        })?;
        checksum::write(text, writer)
    }
}

impl SavedModel {
    /// A model with the data set that it was fitted on.
    pub fn new(model: Model, fitted_on: &Dataset) -> Self {
        Self { model, reading: fitted_on.reading.clone() }
    }

    /// See [`Model::write`].
    pub fn write(&self, writer: impl Write) -> io::Result<()> {
        self.model.write_with(self.reading.clone(), writer)
    }

    /// See [`Model::read`].
    pub fn read(path: impl AsRef<Path>, runtime: KernelBuilder) -> Result<Self, FileError> {
        from_file(path.as_ref(), |file| Self::read_from(file, runtime))
    }

    /// See [`Model::read_from`].
    pub fn read_from(reader: impl Read, runtime: KernelBuilder) -> Result<Self, FileError> {
        expect_no_options(&runtime)?;
        let room = Room::new(NAME);
        let Document { version, options, reading, skip_refused, features, graphs, .. } = Document::read(reader, &room)?;
        let graphs = build_graphs(graphs, &room)?;
        let kernel = KernelBuilder { options: options.clone(), ..runtime }
            .skip_refused(skip_refused)
            .build()
            .map_err(unusable)?;
        let Some(map) = features else {
            return Ok(Self { model: Model::Kernel(kernel.fit(&graphs).map_err(unusable)?), reading });
        };
        let landmarks = kernel.with_options(options.factored_part()).fit(&graphs).map_err(unusable)?;
        if !map.has_shape_of(&options, &landmarks) {
            return Err(damaged("its parts disagree"));
        }
        if version == 1 && !map.reproduces(&landmarks).map_err(unusable)? {
            return Err(failed(
                "has a factor that does not belong to its options and graphs, so it was edited or damaged; fit it again",
            ));
        }
        Ok(Self { model: Model::Features(Box::new(map.into_map(options, landmarks))), reading })
    }

    /// Reads new graphs the way that the model's own were read. `options` adds what belongs to these files, such as
    /// their tables, their classes, or their field names in another format. One that contradicts the model is refused.
    pub fn read_data(&self, path: impl AsRef<Path>, options: &ReadOptions) -> Result<Dataset, FileError> {
        let options = &self.model.with_its_fields(options);
        let mut data = match &self.reading {
            Some(reading) => reading.read(path.as_ref(), options)?,
            None => super::read(&path, options)?,
        };
        let path = path.as_ref().display();
        // Molecules with fields are read in one way only.
        if self.reading.is_none() && !options.perceives() {
            data.notes.push(message![
                "the model does not record how its graphs were read; give {path} the same options, or save it again"
            ]);
        }
        data.notes.extend(self.model.fitted().other_conventions(&data.graphs).iter().map(crate::Caution::message));
        Ok(data)
    }
}

impl Document {
    fn read(reader: impl Read, room: &Room) -> Result<Self, FileError> {
        let text = room.read_to_end(NAME, reader, 0)?;
        let version = version_of(&text, FORMAT, VERSION)?;
        if version > 1 {
            expect_checksum(&text)?;
        }
        room.claim(text.len().saturating_mul(EXPANSION))?;
        match serde_json::from_slice::<Self>(&text) {
            Ok(document) if version == 1 && document.checksum.is_some() => Err(edited()),
            Ok(document) => Ok(document),
            Err(error) if version == 1 => Err(damaged(error)),
            Err(error) => Err(from_later_release(error)),
        }
    }
}

pub(super) fn from_file<T>(path: &Path, read: impl FnOnce(File) -> Result<T, FileError>) -> Result<T, FileError> {
    let file = File::open(path).map_err(|error| FileError::unreadable(path.display(), error))?;
    read(file).map_err(|error| FileError { file: path.display().to_string(), ..error })
}

pub(super) fn expect_no_options(runtime: &KernelBuilder) -> Result<(), FileError> {
    match runtime.options == Options::default() {
        true => Ok(()),
        false => Err(failed("fixes the kernel's options; give none beside it")),
    }
}

/// The text must be of the `wanted` format, and of a version up to `latest`.
pub(super) fn version_of(text: &[u8], wanted: &str, latest: u32) -> Result<u32, FileError> {
    let Header { format, version } = serde_json::from_slice(text).map_err(damaged)?;
    match format.as_str() {
        own if own == wanted && (1..=latest).contains(&version) => Ok(version),
        own if own == wanted => {
            Err(failed(format!("is of version {version}, and this susan reads up to {latest}; upgrade it")))
        }
        FORMAT => Err(failed("is a fitted kernel or a feature map, which predicts nothing; susan train makes a model")),
        PREDICTOR_FORMAT => Err(failed("is a trained model, which susan predict applies")),
        _ => Err(damaged(format!("its format is {format:?}"))),
    }
}

pub(super) fn expect_checksum(text: &[u8]) -> Result<(), FileError> {
    if checksum::holds(text) { Ok(()) } else { Err(edited()) }
}

pub(super) fn build_graphs(stored: Vec<StoredGraph>, room: &Room) -> Result<Vec<Graph>, FileError> {
    let build = |graph: StoredGraph| room.lend(graph.bytes_to_build(), || graph.into_graph().map_err(damaged));
    stored.into_iter().map(build).collect()
}

fn edited() -> FileError {
    failed("was edited or damaged after it was saved, as its checksum shows; save it again")
}

/// For a text whose checksum holds, and which is therefore what was written.
pub(super) fn from_later_release(error: serde_json::Error) -> FileError {
    failed(format!("holds what only a later susan knows ({error}); upgrade it"))
}

pub(super) fn unusable(error: Error) -> FileError {
    failed(message!["cannot be used: ", error.message()])
}

fn failed(problem: impl Into<Message>) -> FileError {
    FileError::new(NAME, problem)
}

pub(super) fn damaged(cause: impl Display) -> FileError {
    failed(format!("is not a whole susan model ({cause}); save it again"))
}
