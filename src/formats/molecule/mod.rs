//! Molecules as graphs of their heavy atoms, with the same fields however they were written.

mod fields;
mod smiles;
mod standard;
mod structure;

pub(super) use fields::is_field;
pub use structure::{Atom, BondOrder, Molecule, MoleculeError};

use crate::Graph;

impl Molecule {
    /// The graph of the heavy atoms, in their order. Its labels are atomic numbers and bond types (1, 2, 3, and 4 for
    /// aromatic), and `docs/molecules.md` lists its named fields.
    ///
    /// ```
    /// use susan_kernel::formats::Molecule;
    ///
    /// let phenol = Molecule::from_smiles("Oc1ccccc1")?.graph()?;
    /// assert_eq!(phenol, Molecule::from_smiles("[H]OC1=CC=CC=C1")?.graph()?);
    /// assert_eq!((phenol.vertex_count(), phenol.edge_count()), (7, 7));
    /// # Ok::<(), susan_kernel::formats::MoleculeError>(())
    /// ```
    pub fn graph(&self) -> Result<Graph, MoleculeError> {
        self.check()?;
        let has_aromatic_bonds = self.bonds.iter().any(|bond| bond.2 == BondOrder::Aromatic);
        let localized = if has_aromatic_bonds { smiles::kekulized(self)? } else { self.clone() };
        let standard = standard::form(localized)?;
        fields::graph(&standard, &smiles::rings(&standard)?)
    }
}
