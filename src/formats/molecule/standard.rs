//! One spelling for each molecule: hydrogens as counts, and charges where RDKit puts them.

use super::structure::{BondOrder, Molecule, MoleculeError};

const HYDROGEN: u8 = 1;
const NITROGEN: u8 = 7;
const OXYGEN: u8 = 8;
/// Chlorine, bromine and iodine.
const HEAVY_HALOGENS: [u8; 3] = [17, 35, 53];

/// The molecule must have no aromatic bonds.
pub(super) fn form(mut molecule: Molecule) -> Result<Molecule, MoleculeError> {
    let neighbours = molecule.neighbours();
    for (atom, neighbours) in neighbours.iter().enumerate() {
        separate_charges(&mut molecule, atom, neighbours);
    }
    for (atom, neighbours) in neighbours.iter().enumerate() {
        check_valence(&molecule, atom, neighbours)?;
    }
    Ok(without_hydrogen_atoms(molecule, &neighbours))
}

/// Nitro groups, N-oxides, azides and the oxoacids of halogens are also written without charges, with more bonds than
/// their middle atom has.
fn separate_charges(molecule: &mut Molecule, atom: usize, neighbours: &[(usize, usize)]) {
    let (own, valence) = (molecule.atoms[atom], molecule.valence(atom, neighbours));
    let is_oxygen = |&(other, _): &(usize, usize)| molecule.atoms[other].element == OXYGEN;
    let most = match own.element {
        _ if own.charge != 0 => return,
        NITROGEN if valence == 5 => 1,
        halogen if HEAVY_HALOGENS.contains(&halogen) && valence % 2 == 1 && neighbours.iter().all(is_oxygen) => 3,
        _ => return,
    };
    let lowered = |&(other, bond): &(usize, usize)| match (molecule.atoms[other], molecule.bonds[bond].2) {
        (other, _) if other.charge != 0 => None,
        (end, BondOrder::Double) if end.element == OXYGEN => Some((other, bond, BondOrder::Single)),
        (end, BondOrder::Triple) if end.element == NITROGEN => Some((other, bond, BondOrder::Double)),
        _ => None,
    };
    // The last oxygen takes the charge, as it does in the usual [N+](=O)[O-].
    for (other, bond, order) in Vec::from_iter(neighbours.iter().rev().filter_map(lowered).take(most)) {
        molecule.bonds[bond].2 = order;
        molecule.atoms[atom].charge += 1;
        molecule.atoms[other].charge -= 1;
    }
}

/// Only the atoms from boron to fluorine have a firm limit.
fn check_valence(molecule: &Molecule, atom: usize, neighbours: &[(usize, usize)]) -> Result<(), MoleculeError> {
    let (own, valence) = (molecule.atoms[atom], molecule.valence(atom, neighbours));
    let most = own.usual_valence();
    if (5..=9).contains(&own.element) && valence > most {
        let (symbol, number) = (own.symbol(), atom + 1);
        return Err(MoleculeError(format!(
            "has {valence} bonds at atom {number}, where {symbol} of charge {} has at most {most}; correct it",
            own.charge
        )));
    }
    Ok(())
}

/// A hydrogen stays an atom unless it has one single bond, to an atom of another element.
fn without_hydrogen_atoms(mut molecule: Molecule, neighbours: &[Vec<(usize, usize)>]) -> Molecule {
    let (mut places, mut kept) = (Vec::with_capacity(neighbours.len()), 0);
    for (atom, neighbours) in neighbours.iter().enumerate() {
        let own = molecule.atoms[atom];
        match neighbours[..] {
            [(other, bond)]
                if (own.element, own.charge) == (HYDROGEN, 0)
                    && molecule.atoms[other].element != HYDROGEN
                    && molecule.bonds[bond].2 == BondOrder::Single =>
            {
                molecule.atoms[other].hydrogens = molecule.atoms[other].hydrogens.saturating_add(1);
                places.push(None);
            }
            _ => {
                places.push(Some(kept));
                kept += 1;
            }
        }
    }
    Molecule {
        atoms: molecule.atoms.iter().zip(&places).filter_map(|(&atom, place)| place.and(Some(atom))).collect(),
        bonds: molecule.bonds.iter().filter_map(|&(a, b, order)| Some((places[a]?, places[b]?, order))).collect(),
    }
}
