//! Notices new graphs that are written in another way than the fitted ones, so that their values mean little.

use std::hash::{BuildHasher, Hash};

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::config::{Attribute, KernelSpec};
use crate::graph::{Graph, label};
use crate::message::{Message, OptionName, message};

/// A label is hardly in a set if its share there is this many times smaller than in the other. One small graph can
/// have a hundred times a large set's share of a label by chance.
const HARDLY: f64 = 1000.0;
/// Organic molecules that list their hydrogens have far more than this share of them, and others list a stray one.
const LISTED_HYDROGENS: f64 = 0.05;
/// A set's bond labels are no bond types if they give this share of its carbons over four bonds, or of its bonds none.
const MISFITS: f64 = 0.05;
const AROMATIC: i64 = 4;

/// A way in which new graphs are written otherwise than the fitted ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "kebab-case"))]
#[non_exhaustive]
pub enum Convention {
    /// Only one set lists hydrogen atoms.
    Hydrogens,
    /// One set has aromatic bonds where the other has single and double ones.
    AromaticBonds,
    /// Only one set's bond labels are the types of SDF.
    BondTypes,
    /// Most new vertices have labels that the fitted set hardly has.
    VertexLabels,
    /// The same for edges.
    EdgeLabels,
}

impl Convention {
    pub(crate) fn message(self) -> Message {
        match self {
            Self::Hydrogens => message![
                "only one of the two sets lists its hydrogens, so equal molecules differ; read that one with ",
                OptionName::DropHydrogens.switched(true)
            ],
            Self::AromaticBonds => message![
                "only one of the two sets has aromatic bonds, and the other writes such rings with single and double bonds; read SDF with ",
                OptionName::Perceive.switched(true)
            ],
            Self::BondTypes => message![
                "the two sets code their bonds differently: only one has 1, 2, 3 and 4 for single, double, triple and aromatic; recode the other, or leave out ",
                OptionName::EdgeKernel
            ],
            Self::VertexLabels => message![
                "most new vertices have labels that the fitted graphs hardly have; if one set spells out element symbols, read it with ",
                OptionName::Elements.switched(true)
            ],
            Self::EdgeLabels => "most new edges have labels that the fitted graphs hardly have; code them alike".into(),
        }
    }
}

/// How a set is written, as far as a kernel reads it.
#[derive(Debug)]
pub(crate) struct Conventions {
    labels: Shares,
    edge_labels: Shares,
    /// `None` unless the labels look like elements.
    molecules: Option<Molecules>,
}

/// How often each row of labels occurs, by its hash.
#[derive(Debug, Default)]
struct Shares {
    counts: FxHashMap<u64, usize>,
    total: usize,
}

/// Counts over all graphs.
#[derive(Debug, Default)]
struct Molecules {
    atoms: usize,
    hydrogens: usize,
    carbons: usize,
    /// Carbons with fewer than four bonds, and with more.
    open: usize,
    overfull: usize,
    /// Carbons with fewer than four neighbours.
    unsaturated: usize,
    /// Arcs with a label, those whose label is no bond type, and the aromatic ones.
    bonds: usize,
    untyped: usize,
    aromatic: usize,
    has_alternating_ring: bool,
}

impl Conventions {
    pub fn of<'a>(spec: &KernelSpec, graphs: impl Iterator<Item = &'a Graph> + Clone) -> Self {
        let [of_vertices, of_edges] = spec.fields().map(|fields| fields.iter().any(|field| field.name == "label"));
        // Within a band, a label also matches others.
        let of_vertices = of_vertices || spec.attribute == Attribute::Label && spec.bandwidth == 0;
        let labels = graphs.clone().filter(|_| of_vertices).flat_map(|graph| &graph.labels);
        let edge_labels = graphs.clone().filter(|_| of_edges).flat_map(|graph| &graph.arc_labels);
        Self {
            labels: Shares::of(labels.flat_map(|labels| labels.rows())),
            edge_labels: Shares::of(edge_labels.flat_map(|table| table.rows.rows())),
            molecules: Molecules::of(graphs),
        }
    }

    pub fn differences_from(&self, fitted: &Self) -> Vec<Convention> {
        let molecules = self.molecules.as_ref().zip(fitted.molecules.as_ref());
        let either = |differs: fn(&Molecules, &Molecules) -> bool| {
            molecules.is_some_and(|(a, b)| differs(a, b) || differs(b, a))
        };
        let reads_bonds = self.edge_labels.total > 0 && fitted.edge_labels.total > 0;
        let hydrogens = either(|a, b| a.lists_hydrogens() && b.omits_hydrogens());
        let types = reads_bonds && either(|a, b| a.has_bond_types() && !b.has_bond_types());
        let aromatic = reads_bonds
            && !types
            && either(|a, b| a.has_bond_types() && a.aromatic > 0 && b.aromatic == 0 && b.has_alternating_ring);
        let found = [
            (Convention::Hydrogens, hydrogens),
            (Convention::BondTypes, types),
            (Convention::AromaticBonds, aromatic),
            (Convention::VertexLabels, !hydrogens && self.labels.are_foreign_to(&fitted.labels)),
            (Convention::EdgeLabels, !types && !aromatic && self.edge_labels.are_foreign_to(&fitted.edge_labels)),
        ];
        found.into_iter().filter_map(|(convention, differs)| differs.then_some(convention)).collect()
    }
}

