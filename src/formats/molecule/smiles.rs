//! All that smiles-rs does for a molecule: parsing, Kekulé forms, rings and aromaticity.

use std::fmt::Write;

use smiles_rs::bond::Bond;
use smiles_rs::{AromaticityAssignment, WildcardSmiles};

use super::structure::{Atom, BondOrder, Molecule, MoleculeError};
use crate::formats::limits::MAX_SMILES_BYTES;

/// The rings of a molecule, as RDKit's default model has them.
pub(super) struct Rings {
    /// The symmetrised smallest set of smallest rings, each as its atoms in order.
    pub cycles: Vec<Vec<usize>>,
    pub aromatic: Option<AromaticityAssignment>,
}

impl Molecule {
    /// Parses a SMILES. Isotopes and stereochemistry are accepted and dropped.
    pub fn from_smiles(text: &str) -> Result<Self, MoleculeError> {
        if text.len() > MAX_SMILES_BYTES {
            return Err(MoleculeError(format!("is past the limit of {MAX_SMILES_BYTES} characters; leave it out")));
        }
        // What follows a space is a name, or the extensions of CXSMILES.
        let text = text.split_whitespace().next().ok_or_else(|| MoleculeError("is empty; fill it in".into()))?;
        let parsed = WildcardSmiles::from_str(text).map_err(|error| {
            let place = text.char_indices().take_while(|(at, _)| *at < error.start()).count() + 1;
            let cause = error.smiles_error().to_string().replace(char::is_control, " ");
            MoleculeError(format!("cannot be read at character {place} ({cause}); correct it"))
        })?;
        if parsed.nodes().iter().any(|atom| atom.aromatic()) {
            let in_rings = parsed.ring_atom_membership();
            let is_stray = |&atom: &usize| parsed.nodes()[atom].aromatic() && !in_rings.contains_atom(atom);
            if let Some(atom) = (0..parsed.nodes().len()).find(is_stray) {
                let problem = format!("has atom {} in lower case outside any ring; write it in capitals", atom + 1);
                return Err(MoleculeError(problem));
            }
            // A bond between two aromatic rings is single, even where nothing is written for it.
            let (mut molecule, in_rings) = (read(&parsed), parsed.ring_membership());
            let between_rings = |(a, b, order): &&mut (usize, usize, BondOrder)| {
                *order == BondOrder::Aromatic && !in_rings.contains_edge(*a, *b)
            };
            molecule.bonds.iter_mut().filter(between_rings).for_each(|bond| bond.2 = BondOrder::Single);
            return Ok(molecule);
        }
        Ok(read(&parsed))
    }
}

fn read(parsed: &WildcardSmiles) -> Molecule {
    let atom = |(atom, &implicit): (&smiles_rs::atom::Atom, &u8)| Atom {
        element: atom.element().map_or(0, u8::from),
        charge: atom.charge_value(),
        hydrogens: atom.hydrogen_count().saturating_add(implicit),
    };
    let mut bonds = Vec::with_capacity(parsed.number_of_bonds());
    for a in 0..parsed.nodes().len() {
        for (b, edge) in parsed.edges_for_node(a).filter_map(|edge| Some((edge.other(a).filter(|&b| a < b)?, edge))) {
            let order = match edge.bond() {
                Bond::Double => BondOrder::Double,
                Bond::Triple => BondOrder::Triple,
                Bond::Quadruple => BondOrder::Quadruple,
                _ if edge.is_aromatic() => BondOrder::Aromatic,
                _ => BondOrder::Single,
            };
            bonds.push((a, b, order));
        }
    }
    Molecule { atoms: parsed.nodes().iter().zip(parsed.implicit_hydrogen_counts()).map(atom).collect(), bonds }
}

