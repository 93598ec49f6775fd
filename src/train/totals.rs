//! A few sums over a graph's vertices, such as its size. A target often bends with these in a way that the walk kernel,
//! among all its dimensions, would need many graphs to learn.

use ndarray::Array1;

use super::covariance::{MOST_TOTALS, Profile};
use super::recipe::{commonest_labels, has_molecules};
use crate::Graph;
use crate::prepare::{FieldView, Owner};

const CARBON: i64 = 6;
const NITROGEN_AND_OXYGEN: [f64; 2] = [7.0, 8.0];

/// What each vertex adds to one total. Saved models hold these names.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(rename_all = "kebab-case"))]
pub(crate) enum Amount {
    Vertices,
    Edges,
    /// The vertices with this label.
    Label(i64),
    /// About half a molecule's weight.
    AtomicNumbers,
    /// Nitrogen and oxygen.
    PolarAtoms,
    /// The hydrogens on those.
    PolarHydrogens,
    AromaticAtoms,
    Rings,
    /// Single bonds outside rings that do not end a chain.
    RotatableBonds,
    /// The nitrogens of aliphatic amines, which take a proton in water.
    Bases,
    /// The oxygens that give one up there: those of carboxylic acids, and of the oxoacids of sulfur and phosphorus.
    Acids,
}

/// Each with the factor that standardises its root.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Totals(pub Vec<(Amount, f64)>);

fn numbers(graph: &Graph, owner: Owner, name: &str) -> Option<Array1<f64>> {
    if owner.count(graph) == 0 {
        return Some(Array1::zeros(0));
    }
    let view = FieldView::of(graph, owner, &name.into(), "").ok().filter(|view| view.width() == 1)?;
    (0..owner.count(graph)).map(|row| view.number(row, 0).filter(|&number| number >= 0.0)).collect()
}

/// Which atoms are bases and which acids, whether or not they are written with their charge.
fn ionisable(graph: &Graph) -> Option<[Array1<bool>; 2]> {
    let (elements, orders) = (numbers(graph, Owner::Vertex, "label")?, numbers(graph, Owner::Edge, "order")?);
    let bonds = |atom: usize| graph.arcs_of(atom).map(|bond| (graph.targets[bond] as usize, orders[bond]));
    let [nitrogen, oxygen] = NITROGEN_AND_OXYGEN;
    let is_saturated = |atom: usize| bonds(atom).all(|(_, order)| order == 1.0);
    let is_alkyl = |(atom, order): (usize, f64)| order == 1.0 && elements[atom] == CARBON as f64 && is_saturated(atom);
    let has_oxo = |(atom, order): (usize, f64)| {
        let is_oxo = |(other, order): (usize, f64)| elements[other] == oxygen && order == 2.0;
        order == 1.0 && elements[atom] != nitrogen && bonds(atom).any(is_oxo)
    };
    let is_base = |atom: usize| elements[atom] == nitrogen && bonds(atom).all(is_alkyl);
    let is_acid = |atom: usize| elements[atom] == oxygen && bonds(atom).len() == 1 && bonds(atom).all(has_oxo);
    Some([Array1::from_shape_fn(elements.len(), is_base), Array1::from_shape_fn(elements.len(), is_acid)])
}

