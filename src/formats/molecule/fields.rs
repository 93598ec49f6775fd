//! The named fields of atoms and bonds.

use sdfrust::descriptors::{all_conjugated_bonds, all_hybridizations, gasteiger_charges};

use super::smiles::Rings;
use super::structure::{BondOrder, Molecule, MoleculeError};
use crate::{Field, Graph};

const ATOM_FIELDS: [&str; 8] =
    ["element", "aromatic", "hydrogens", "charge", "rings", "ring_size", "hybridization", "partial_charge"];
const BOND_FIELDS: [&str; 3] = ["order", "in_ring", "conjugated"];
/// Partial charges are rounded to this many parts of 1, so that the order of the atoms leaves no trace in them.
const CHARGE_STEPS: f64 = 1000.0;

/// Whether atoms or bonds have a field of this name.
pub(crate) fn is_field(name: &str) -> bool {
    ATOM_FIELDS.contains(&name) || BOND_FIELDS.contains(&name)
}

/// The molecule must be in its standard form.
pub(super) fn graph(molecule: &Molecule, rings: &Rings) -> Result<Graph, MoleculeError> {
    let (atoms, bonds, described) = (&molecule.atoms, &molecule.bonds, with_hydrogen_atoms(molecule));
    let (mut sizes, mut ring_bonds) = (vec![Vec::new(); atoms.len()], rustc_hash::FxHashSet::default());
    for cycle in &rings.cycles {
        for (&atom, &next) in cycle.iter().zip(cycle.iter().cycle().skip(1)) {
            sizes[atom].push(cycle.len() as i64);
            ring_bonds.extend([(atom, next), (next, atom)]);
        }
    }
    let aromatic = rings.aromatic.as_ref();
    let orders = bonds.iter().map(|&(a, b, order)| match order {
        BondOrder::Single | BondOrder::Double if aromatic.is_some_and(|all| all.contains_edge(a, b)) => 4,
        BondOrder::Quadruple => 5,
        order => order.valence() as i64,
    });
    let of_bonds = [
        Field::labels(orders.clone()),
        Field::labels(bonds.iter().map(|&(a, b, _)| ring_bonds.contains(&(a, b)).into())),
        Field::labels(all_conjugated_bonds(&described).into_iter().take(bonds.len()).map(i64::from)),
    ];
    let hybridizations = all_hybridizations(&described).into_iter().take(atoms.len());
    let rounded =
        |charge: f64| if charge.is_finite() { (charge * CHARGE_STEPS).round() / CHARGE_STEPS + 0.0 } else { 0.0 };
    let of_atoms = [
        Field::text(atoms.iter().map(|atom| atom.symbol())),
        Field::labels((0..atoms.len()).map(|atom| aromatic.is_some_and(|all| all.contains_atom(atom)).into())),
        Field::labels(atoms.iter().map(|atom| atom.hydrogens.into())),
        Field::labels(atoms.iter().map(|atom| atom.charge.into())),
        Field::labels(sizes.iter().map(|sizes| sizes.len() as i64)),
        Field::labels(sizes.iter().map(|sizes| sizes.iter().copied().min().unwrap_or(0))),
        Field::labels(hybridizations.map(|kind| i64::from(kind.to_ogb_index()) + 1)),
        Field::reals(gasteiger_charges(&described).into_iter().take(atoms.len()).map(rounded)),
    ];
    let edges = Graph::builder(atoms.len(), bonds.iter().map(|&(a, b, _)| (a, b))).edge_labels(orders);
    let edges = BOND_FIELDS.into_iter().zip(of_bonds).fold(edges, |edges, (name, field)| edges.edge_field(name, field));
    (edges.build())
        .and_then(|graph| graph.with_labels(atoms.iter().map(|atom| atom.element.into())))
        .and_then(|graph| {
            ATOM_FIELDS.into_iter().zip(of_atoms).try_fold(graph, |graph, (name, field)| graph.with_field(name, field))
        })
        .map_err(|error| MoleculeError(format!("is no graph: {error}")))
}

/// For sdfrust, which would otherwise guess the hydrogens. They come after all other atoms, and so do their bonds.
fn with_hydrogen_atoms(molecule: &Molecule) -> sdfrust::Molecule {
    let mut whole = sdfrust::Molecule::new("");
    for (place, atom) in molecule.atoms.iter().enumerate() {
        let listed = sdfrust::Atom::new(place, atom.symbol(), 0.0, 0.0, 0.0);
        whole.atoms.push(sdfrust::Atom { formal_charge: atom.charge, ..listed });
    }
    for &(a, b, order) in &molecule.bonds {
        let order = match order.valence() {
            1 => sdfrust::BondOrder::Single,
            2 => sdfrust::BondOrder::Double,
            _ => sdfrust::BondOrder::Triple,
        };
        whole.bonds.push(sdfrust::Bond::new(a, b, order));
    }
    for (place, atom) in molecule.atoms.iter().enumerate() {
        for hydrogen in (whole.atoms.len()..).take(atom.hydrogens.into()) {
            whole.atoms.push(sdfrust::Atom::new(hydrogen, "H", 0.0, 0.0, 0.0));
            whole.bonds.push(sdfrust::Bond::new(place, hydrogen, sdfrust::BondOrder::Single));
        }
    }
    whole
}
