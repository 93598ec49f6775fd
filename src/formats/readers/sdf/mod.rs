//! Molecules as SDF or MOL files, V2000 or V3000. The labels are atomic numbers and bond types.

mod text;

use rayon::prelude::*;
use sdfrust::descriptors::implicit_hydrogen_count;
use sdfrust::{Molecule, SdfError, SdfFormat, SdfParser};
use text::{HEADER_LINES, Mended};

use crate::formats::ReadOptions;
use crate::formats::dataset::{Found, Item};
use crate::formats::error::{FileError, Result, quoted};
use crate::formats::layout::Layout;
use crate::formats::limits::MAX_ATOMS;
use crate::formats::listing::{Built, Listing, column};
use crate::formats::molecule::{self, Atom, BondOrder};
use crate::formats::source::Entry;
use crate::formats::syntax::{cell, field};
use crate::message::{Message, message};

/// Records that are held as text at a time.
const BATCH: usize = 4096;

/// The most that parsing takes for a byte of a record: a data item of ten bytes is two strings in a map.
const EXPANSION: usize = 32;

/// The text of one molecule.
struct Record<'a> {
    file: &'a Entry,
    first_line: usize,
    text: Vec<u8>,
}

struct Parsed {
    molecule: Molecule,
    /// The places of the bonds of order 0, which the molecule has as coordinate bonds.
    zero_bonds: Vec<usize>,
}

pub(super) fn read(layout: &Layout, options: &ReadOptions) -> Result<Found> {
    let (mut found, mut batch) = (Found::default(), Vec::new());
    for file in &layout.files {
        let first = found.graphs.len();
        let mut record = Record { file, first_line: 1, text: Vec::new() };
        let split = |number: usize, line: &[u8]| {
            if line.starts_with(b"$$$$") {
                batch.push(std::mem::replace(&mut record, Record { file, first_line: number + 1, text: Vec::new() }));
            } else {
                record.text.extend_from_slice(line);
                record.text.push(b'\n');
            }
            if batch.len() == BATCH { parse(&mut batch, &mut found, options) } else { Ok(()) }
        };
        file.text(|text| text.each_line(split))?;
        batch.extend((!record.text.trim_ascii().is_empty()).then_some(record));
        parse(&mut batch, &mut found, options)?;
        let items = &mut found.graphs[first..];
        if items.is_empty() {
            let built = Err(file.error("holds no molecules; remove it"));
            found.graphs.push(Item { name: file.stem().into(), target: None, built });
            continue;
        }
        let alone = items.len() == 1;
        for (number, item) in (1..).zip(items).filter(|(_, item)| item.name.is_empty()) {
            item.name = match layout.files.len() {
                1 => number.to_string(),
                _ if alone => file.stem().into(),
                _ => format!("{}/{number}", file.stem()),
            };
        }
    }
    Ok(found)
}

fn parse(batch: &mut Vec<Record<'_>>, found: &mut Found, options: &ReadOptions) -> Result<()> {
    if found.graph_fields.is_empty() {
        found.graph_fields.extend(
            batch
                .iter()
                .find_map(|record| record.molecule().ok())
                .iter()
                .flat_map(|parsed| fields(&parsed.molecule))
                .cloned(),
        );
    }
    let parsed = found.graphs.len();
    found.graphs.par_extend(batch.par_drain(..).map(|record| record.item(options)));
    found.stop_at_failure(parsed, options)
}

fn fields(molecule: &Molecule) -> Vec<&String> {
    let mut names: Vec<&String> = molecule.properties.keys().collect();
    names.sort_unstable();
    names
}

/// The atoms with their charges and hydrogens, and the covalent bonds.
fn structure(listed: &Molecule) -> Result<molecule::Molecule, String> {
    let (mut bonds, mut is_aromatic) = (Vec::new(), vec![false; listed.atoms.len()]);
    for bond in &listed.bonds {
        let order = match bond.order {
            sdfrust::BondOrder::Single => BondOrder::Single,
            sdfrust::BondOrder::Double => BondOrder::Double,
            sdfrust::BondOrder::Triple => BondOrder::Triple,
            sdfrust::BondOrder::Aromatic => BondOrder::Aromatic,
            sdfrust::BondOrder::Coordination | sdfrust::BondOrder::Hydrogen => continue,
            query => return Err(format!("has a bond of type {}, which is a query; give it an order", query.to_sdf())),
        };
        for atom in [bond.atom1, bond.atom2].into_iter().filter(|_| order == BondOrder::Aromatic) {
            is_aromatic.get_mut(atom).into_iter().for_each(|flag| *flag = true);
        }
        bonds.push((bond.atom1, bond.atom2, order));
    }
    let atom = |(place, atom): (usize, &sdfrust::Atom)| {
        let element = u8::try_from(cell::element(&atom.element)).unwrap_or(0);
        // Aromatic bonds leave the valence of any atom but carbon open, so its hydrogens must be listed. Counting
        // them takes a pass over the bonds, which a molecule past the limit does not get.
        let is_open = is_aromatic[place] && element != 6 || listed.atoms.len() > MAX_ATOMS;
        let hydrogens = if is_open { 0 } else { implicit_hydrogen_count(listed, place) };
        Atom { element, charge: atom.formal_charge, hydrogens }
    };
    Ok(molecule::Molecule { atoms: listed.atoms.iter().enumerate().map(atom).collect(), bonds })
}