impl Shares {
    fn of(rows: impl Iterator<Item: Hash>) -> Self {
        let mut shares = Self::default();
        for row in rows {
            *shares.counts.entry(FxBuildHasher.hash_one(row)).or_default() += 1;
            shares.total += 1;
        }
        shares
    }

    fn share(&self, label: u64) -> f64 {
        self.counts.get(&label).map_or(0.0, |&count| count as f64 / self.total as f64)
    }

    fn are_foreign_to(&self, other: &Self) -> bool {
        let foreign = self.counts.iter().filter(|&(&label, _)| other.share(label) * HARDLY < self.share(label));
        other.total > 0 && 2 * foreign.map(|(_, count)| count).sum::<usize>() > self.total
    }
}

impl Molecules {
    /// Graphs are taken for molecules if they have carbons, most heavy atoms are C, N or O, and no hydrogen has over
    /// two neighbours. The labels may be atomic numbers or symbols.
    fn of<'a>(graphs: impl Iterator<Item = &'a Graph>) -> Option<Self> {
        let [h, c, n, o] =
            [(1, "H"), (6, "C"), (7, "N"), (8, "O")].map(|(number, symbol)| [number, label::code(symbol)]);
        let (mut all, mut organic) = (Self::default(), 0);
        for graph in graphs.filter(|graph| graph.vertex_count() > 0) {
            let labels = graph.labels.as_ref().filter(|labels| labels.ncols() == 1 && !graph.directed)?;
            let types = graph.arc_labels.as_ref().filter(|table| table.rows.ncols() == 1);
            let type_of = |arc: usize| types.map_or(1, |table| table.rows[(arc, 0)]);
            for (atom, element) in labels.iter().enumerate() {
                if h.contains(element) && graph.arcs_of(atom).len() > 2 {
                    return None;
                }
                all.hydrogens += usize::from(h.contains(element));
                organic += usize::from([c, n, o].as_flattened().contains(element));
                if c.contains(element) {
                    // In halves, as an aromatic bond is one and a half. Three of those meet where rings are fused.
                    let halves = |arc| match type_of(arc) {
                        order @ 2..=3 => 2 * order,
                        AROMATIC => 3,
                        _ => 2,
                    };
                    let valence: i64 = graph.arcs_of(atom).map(halves).sum();
                    all.carbons += 1;
                    all.open += usize::from(valence < 8);
                    all.unsaturated += usize::from(graph.arcs_of(atom).len() < 4);
                    all.overfull += usize::from(valence > 10);
                    all.has_alternating_ring =
                        all.has_alternating_ring || types.is_some() && closes_ring(graph, &type_of, atom, atom, 0);
                }
            }
            all.atoms += labels.len();
            for &code in types.iter().flat_map(|table| &table.rows) {
                all.bonds += 1;
                // SDF's types end at 10, for a hydrogen bond.
                all.untyped += usize::from(!(1..=10).contains(&code));
                all.aromatic += usize::from(code == AROMATIC);
            }
        }
        (all.carbons > 0 && 2 * organic >= all.atoms - all.hydrogens).then_some(all)
    }

    fn lists_hydrogens(&self) -> bool {
        self.hydrogens as f64 > LISTED_HYDROGENS * self.atoms as f64
    }

    fn omits_hydrogens(&self) -> bool {
        !self.lists_hydrogens() && (if self.has_bond_types() { self.open } else { self.unsaturated }) > 0
    }

    fn has_bond_types(&self) -> bool {
        self.untyped as f64 <= MISFITS * self.bonds as f64 && self.overfull as f64 <= MISFITS * self.carbons as f64
    }
}

/// Whether double and single bonds in turn lead from `atom`, `steps` from `start`, back there in six steps in all.
fn closes_ring(graph: &Graph, type_of: &impl Fn(usize) -> i64, start: usize, atom: usize, steps: usize) -> bool {
    // No atom of such a ring has over three neighbours, which also keeps the search short.
    match steps {
        6 => atom == start,
        _ if graph.arcs_of(atom).len() > 3 => false,
        _ => (graph.arcs_of(atom).filter(|&arc| type_of(arc) == 2 - steps as i64 % 2))
            .any(|arc| closes_ring(graph, type_of, start, graph.targets[arc] as usize, steps + 1)),
    }
}
