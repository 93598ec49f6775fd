//! Times loading beside the csv crate's bare scan of the same file.
//!
//!     cargo bench --bench load_time            # writes and times edge tables of 100 MB
//!     cargo bench --bench load_time DATA...    # times loading these

use std::error::Error;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::time::Instant;

use susan_kernel::formats::{self, ReadOptions};

type Outcome<T> = Result<T, Box<dyn Error>>;

const TABLE_BYTES: usize = 100_000_000;
const REPEATS: usize = 5;

/// A row, from its graph, its two vertices and a random number.
type Row = fn(u64, u64, u64, u64) -> String;

fn main() -> Outcome<()> {
    let paths: Vec<_> = std::env::args_os().skip(1).filter(|word| word != "--bench").collect();
    for path in &paths {
        let seconds = (0..REPEATS).map(|_| time(|| load(path.as_ref()))).collect::<Outcome<Vec<_>>>()?;
        println!("{}: {:.3} s", path.display(), seconds.into_iter().fold(f64::INFINITY, f64::min));
    }
    if !paths.is_empty() {
        return Ok(());
    }
    let tables: [(&str, Row); 3] = [
        ("graph,source,target", |graph, u, v, _| format!("{graph},{u},{v}\n")),
        ("graph,source,target,weight", |graph, u, v, x| format!("{graph},{u},{v},0.{:06}\n", x % 1_000_000)),
        ("graph,source,target,weight,label", |graph, u, v, x| {
            format!(
                "sample-{graph},protein-{u},protein-{v},0.{:06},{}\n",
                x % 1_000_000,
                ["binds", "inhibits"][x as usize % 2]
            )
        }),
    ];
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("edges.csv");
    for (header, row) in tables {
        write_table(&path, header, row)?;
        let (mut scanning, mut loading) = (f64::INFINITY, f64::INFINITY);
        for _ in 0..REPEATS {
            scanning = scanning.min(time(|| scan(&path))?);
            loading = loading.min(time(|| load(&path))?);
        }
        let (megabytes, scans) = (fs::metadata(&path)?.len() / 1_000_000, loading / scanning);
        println!("{header}: {megabytes} MB, scan {scanning:.3} s, load {loading:.3} s = {scans:.2} scans");
    }
    Ok(())
}

/// Graphs of 200 vertices, each joined to five later ones.
fn write_table(path: &Path, header: &str, row: Row) -> Outcome<()> {
    let (mut file, mut written, mut state) = (BufWriter::new(File::create(path)?), 0, 1u64);
    writeln!(file, "{header}")?;
    for edge in 0.. {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        let (u, random) = (edge / 5 % 200, state >> 33);
        let line = row(edge / 1000, u, (u + 1 + edge % 5 * 19 + random % 19) % 200, random);
        file.write_all(line.as_bytes())?;
        written += line.len();
        if written >= TABLE_BYTES {
            break;
        }
    }
    Ok(file.flush()?)
}

fn time<T>(work: impl Fn() -> Outcome<T>) -> Outcome<f64> {
    let began = Instant::now();
    work().map(|_result| began.elapsed().as_secs_f64())
}

/// The crate's fastest way through a file: bytes, into one reused record.
fn scan(path: &Path) -> Outcome<usize> {
    let (mut reader, mut record, mut cells) = (csv::Reader::from_path(path)?, csv::ByteRecord::new(), 0);
    while reader.read_byte_record(&mut record)? {
        cells += record.len();
    }
    Ok(std::hint::black_box(cells))
}

fn load(path: &Path) -> Outcome<formats::Dataset> {
    Ok(formats::read(path, &ReadOptions::default())?)
}
