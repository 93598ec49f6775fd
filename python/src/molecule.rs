//! Molecules, from SMILES and from another toolkit's atoms and bonds.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use rayon::prelude::*;
use susan_kernel::formats::{Atom, BondOrder, Molecule};

use crate::graph::Graph;
use crate::run::{pool, run};

#[derive(IntoPyObject)]
pub enum Parsed {
    Graph(Graph),
    Problem(String),
}

/// Each graph is named by its SMILES.
#[pyfunction]
pub fn from_smiles(py: Python<'_>, texts: Vec<String>, threads: Option<usize>) -> PyResult<Vec<Parsed>> {
    let parse = |text: String| match Molecule::from_smiles(&text).and_then(|molecule| molecule.graph()) {
        Ok(graph) => Parsed::Graph(Graph(graph.with_name(text))),
        Err(problem) => Parsed::Problem(problem.to_string()),
    };
    run(py, &*pool(threads)?, None, move |_| texts.into_par_iter().map(parse).collect())
}

/// An atom is its atomic number, charge and unlisted hydrogens. A bond's order is RDKit's name for it.
#[pyfunction]
pub fn from_atoms(
    atoms: Vec<(u8, i8, u8)>,
    bonds: Vec<(usize, usize, String)>,
    name: Option<String>,
) -> PyResult<Graph> {
    let refusal = |problem: &dyn std::fmt::Display| PyValueError::new_err(format!("the molecule {problem}"));
    let mut molecule = Molecule::default();
    molecule.atoms.extend(atoms.into_iter().map(|(element, charge, hydrogens)| Atom { element, charge, hydrogens }));
    for (a, b, kind) in bonds {
        let order = match kind.as_str() {
            "SINGLE" => BondOrder::Single,
            "DOUBLE" => BondOrder::Double,
            "TRIPLE" => BondOrder::Triple,
            "QUADRUPLE" => BondOrder::Quadruple,
            "AROMATIC" => BondOrder::Aromatic,
            "DATIVE" | "HYDROGEN" | "IONIC" | "ZERO" => continue,
            _ => return Err(refusal(&format!("has a bond of type {kind}; give it an order"))),
        };
        molecule.bonds.push((a, b, order));
    }
    let graph = molecule.graph().map_err(|problem| refusal(&problem))?;
    Ok(Graph(name.into_iter().fold(graph, susan_kernel::Graph::with_name)))
}
