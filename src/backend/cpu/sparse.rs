//! The sparse route: list the product graph's edges once, then iterate on the in-band entries alone.
//! It is scalar, so f64 costs nothing extra.

use std::ops::Range;

use crate::backend::flat::Flat;
use crate::backend::{Member, Origin, Precision, Proceed, Tile};
use crate::prepare::{Class, Similarity};
use crate::series::Trace;

/// A graph's links by kind, that is by the classes of their two ends.
#[derive(Debug)]
pub(crate) struct LinkIndex {
    /// Sorted by kind, and divided by the member's unit.
    links: Vec<IndexedLink>,
    /// For each kind that occurs, the class of its targets and its first link; then an end marker.
    kinds: Vec<(u32, u32)>,
    /// One bit for each possible kind, with the number of bits set before each word. It finds
    /// a kind in constant time, in a 32nd of a table's space.
    present: Vec<(u64, u32)>,
    classes: usize,
}

#[derive(Clone, Copy, Debug)]
struct IndexedLink {
    source: u32,
    target: u32,
    layer: u64,
    weight: f64,
}

impl LinkIndex {
    fn of(member: &Member) -> &Self {
        member.link_index.get_or_init(|| {
            let (walker, classes) = (&member.graph.walker, &member.graph.classes);
            let mut class_of = vec![0; walker.len()];
            (0..).zip(classes).for_each(|(index, class)| class_of[class.vertices()].fill(index));
            let kind =
                |link: &IndexedLink| class_of[link.source as usize] * classes.len() + class_of[link.target as usize];
            let shrink = 1.0 / member.unit(Precision::Double);
            let mut links = Vec::with_capacity(walker.links.len());
            for class in classes {
                let first = links.len();
                for source in class.start..class.end {
                    links.extend(walker.links_of(source as usize).iter().map(|link| IndexedLink {
                        source,
                        target: link.target,
                        layer: walker.layers[link.layer as usize],
                        weight: link.weight * shrink,
                    }));
                }
                links[first..].sort_by_key(|link| link.target);
            }
            let (mut kinds, mut present) =
                (Vec::with_capacity(links.len() + 1), vec![(0, 0); classes.len().pow(2) / 64 + 1]);
            let mut first = 0;
            for same in links.chunk_by(|a, b| kind(a) == kind(b)) {
                present[kind(&same[0]) / 64].0 |= 1 << (kind(&same[0]) % 64);
                kinds.push((class_of[same[0].target as usize] as u32, first));
                first += same.len() as u32;
            }
            kinds.push((0, first));
            (1..present.len())
                .for_each(|word| present[word].1 = present[word - 1].1 + u64::count_ones(present[word - 1].0));
            Self { links, kinds, present, classes: classes.len() }
        })
    }

    /// The kinds that occur from the class `source` to the classes `targets`.
    #[inline(always)]
    fn kinds_between(&self, source: usize, targets: Range<usize>) -> Range<usize> {
        let rank = |target: usize| {
            let kind = source * self.classes + target;
            let (word, before) = self.present[kind / 64];
            (before + (word & ((1 << (kind % 64)) - 1)).count_ones()) as usize
        };
        rank(targets.start)..rank(targets.end)
    }

    #[inline(always)]
    fn links_of(&self, kinds: Range<usize>) -> &[IndexedLink] {
        &self.links[self.kinds[kinds.start].1 as usize..self.kinds[kinds.end].1 as usize]
    }
}

#[derive(Clone, Copy, Debug)]
struct ProductEdge {
    to: u32,
    from: u32,
    weight: f64,
}

/// One thread's memory, kept from tile to tile.
#[derive(Debug, Default)]
pub(crate) struct Sparse {
    flat: Flat,
    gates: Vec<f64>,
    edges: Vec<ProductEdge>,
    /// For the pair being listed: the band of each class of `a`, and for each vertex i of `a` the
    /// number that, plus j, gives the place of the entry (i, j).
    bands: Vec<Range<usize>>,
    bases: Vec<u32>,
    matches: Vec<(usize, Range<usize>)>,
}

