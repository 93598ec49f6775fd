//! Saved predictors: one JSON document that holds all that a prediction needs.

use std::io::{self, Read, Write};
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use ndarray::Array2;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::model::{self, NAME, PREDICTOR_FORMAT, damaged, unusable};
use super::room::Room;
use super::stored_graph::StoredGraph;
use super::{Dataset, FileError, Model, ReadOptions, Reading, SavedModel, checksum};
use crate::evaluate::Targets;
use crate::train::{Calibration, Cholesky, Covariance, Predictor, Process, Scaling, Totals, Validation};
use crate::{KernelBuilder, KernelSpec};

const VERSION: u32 = 1;
/// The most that reading takes for a byte. Most are those of a factor, whose triangle of f32 becomes a square of f64.
const EXPANSION: usize = 5;

/// All that the file of a trained model holds: the predictor, and how its graphs were read.
///
/// ```
/// use susan_kernel::Kernel;
/// use susan_kernel::evaluate::Targets;
/// use susan_kernel::formats::{self, ReadOptions, SavedPredictor};
/// use susan_kernel::train::Trainer;
///
/// let path = concat!(env!("CARGO_MANIFEST_DIR"), "/samples/boiling-points.csv");
/// let data = formats::read(path, &ReadOptions::default())?;
/// let targets = Targets::parse(&data.graphs, data.targets.as_ref().unwrap(), None)?;
/// let mut file = Vec::new();
/// SavedPredictor::new(Trainer::default().train(&data.graphs, &targets)?, Some(&data)).write(&mut file)?;
///
/// let saved = SavedPredictor::read_from(&file[..], Kernel::builder())?;
/// let new = saved.read_data(path, &ReadOptions::default())?;
/// assert_eq!(saved.predictor.predict(&new.graphs)?.values.len(), data.graphs.len());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SavedPredictor {
    /// The trained model.
    pub predictor: Predictor,
    /// How its graphs were read, if they came from files.
    pub reading: Option<Reading>,
}

/// A field that is added within a version needs a default, and is left out where it has that value.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    format: String,
    version: u32,
    kernel: KernelSpec,
    covariance: Covariance,
    totals: Totals,
    reading: Option<Reading>,
    classes: Option<Vec<String>>,
    validation: Validation,
    scaling: Scaling,
    calibration: Calibration,
    graphs: Vec<StoredGraph>,
    targets: Vec<f64>,
    diagonal: Vec<f64>,
    /// By output and graph.
    weights: Vec<f64>,
    /// In Base64. Making it again would cost the whole Gram matrix.
    factor: String,
    precision: Option<String>,
    #[serde(skip_serializing)]
    #[expect(dead_code)]
    checksum: IgnoredAny,
}

impl SavedPredictor {
    /// A predictor with the data set that it was trained on, if that came from files.
    pub fn new(predictor: Predictor, trained_on: Option<&Dataset>) -> Self {
        Self { predictor, reading: trained_on.and_then(|data| data.reading.clone()) }
    }

    /// Writes the file's text. A [`Destination`](super::Destination) makes that atomic.
    pub fn write(&self, writer: impl Write) -> io::Result<()> {
        let Predictor { process, kernel, targets, scaling, calibration, validation } = &self.predictor;
        let encoded = |factor: &Cholesky| BASE64_STANDARD.encode(factor.to_bytes());
        let text = serde_json::to_vec(&Document {
            format: PREDICTOR_FORMAT.into(),
            version: VERSION,
            kernel: kernel.spec().clone(),
            covariance: process.covariance,
            totals: process.totals.clone(),
            reading: self.reading.clone(),
            classes: targets.names.clone(),
            validation: validation.clone(),
            scaling: scaling.clone(),
            calibration: *calibration,
            graphs: kernel.graphs().map(StoredGraph::of).collect(),
            targets: targets.values.clone(),
            diagonal: process.profiles.iter().map(|graph| graph.own).collect(),
            weights: process.weights.iter().copied().collect(),
            factor: encoded(&process.factor),
            precision: process.precision.as_ref().map(encoded),
            checksum: IgnoredAny,
        })?;
        checksum::write(text, writer)
    }

    /// Reads the file. `runtime` says where the model is to run: its device, verification, threads and monitor. The
    /// options that decide values are the file's, and giving any is an error.
    pub fn read(path: impl AsRef<Path>, runtime: KernelBuilder) -> Result<Self, FileError> {
        model::from_file(path.as_ref(), |file| Self::read_from(file, runtime))
    }

    /// Like [`read`](Self::read), from any source.
    pub fn read_from(reader: impl Read, runtime: KernelBuilder) -> Result<Self, FileError> {
        model::expect_no_options(&runtime)?;
        let room = Room::new(NAME);
        let text = room.read_to_end(NAME, reader, 0)?;
        model::version_of(&text, PREDICTOR_FORMAT, VERSION)?;
        model::expect_checksum(&text)?;
        room.claim(text.len().saturating_mul(EXPANSION))?;
        let mut document: Document = serde_json::from_slice(&text).map_err(model::from_later_release)?;
        drop(text);
        let graphs = model::build_graphs(std::mem::take(&mut document.graphs), &room)?;
        let kernel = runtime.spec(&document.kernel).skip_refused(false).build();
        let kernel = kernel.and_then(|kernel| kernel.fit(&graphs)).map_err(unusable)?;
        document.with_kernel(kernel).ok_or_else(|| damaged("its parts disagree"))
    }

    /// Reads new graphs the way that the model's own were read. See [`SavedModel::read_data`].
    pub fn read_data(&self, path: impl AsRef<Path>, options: &ReadOptions) -> Result<Dataset, FileError> {
        let model = Model::Kernel(self.predictor.kernel.clone());
        SavedModel { model, reading: self.reading.clone() }.read_data(path, options)
    }
}

impl Document {
    /// `None` if its parts do not fit each other.
    fn with_kernel(self, kernel: crate::Fitted) -> Option<SavedPredictor> {
        let Self { covariance, reading, classes, validation, scaling, calibration, targets, diagonal, .. } = self;
        let (size, outputs) = (kernel.graph_count(), classes.as_ref().map_or(1, Vec::len));
        let is_class = |&target: &f64| (0.0..outputs as f64).contains(&target);
        let agrees = (targets.len(), diagonal.len(), scaling.means.len()) == (size, size, outputs)
            && classes.is_some() == matches!(calibration, Calibration::Softmax { .. })
            && (classes.is_none() || targets.iter().all(is_class));
        let decoded = |text: String| Cholesky::from_bytes(size, &BASE64_STANDARD.decode(text).ok()?);
        let process = Process {
            kernel: kernel.clone(),
            profiles: self.totals.profiles(kernel.graphs(), diagonal),
            totals: self.totals,
            covariance,
            weights: Array2::from_shape_vec((outputs, size), self.weights).ok().filter(|_| agrees)?,
            factor: decoded(self.factor)?,
            precision: self.precision.map_or(Some(None), |text| decoded(text).map(Some))?,
        };
        let (process, targets) = (process.into(), Targets { values: targets, names: classes }.into());
        let predictor = Predictor { process, kernel, targets, scaling, calibration, validation };
        Some(SavedPredictor { predictor, reading })
    }
}
