//! Molecules as SMILES: a table with a header, or a .smi file with or without one.

use rayon::prelude::*;

use super::classes;
use crate::formats::ReadOptions;
use crate::formats::dataset::{Found, Item};
use crate::formats::error::{Result, quoted};
use crate::formats::layout::{Layout, SMILES};
use crate::formats::listing::Built;
use crate::formats::molecule::Molecule;
use crate::formats::source::Entry;
use crate::formats::syntax::{Header, Records, Text, cell, field};
use crate::message::{OptionName, message};

/// Rows that are held as text at a time.
const BATCH: usize = 4096;
/// The most that a molecule's graph keeps for a character of its SMILES, which can be an atom with two bonds.
const EXPANSION: usize = 256;
/// What else it keeps: a table for each field.
const FIELD_BYTES: usize = 4096;

struct Row {
    line: usize,
    smiles: String,
    name: Option<String>,
    target: Option<String>,
}

/// Turns rows into graphs, a batch at a time.
struct Batches<'a> {
    file: &'a Entry,
    options: &'a ReadOptions,
    found: &'a mut Found,
    rows: Vec<Row>,
}

/// Whether a table has a column of SMILES, and is no edge table that only mentions them.
pub(crate) fn has_smiles_column(file: &Entry) -> Result<bool> {
    file.text(|mut text| {
        let Ok(Header { headings, .. }) = header(&mut text, None) else { return Ok(false) };
        let has = |role: &field::Role| role.position(None, &headings).is_some();
        Ok(![&field::GRAPH, &field::SOURCE, &field::TARGET].into_iter().all(has))
    })
}

fn header(text: &mut Text<'_>, chosen: Option<&str>) -> Result<Header> {
    // A title may have the word too, but then among others and between spaces.
    let score = |cells: &[String], separator: u8| match field::SMILES.position(chosen, cells) {
        Some(_) => 1 + usize::from(separator != b' ' || cells.len() == 1),
        None => 0,
    };
    Header::find(text, score, &format!("{},target", chosen.unwrap_or("smiles")))
}

pub(super) fn read(layout: &Layout, options: &ReadOptions) -> Result<Found> {
    let mut found = Found::default();
    for file in &layout.files {
        let mut batches = Batches { file, options, found: &mut found, rows: Vec::new() };
        file.text(|mut text| match header(&mut text, options.smiles_field.as_deref()) {
            Ok(header) if !file.has_extension(SMILES) || is_first_row(file, &header)? => batches.table(text, header),
            Ok(_) => file.text(|text| batches.lines(text)),
            Err(_) if file.has_extension(SMILES) && options.smiles_field.is_none() => batches.lines(text),
            Err(error) if options.smiles_field.is_some() => {
                Err(error.saying(message![", as ", OptionName::SmilesField, " says"]))
            }
            Err(error) => Err(error),
        })?;
        batches.parse()?;
    }
    Ok(found)
}

/// In a .smi file, a comment or a molecule's name may have the word SMILES too.
fn is_first_row(file: &Entry, header: &Header) -> Result<bool> {
    let is_molecule = |cell: &String| Molecule::from_smiles(cell).is_ok();
    file.text(|mut text| {
        let lines = text.peek()?.split(|&byte| byte == b'\n').take(header.line);
        let rows = lines.enumerate().filter(|(_, line)| is_row(line)).map(|(place, _)| place + 1);
        Ok(rows.eq([header.line]) && !header.headings.first().is_some_and(is_molecule))
    })
}

fn is_row(line: &[u8]) -> bool {
    !matches!(line.trim_ascii(), [] | [b'#', ..])
}

impl Batches<'_> {
    fn table(&mut self, text: Text<'_>, mut header: Header) -> Result<()> {
        let options = self.options;
        let smiles = header.column(&field::SMILES, options.smiles_field.as_deref())?.unwrap_or_default();
        let mut target = header.column(&field::OWN_CLASS, options.class_field.as_deref())?;
        let name = header.column(&field::MOLECULE_NAME, options.name_field.as_deref())?;
        // That is how pandas heads a column that it has numbered its rows in.
        let others: Vec<String> = header.unused().into_iter().filter(|name| !name.starts_with("Unnamed: ")).collect();
        if let (None, [only]) = (target, &others[..]) {
            target = header.column(&field::OWN_CLASS, Some(only))?;
        }
        self.found.graph_fields = others;
        self.found
            .graph_fields
            .extend(target.filter(|_| options.class_field.is_some()).map(|at| header.headings[at].clone()));
        let mut rows = Records::new(text, header.separator, header.line);
        while rows.advance()? {
            if field::alike(&String::from_utf8_lossy(rows.cell(smiles)), &header.headings[smiles])
                && header.is_repeated_by(&rows)
            {
                continue;
            }
            let text = |column: usize| cell::text(rows.cell(column)).map(String::from);
            let row = || {
                // Many programs leave out the separators before a row's last, empty cells.
                if rows.width() > header.headings.len() || rows.width() <= smiles {
                    header.check_width(&rows)?;
                }
                let (name, target) = (name.map(text), target.map(|column| classes::target(&rows, column)));
                Ok(Row { line: rows.line, smiles: text(smiles)?, name: name.transpose()?, target: target.transpose()? })
            };
            self.push(row().map_err(|problem: String| rows.error(problem))?)?;
        }
        Ok(())
    }

    /// A SMILES and then a name. Where targets are wanted, a column holds them, and by default the last.
    fn lines(&mut self, text: Text<'_>) -> Result<()> {
        let (file, options) = (self.file, self.options);
        text.each_line(|line, bytes| {
            if !is_row(bytes) {
                return Ok(());
            }
            let text = cell::text(bytes).map_err(|problem| file.error(problem).at(line))?;
            let has_tabs = bytes.contains(&b'\t');
            let mut cells: Vec<&str> = match has_tabs {
                true => text.split('\t').map(str::trim).collect(),
                false => text.split_whitespace().collect(),
            };
            cells.extend(bytes.trim_ascii_start().strip_suffix(b"\n").unwrap_or(bytes).ends_with(b"\t").then_some(""));
            let last = (options.keep_missing_targets && options.class_field.is_none()).then_some(cells.len() - 1);
            let column = options.class_column().or(last).filter(|column| (1..cells.len()).contains(column));
            let target = column.map(|column| cells.remove(column).into());
            let name = if has_tabs { cells.get(1).map(|&name| name.into()) } else { Some(cells[1..].join(" ")) };
            self.push(Row { line, smiles: cells[0].into(), name, target })
        })
    }

    fn push(&mut self, row: Row) -> Result<()> {
        self.file.room.grow(FIELD_BYTES + EXPANSION * row.smiles.len().min(BATCH))?;
        self.rows.push(row);
        if self.rows.len() == BATCH { self.parse() } else { Ok(()) }
    }

    fn parse(&mut self) -> Result<()> {
        let file = self.file;
        let item = |Row { line, smiles, name, target }: Row| {
            let graph = Molecule::from_smiles(&smiles).and_then(|molecule| molecule.graph());
            let refusal = |problem| file.error(format!("the SMILES {} {problem}", quoted(&smiles))).at(line);
            Item {
                built: graph.map(Built::from).map_err(refusal),
                name: name.filter(|name| !name.is_empty()).unwrap_or(smiles),
                target: target.filter(|target| !cell::is_missing(target.as_bytes())),
            }
        };
        let parsed = self.found.graphs.len();
        self.found.lines.extend(self.rows.iter().map(|row| row.line));
        self.found.graphs.par_extend(self.rows.par_drain(..).map(item));
        self.found.stop_at_failure(parsed, self.options)
    }
}