/// smiles-rs builds molecules from text alone. This text keeps the atoms' order, by closing a ring for each bond that
/// does not join two atoms in succession.
fn rebuilt(molecule: &Molecule) -> Result<WildcardSmiles, MoleculeError> {
    let mut text = String::new();
    let sign = |bond: usize| match molecule.bonds[bond].2 {
        BondOrder::Single => '-',
        BondOrder::Double => '=',
        BondOrder::Triple => '#',
        BondOrder::Quadruple => '$',
        BondOrder::Aromatic => ':',
    };
    for (place, (atom, neighbours)) in molecule.atoms.iter().zip(molecule.neighbours()).enumerate() {
        let to_previous = neighbours.iter().find(|(other, _)| other + 1 == place);
        text.extend(to_previous.map(|&(_, bond)| sign(bond)).or((place > 0).then_some('.')));
        let is_aromatic = neighbours.iter().any(|&(_, bond)| molecule.bonds[bond].2 == BondOrder::Aromatic);
        let symbol = if is_aromatic { atom.symbol().to_lowercase() } else { atom.symbol().into() };
        let hydrogens = if atom.hydrogens > 0 { format!("H{}", atom.hydrogens) } else { String::new() };
        let charge = if atom.charge != 0 { format!("{:+}", atom.charge) } else { String::new() };
        let _ = write!(text, "[{symbol}{hydrogens}{charge}]");
        for &(_, bond) in neighbours.iter().filter(|(other, _)| other.abs_diff(place) > 1) {
            let _ = write!(text, "{}%({bond})", sign(bond));
        }
    }
    let impossible = |error: smiles_rs::SmilesErrorWithSpan| {
        MoleculeError(format!("has an atom or bond that no molecule has ({}); correct it", error.smiles_error()))
    };
    WildcardSmiles::from_str(&text).map_err(impossible)
}

/// With single and double bonds in place of the aromatic ones.
pub(super) fn kekulized(molecule: &Molecule) -> Result<Molecule, MoleculeError> {
    let problem = "has an aromatic ring that no single and double bonds can stand for; check its charges, and give \
                   the hydrogen of a nitrogen, as in [nH]";
    let (neighbours, mut molecule) = (molecule.neighbours(), molecule.clone());
    let is_aromatic = |molecule: &Molecule, atom: usize| {
        neighbours[atom].iter().any(|&(_, bond)| molecule.bonds[bond].2 == BondOrder::Aromatic)
    };
    let lacks_a_bond = |atom: usize| {
        let (valence, usual) = (molecule.valence(atom, &neighbours[atom]), molecule.atoms[atom].usual_valence());
        is_aromatic(&molecule, atom) && (valence < usual || (valence - usual) % 2 == 1)
    };
    // smiles-rs refuses a ring that needs no double bond at all, so it gets only the bonds that may become one.
    let lacking: Vec<bool> = (0..neighbours.len()).map(lacks_a_bond).collect();
    let settled =
        |(a, b, order): &&mut (usize, usize, _)| *order == BondOrder::Aromatic && !(lacking[*a] && lacking[*b]);
    molecule.bonds.iter_mut().filter(settled).for_each(|bond| bond.2 = BondOrder::Single);
    if (0..lacking.len()).any(|atom| lacking[atom] && !is_aromatic(&molecule, atom)) {
        return Err(MoleculeError(problem.into()));
    }
    let localized = rebuilt(&molecule)?.kekulize_standalone().map_err(|_| MoleculeError(problem.into()))?;
    Ok(Molecule { atoms: molecule.atoms, ..read(&localized) })
}

/// The molecule must have no aromatic bonds.
pub(super) fn rings(molecule: &Molecule) -> Result<Rings, MoleculeError> {
    if molecule.bonds.len() < 3 {
        return Ok(Rings { cycles: Vec::new(), aromatic: None });
    }
    let parsed = rebuilt(molecule)?;
    let cycles = parsed.symm_sssr_result().cycles().to_vec();
    Ok(Rings { aromatic: (!cycles.is_empty()).then(|| parsed.aromaticity_assignment()), cycles })
}
