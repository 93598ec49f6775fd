//! Atoms and bonds as a file or another toolkit gives them.

use sdfrust::descriptors::element_by_atomic_number;

use crate::formats::limits::{MAX_ATOMS, MAX_BONDS_OF_AN_ATOM, MAX_RINGS};

/// Atoms, and bonds between them by their places from 0.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Molecule {
    /// The atoms. Hydrogens may be listed among them, or counted in [`Atom::hydrogens`].
    pub atoms: Vec<Atom>,
    /// The bonds, each once.
    pub bonds: Vec<(usize, usize, BondOrder)>,
}

/// An atom of a [`Molecule`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Atom {
    /// The atomic number, or 0 for a wildcard.
    pub element: u8,
    /// The formal charge.
    pub charge: i8,
    /// Its hydrogens that are not listed as atoms.
    pub hydrogens: u8,
}

/// The order of a bond.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum BondOrder {
    Single,
    Double,
    Triple,
    Quadruple,
    Aromatic,
}

/// Why a text, or some atoms and bonds, are no molecule. It completes a sentence about the molecule.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct MoleculeError(pub(super) String);

impl Atom {
    /// That of the main-group element with as many outer electrons.
    pub(super) fn usual_valence(self) -> usize {
        let outer = element_by_atomic_number(self.element).map_or(0, |element| element.outer_electrons);
        4 - (i32::from(outer) - i32::from(self.charge) - 4).unsigned_abs().min(4) as usize
    }

    /// The element's symbol, or `*`.
    pub fn symbol(self) -> &'static str {
        element_by_atomic_number(self.element).map_or("*", |element| element.symbol)
    }
}

impl BondOrder {
    /// What it adds to the valence of its atoms. An aromatic bond adds at least this.
    pub(super) fn valence(self) -> usize {
        match self {
            Self::Single | Self::Aromatic => 1,
            Self::Double => 2,
            Self::Triple => 3,
            Self::Quadruple => 4,
        }
    }
}

impl Molecule {
    /// For each atom, its neighbours with the place of the bond to each.
    pub(super) fn neighbours(&self) -> Vec<Vec<(usize, usize)>> {
        let mut neighbours = vec![Vec::new(); self.atoms.len()];
        for (bond, &(a, b, _)) in self.bonds.iter().enumerate() {
            neighbours[a].push((b, bond));
            neighbours[b].push((a, bond));
        }
        neighbours
    }

    /// An atom's bonds by their order, and its hydrogens.
    pub(super) fn valence(&self, atom: usize, neighbours: &[(usize, usize)]) -> usize {
        let bonds: usize = neighbours.iter().map(|&(_, bond)| self.bonds[bond].2.valence()).sum();
        bonds + usize::from(self.atoms[atom].hydrogens)
    }

    /// Refuses what is no molecule at all, or would take long to perceive.
    pub(super) fn check(&self) -> Result<(), MoleculeError> {
        let (atoms, refuse) = (self.atoms.len(), |problem| Err(MoleculeError(problem)));
        if atoms > MAX_ATOMS || self.bonds.len() >= atoms + MAX_RINGS {
            return refuse(format!("is past the limit of {MAX_ATOMS} atoms and {MAX_RINGS} rings; leave it out"));
        }
        if let Some((a, b, _)) = self.bonds.iter().find(|(a, b, _)| a == b || *a.max(b) >= atoms) {
            return refuse(format!("has a bond from atom {a} to {b}, which are not two of its {atoms} atoms"));
        }
        match self.neighbours().iter().position(|neighbours| neighbours.len() > MAX_BONDS_OF_AN_ATOM) {
            Some(atom) => refuse(format!("has over {MAX_BONDS_OF_AN_ATOM} bonds at atom {}; correct it", atom + 1)),
            None => Ok(()),
        }
    }
}