impl Record<'_> {
    fn lines(&self) -> impl Iterator<Item = &[u8]> {
        text::lines(&self.text)
    }

    /// `line` counts from 0 within the record.
    fn error(&self, line: usize, problem: impl Into<Message>) -> FileError {
        self.file.error(problem).at(self.first_line + line)
    }

    fn item(&self, options: &ReadOptions) -> Item {
        let name = String::from_utf8_lossy(self.lines().next().unwrap_or_default()).trim().into();
        let Parsed { molecule, zero_bonds } = match self.molecule() {
            Ok(parsed) => parsed,
            Err(error) => return Item { name, target: None, built: Err(error) },
        };
        let fields = fields(&molecule);
        let value = |at: usize| Some(molecule.properties[fields[at]].clone()).filter(|value| !value.is_empty());
        let target = field::CLASS.position(options.class_field.as_deref(), &fields).and_then(value);
        match field::NAME.find(options.name_field.as_deref(), &fields) {
            Ok(chosen) => Item {
                name: chosen.and_then(value).unwrap_or(name),
                target,
                built: self.graph(&molecule, &zero_bonds, options),
            },
            Err(problem) => Item { name, target, built: Err(self.error(0, message!["the molecule ", problem])) },
        }
    }

    fn molecule(&self) -> Result<Parsed> {
        self.file.room.lend(self.text.len().saturating_mul(EXPANSION), || self.parse())
    }

    fn parse(&self) -> Result<Parsed> {
        let blame = |(line, problem): text::Flaw| self.error(line, problem);
        let Mended { text: mended, zero_bonds } = Mended::of(&self.text).map_err(blame)?;
        let mut rest = &mended[..];
        let parsed = SdfParser::new(&mut rest).parse_molecule();
        let molecule = parsed.map_err(|error| {
            let read = &mended[..mended.len() - rest.len()];
            self.explain(error, read.iter().filter(|&&byte| byte == b'\n').count())
        })?;
        let mut molecule = molecule.ok_or_else(|| self.error(0, "the record is empty; remove the $$$$ after it"))?;
        text::expect_one_molecule(&self.text).map_err(blame)?;
        // The parser would pass over these bonds.
        let after_bonds = HEADER_LINES + molecule.atoms.len() + molecule.bonds.len();
        if molecule.format_version == SdfFormat::V2000 && self.lines().nth(after_bonds).is_some_and(text::is_numbers) {
            let problem = format!("is a bond past the {} that the counts line gives; correct it", molecule.bonds.len());
            return Err(self.error(after_bonds, problem));
        }
        if molecule.atoms.iter().any(|atom| atom.element == "L" || atom.element.contains('[')) {
            molecule.atoms.iter_mut().for_each(|atom| atom.element.retain(|sign| !"\"_".contains(sign)));
            for (place, list) in text::atom_lists(&self.text) {
                molecule.atoms.get_mut(place).into_iter().for_each(|atom| atom.element.clone_from(&list));
            }
        }
        Ok(Parsed { molecule, zero_bonds })
    }

    fn explain(&self, error: SdfError, lines_read: usize) -> FileError {
        let (line, problem) = match error {
            SdfError::Parse { line, message }
            | SdfError::InvalidV3000AtomLine { line, message }
            | SdfError::InvalidV3000BondLine { line, message } => (line, message),
            SdfError::InvalidCountsLine(_) => {
                let line = quoted(self.lines().nth(HEADER_LINES - 1).unwrap_or_default());
                let problem = format!("{line} is no counts line; that is a molecule's fourth, with 3 columns a count");
                return self.error(HEADER_LINES - 1, problem);
            }
            error => (lines_read, error.to_string()),
        };
        let problem: String = problem.chars().filter(|letter| !letter.is_control()).take(100).collect();
        self.error(line.saturating_sub(1), format!("{problem}; check this line against the molecule's counts line"))
    }

    fn graph(&self, molecule: &Molecule, zero_bonds: &[usize], options: &ReadOptions) -> Result<Built> {
        if options.perceives() {
            let graph = structure(molecule).and_then(|structure| structure.graph().map_err(|error| error.to_string()));
            return graph.map(Built::from).map_err(|problem| self.error(0, format!("the molecule {problem}")));
        }
        let elements: Vec<i64> = molecule.atoms.iter().map(|atom| cell::element(&atom.element)).collect();
        let mut types: Vec<i64> = molecule.bonds.iter().map(|bond| bond.order.to_sdf().into()).collect();
        zero_bonds.iter().for_each(|&bond| types.get_mut(bond).into_iter().for_each(|code| *code = 0));
        let listing = Listing {
            vertices: elements.len(),
            edges: molecule.bonds.iter().map(|bond| (bond.atom1, bond.atom2)).collect(),
            directed: Some(false),
            lists_once: true,
            edge_labels: Some(column(types)),
            labels: Some(column(elements.iter().copied())),
            ..Listing::default()
        };
        let mut built = listing.build(options, |edge| self.error(0, edge.map_or("the molecule", |_| "a bond")))?;
        if options.drop_hydrogens {
            built.graph = built.graph.induced(&Vec::from_iter((0..elements.len()).filter(|&atom| elements[atom] != 1)));
        }
        Ok(built)
    }
}
