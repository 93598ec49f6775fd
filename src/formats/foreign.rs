//! Formats that are known by name but not read, each with a way to bring it in through Python.

use super::error::{FileError, Result};
use super::source::Entry;

struct Foreign {
    name: &'static str,
    extensions: &'static [&'static str],
    /// What one of its first lines holds, in lower case.
    mark: Option<&'static str>,
    python: &'static str,
}

const fn foreign(
    name: &'static str,
    extensions: &'static [&'static str],
    mark: Option<&'static str>,
    python: &'static str,
) -> Foreign {
    Foreign { name, extensions, mark, python }
}

const SPARSE: Foreign = foreign("SciPy's sparse .npz", &[], None, "scipy.sparse.load_npz(path)");
const KNOWN: &[Foreign] = &[
    foreign("GML", &["gml"], None, "networkx.read_gml(path, label=None)"),
    foreign("MATLAB's .mat", &["mat"], None, "scipy.io.loadmat(path)[variable]"),
    foreign("GXL", &["gxl"], Some("<gxl"), "xml.etree.ElementTree, adding each <node> and <edge> to a networkx.Graph"),
    foreign("GEXF", &["gexf"], Some("<gexf"), "networkx.read_gexf(path)"),
    foreign("graph6", &["g6", "graph6"], Some(">>graph6<<"), "networkx.read_graph6(path)"),
    foreign("sparse6", &["s6", "sparse6"], Some(">>sparse6<<"), "networkx.read_sparse6(path)"),
    foreign("Pajek", &["net", "paj", "pajek"], Some("*vertices"), "networkx.read_pajek(path)"),
    foreign("Matrix Market", &["mtx", "mm"], Some("%%matrixmarket"), "scipy.io.mmread(path)"),
    foreign("Graphviz's DOT", &["dot", "gv"], None, "networkx.nx_pydot.read_dot(path)"),
];
/// The marks stand within this many bytes of the start, after at most a prologue.
const MARK_WITHIN: usize = 1024;

impl Foreign {
    fn refusal(&self, file: &str) -> FileError {
        let Self { name, python, .. } = self;
        let problem = format!(
            "is in the format {name}, which susan does not read. In Python, load it with {python}, and pass a list of \
             such graphs to susan_kernel.gram"
        );
        FileError::new(file, problem)
    }
}

/// The refusal of a file whose extension is that of such a format.
pub(super) fn by_name(file: &Entry) -> Option<FileError> {
    KNOWN.iter().find(|format| file.has_extension(format.extensions)).map(|format| format.refusal(&file.file))
}

/// Refuses a file of such a format under a name that does not tell.
pub(super) fn refuse_by_content(file: &Entry) -> Result<()> {
    let start = file.start(MARK_WITHIN)?.to_ascii_lowercase();
    let begins_a_line = |mark: &str| {
        let mut lines = start.split_inclusive(|byte| b"\n\r".contains(byte));
        // XML may have no line ends.
        lines.any(|line| line.starts_with(mark.as_bytes()))
            || start.starts_with(b"<") && start.windows(mark.len()).any(|word| word == mark.as_bytes())
    };
    KNOWN
        .iter()
        .find(|format| format.mark.is_some_and(begins_a_line))
        .map_or(Ok(()), |format| Err(format.refusal(&file.file)))
}

/// Refuses the archive whose arrays these are, if they are the parts of one sparse matrix.
pub(super) fn refuse_sparse(archive: &str, files: &[Entry]) -> Result<()> {
    let has = |name: &&str| files.iter().any(|file| file.name == *name);
    if ["format.npy", "shape.npy", "data.npy"].iter().all(has) { Err(SPARSE.refusal(archive)) } else { Ok(()) }
}