impl Sparse {
    /// Steps the tile for as long as the host asks. Gives up, before any step, if the product graph
    /// turns out to have more than `most_edges` edges.
    pub fn run(
        &mut self,
        tile: Tile<'_>,
        similarity: &Similarity,
        most_edges: usize,
        origin: Origin,
        trace: &mut Trace,
        proceed: Proceed<'_>,
    ) -> bool {
        pulp::Arch::new().dispatch(
            #[inline(always)]
            || {
                self.flat.clear();
                self.gates.clear();
                self.edges.clear();
                for (a, b) in tile.pairs() {
                    self.list_entries(a, b, similarity, trace);
                    if !self.list_edges(LinkIndex::of(a), LinkIndex::of(b), most_edges) {
                        return false;
                    }
                }
                if origin == Origin::Identity {
                    self.flat.start_at_identity((0..).zip(&self.bases).map(|(i, base)| base.wrapping_add(i) as usize));
                }
                let edges = &self.edges;
                self.flat.run(
                    trace,
                    #[inline(always)]
                    |z, next| {
                        next.fill(0.0);
                        for edge in edges {
                            next[edge.to as usize] += edge.weight * z[edge.from as usize];
                        }
                    },
                    proceed,
                );
                true
            },
        )
    }

    #[inline(always)]
    fn list_entries(&mut self, a: &Member, b: &Member, similarity: &Similarity, trace: &Trace) {
        let (a, b, d) = (&*a.graph, &*b.graph, similarity.dimensions);
        self.bands.clear();
        self.bands.extend(Class::bands(&a.classes, &b.classes, similarity));
        self.bases.resize(a.walker.len(), 0);
        for (class, band) in a.classes.iter().zip(&self.bands).filter(|(_, band)| !band.is_empty()) {
            for i in class.vertices() {
                self.bases[i] = (self.gates.len() as u32).wrapping_sub(b.classes[band.start].start);
                for other in &b.classes[band.clone()] {
                    let t = similarity.of_keys(class.key, other.key);
                    let alike = if similarity.features.is_some() { 1 } else { other.vertices().len() };
                    for j in other.vertices().step_by(alike) {
                        let t = t * similarity.of_features(a.walker.features_of(i, d), b.walker.features_of(j, d));
                        self.flat.extend(similarity, trace.form, (&a.walker, i), (&b.walker, j..j + alike), t);
                        self.gates.resize(self.gates.len() + alike, similarity.gate(t));
                    }
                }
            }
        }
        self.flat.end_pair();
    }

    #[inline(always)]
    fn list_edges(&mut self, a: &LinkIndex, b: &LinkIndex, most_edges: usize) -> bool {
        for (source, band) in self.bands.iter().enumerate() {
            for other_source in band.clone() {
                // Most kinds have no partner. Sifting without a branch is what makes this route fast.
                let kinds = a.kinds_between(source, 0..a.classes);
                if self.matches.len() < kinds.len() {
                    self.matches.resize(kinds.len(), (0, 0..0));
                }
                let mut found = 0;
                for kind in kinds {
                    let partners = b.kinds_between(other_source, self.bands[a.kinds[kind].0 as usize].clone());
                    let any = usize::from(partners.start != partners.end);
                    self.matches[found] = (kind, partners);
                    found += any;
                }
                for (kind, partners) in &self.matches[..found] {
                    let (links, others) = (a.links_of(*kind..kind + 1), b.links_of(partners.clone()));
                    if self.edges.len() + links.len() * others.len() > most_edges {
                        return false;
                    }
                    for link in links {
                        let (to, from) = (self.bases[link.source as usize], self.bases[link.target as usize]);
                        self.edges.extend(others.iter().map(|other| {
                            let to = to.wrapping_add(other.source);
                            let weight = if link.layer == other.layer { link.weight * other.weight } else { 0.0 };
                            ProductEdge {
                                to,
                                from: from.wrapping_add(other.target),
                                weight: weight * self.gates[to as usize],
                            }
                        }));
                    }
                }
            }
        }
        true
    }
}