impl Amount {
    /// `None` if the graph lacks a field that it needs.
    pub(super) fn by_vertex(self, graph: &Graph) -> Option<Array1<f64>> {
        let (vertices, field) = (0..graph.vertex_count(), |name| numbers(graph, Owner::Vertex, name));
        let is_polar = || Some(field("label")?.mapv(|element| f64::from(NITROGEN_AND_OXYGEN.contains(&element))));
        Some(match self {
            _ if vertices.is_empty() => Array1::zeros(0),
            Self::Vertices => Array1::ones(vertices.len()),
            Self::Edges => vertices.map(|vertex| graph.arcs_of(vertex).len() as f64 / 2.0).collect(),
            Self::Label(label) => graph.labels()?.outer_iter().map(|row| f64::from(row.iter().eq([&label]))).collect(),
            Self::AtomicNumbers => field("label")?,
            Self::PolarAtoms => is_polar()?,
            Self::PolarHydrogens => is_polar()? * field("hydrogens")?,
            Self::AromaticAtoms => field("aromatic")?,
            Self::Rings => field("rings")? / field("ring_size")?.mapv(|size| size.max(1.0)),
            Self::RotatableBonds => {
                let (orders, in_ring) =
                    (numbers(graph, Owner::Edge, "order")?, numbers(graph, Owner::Edge, "in_ring")?);
                let (mut halves, is_inner) = (Array1::zeros(vertices.len()), |atom| graph.arcs_of(atom).len() > 1);
                for (a, b, bond) in graph.arcs() {
                    halves[a] +=
                        f64::from(orders[bond] == 1.0 && in_ring[bond] == 0.0 && is_inner(a) && is_inner(b)) / 2.0;
                }
                halves
            }
            Self::Bases | Self::Acids => ionisable(graph)?[usize::from(self == Self::Acids)].mapv(f64::from),
        })
    }

    /// The root evens out what one more adds to a small graph and to a large one.
    fn root(self, graph: &Graph) -> Option<f64> {
        Some(self.by_vertex(graph)?.sum().sqrt())
    }
}

impl Totals {
    /// Those that all these graphs have, and in which they differ.
    pub(super) fn choose(graphs: &[Graph]) -> Self {
        use Amount::*;
        let amounts = if has_molecules(graphs) {
            vec![
                Vertices,
                Label(CARBON),
                AtomicNumbers,
                PolarAtoms,
                PolarHydrogens,
                AromaticAtoms,
                Rings,
                RotatableBonds,
                Bases,
                Acids,
            ]
        } else {
            let labels = commonest_labels(graphs, "label").into_iter().map(Label);
            [Vertices, Edges].into_iter().chain(labels).take(MOST_TOTALS).collect()
        };
        let with_factor = |amount: Amount| {
            let roots: Array1<f64> = graphs.iter().map(|graph| amount.root(graph)).collect::<Option<_>>()?;
            Some((amount, roots.std(0.0))).filter(|&(_, deviation)| deviation > 1e-6)
        };
        let varying: Vec<(Amount, f64)> = amounts.into_iter().filter_map(with_factor).collect();
        let width = (varying.len() as f64).sqrt();
        Self(varying.into_iter().map(|(amount, deviation)| (amount, (deviation * width).recip())).collect())
    }

    /// For graphs with these walk kernels with themselves. The totals of one that lacks a field are NaN.
    pub fn profiles<'a>(
        &self,
        graphs: impl IntoIterator<Item = &'a Graph>,
        own: impl IntoIterator<Item = f64>,
    ) -> Vec<Profile> {
        let totals = |graph: &Graph| {
            let mut all = [0.0; MOST_TOTALS];
            for (total, &(amount, factor)) in all.iter_mut().zip(&self.0) {
                *total = factor * amount.root(graph)?;
            }
            Some(all)
        };
        let profile = |(graph, own)| Profile::new(own, totals(graph).unwrap_or([f64::NAN; MOST_TOTALS]));
        graphs.into_iter().zip(own).map(profile).collect()
    }
}

#[cfg(all(test, feature = "formats"))]
mod tests {
    use crate::formats::Molecule;
    use crate::train::totals::Amount;

    #[test]
    fn bases_and_acids_are_counted_with_or_without_their_charge() {
        for (smiles, expected) in [
            ("NCC(=O)O", [1.0, 1.0]),
            ("[NH3+]CC(=O)[O-]", [1.0, 1.0]),
            ("CN1CCN(CC1)CCS(=O)(=O)O", [2.0, 1.0]),
            ("CC(=O)Nc1ccc(O)cc1N", [0.0, 0.0]),
            ("COC(=O)c1ncccc1[N+](=O)[O-]", [0.0, 0.0]),
        ] {
            let graph = Molecule::from_smiles(smiles).unwrap().graph().unwrap();
            let found = [Amount::Bases, Amount::Acids].map(|amount| amount.by_vertex(&graph).unwrap().sum());
            assert_eq!(found, expected, "{smiles}");
        }
    }
}
