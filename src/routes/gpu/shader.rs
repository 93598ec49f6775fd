//! One variant of the shaders: its source, the settings that it reads, and the memory that its tiles take.

use super::expression::Functions;
use super::fields::{Fields, gaussian_step, number};
use super::program::{Computation, Coverage, Program};
use super::sizes::{Extent, Resident, STORAGE_LANES};
use super::table::{Place, Table};
use crate::context::Context;
use crate::prepare::{Form, Node, Owner, Precision};
use crate::routes::slopes::{ParameterPlaces, Summation};
use crate::series::Recurrence;

macro_rules! wgsl {
    ($($file:literal),+) => { concat!($(include_str!(concat!("../../../shaders/", $file, ".wgsl"))),+) };
}

/// What the source depends on, beside the kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Variant {
    pub precision: Precision,
    pub kind: Kind,
    pub form: Form,
    /// Whether a row is long enough to be summed in two levels.
    pub has_hubs: bool,
    pub coverage: Coverage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Values { lanczos: bool },
    Slopes { terms: bool, by_starts: bool },
    Apply,
    InnerProducts,
}

impl Variant {
    pub fn new(Program { precision, computation, coverage }: Program, form: Form, has_hubs: bool) -> Self {
        let kind = match computation {
            Computation::Values { recurrence, .. } => Kind::Values { lanczos: recurrence == Recurrence::Lanczos },
            Computation::Slopes { summation, by_starts } => {
                Kind::Slopes { terms: matches!(summation, Summation::Terms { .. }), by_starts }
            }
            Computation::Apply => Kind::Apply,
            Computation::InnerProducts => Kind::InnerProducts,
        };
        Self { precision, kind, form, has_hubs, coverage }
    }

    pub fn is_lanczos(self) -> bool {
        self.kind == Kind::Values { lanczos: true }
    }

    pub fn is_banded(self) -> bool {
        self.coverage != Coverage::Whole
    }

    pub fn is_for_slopes(self) -> bool {
        matches!(self.kind, Kind::Slopes { .. })
    }

    pub fn sums_each_step(self) -> bool {
        matches!(self.kind, Kind::Values { .. })
    }

    /// Such a variant keeps too much for the resident route.
    pub fn keeps_terms(self) -> bool {
        matches!(self.kind, Kind::Slopes { terms: true, .. })
    }

    /// Whether the walks from the starts are summed too.
    fn goes_both_ways(self) -> bool {
        matches!(self.kind, Kind::Slopes { terms, by_starts: false } if terms || self.form != Form::Symmetric)
    }

    pub fn products(self, steps: usize) -> usize {
        steps * (1 + usize::from(self.goes_both_ways()))
    }

    /// What a multiply-add counts for. GPUs for desktops are 16 to 64 times slower in f64, and those for servers twice.
    pub fn slowness(self) -> f64 {
        if self.precision == Precision::Double { 8.0 } else { 1.0 }
    }

    /// The scalars of a step.
    pub fn scalars(self) -> usize {
        2 + usize::from(self.form != Form::Symmetric)
    }
}

/// Where each parameter's derivative lies among a pair's shares.
pub(super) struct Shares {
    places: ParameterPlaces,
    /// Q is a stop weight, and makes λ too. Its share as a weight comes after all others.
    has_q: bool,
}

impl Shares {
    pub fn of(context: Context<'_>) -> Self {
        Self { places: ParameterPlaces::of(context.spec), has_q: context.spec.marginalized.is_some() }
    }

    pub fn rounds(&self) -> usize {
        (self.places.count() + usize::from(self.has_q)).div_ceil(4)
    }

    /// Each share's parameter, and the factor that it lacks.
    pub fn parameters(&self, context: Context<'_>) -> Vec<(usize, f64)> {
        let mut all: Vec<_> = (0..self.places.count()).chain(self.has_q.then_some(0)).map(|at| (at, 1.0)).collect();
        all[0].1 = crate::routes::slopes::factor_of_lambda(context);
        for (fields, places) in Fields::of(context.similarity()).iter().zip([&self.places.vertex, &self.places.edge]) {
            for (at, &node) in places.clone().zip(&fields.kernel.parameters) {
                if let Node::Rbf { gamma, .. } = fields.kernel.nodes[node] {
                    all[at].1 = gaussian_step(gamma).powi(2);
                }
            }
        }
        all
    }
}

pub(super) struct Shader<'a> {
    context: Context<'a>,
    pub variant: Variant,
    fields: [Fields<'a>; 2],
    /// The sums of four that each pair has at the end.
    pub rounds: usize,
}

/// The cells of a tile's iterate. It is `plane_cells` in tile.wgsl.
fn plane_cells(a_quads: usize, b_quads: usize) -> usize {
    4 * (a_quads * (b_quads | 1)).max(b_quads * (a_quads | 1))
}

impl<'a> Shader<'a> {
    pub fn new(context: Context<'a>, variant: Variant) -> Self {
        let by_parameters = matches!(variant.kind, Kind::Slopes { by_starts: false, .. });
        let rounds = if by_parameters { Shares::of(context).rounds() } else { 1 };
        Self { context, variant, fields: Fields::of(context.similarity()), rounds }
    }

    pub fn slot_size(&self) -> Place {
        self.fields[1].size
    }

    /// Whether the product takes each pair of links by itself.
    pub fn goes_by_links(&self) -> bool {
        self.context.similarity().has_layers || self.variant.coverage == Coverage::BandByLinks
    }

    pub fn is_resident(&self, size: &Resident, a: Extent, b: Extent) -> bool {
        let blocks = a.quads * b.quads;
        let is_stored = self.variant.keeps_terms() || self.variant.is_banded();
        !is_stored
            && blocks <= size.lanes
            && plane_cells(a.quads, b.quads) + blocks <= size.cells
            && a.slots + b.slots <= size.slots
    }

    /// The cells of a tile on the storage route, whose rows have so many quads in all.
    pub fn stored_cells(&self, [a, b]: [Extent; 2], all_quads: usize, steps: usize) -> usize {
        let (both_ways, blocks) = (self.variant.goes_both_ways(), a.quads * b.quads);
        let kept = match self.variant.kind {
            Kind::Values { lanczos: true } => 3,
            Kind::Slopes { terms: true, .. } => 4 + if both_ways { steps } else { 0 },
            Kind::Slopes { .. } => 2 + usize::from(both_ways),
            _ => 1,
        };
        let left_product = if self.goes_by_links() { 0 } else { plane_cells(all_quads, b.quads) };
        plane_cells(a.quads, b.quads) + left_product + (self.rounds + 4 * (1 + kept)) * blocks
    }

    /// About the multiply-adds of a tile: for T, and for each product.
    pub fn work(&self, a: Extent, b: Extent) -> [f64; 2] {
        // The masks and the sums, for each entry.
        const BESIDE_LINKS: usize = 8;
        let ([of_quad, of_slot], blocks) =
            (self.fields.each_ref().map(|it| it.size[0] + it.size[1]), a.quads * b.quads);
        let links =
            if self.goes_by_links() { a.slots * b.slots * of_slot } else { a.slots * b.quads + b.slots * a.quads };
        let factor = 16.0 * self.variant.slowness();
        [blocks * of_quad, links + BESIDE_LINKS * blocks].map(|work| work as f64 * factor)
    }

    /// The first words and reals of a launch: the band, the weight of length 0, the nodes' numbers and T by gap.
    pub fn settings(&self) -> Table {
        let (similarity, width) = (self.context.similarity(), self.context.similarity().bandwidth + 1);
        let length_0 = f64::from(similarity.per_visit) * self.context.series.weight(0);
        let numbers = self.fields.iter().flat_map(|fields| &fields.kernel.nodes).map(number);
        let by_gap =
            similarity.by_gap.iter().flat_map(|by_gap| by_gap.iter().copied().take(width as usize).chain([0.0]));
        let first = [1.0 / f64::from(width), length_0, 0.0, 0.0];
        Table {
            words: vec![[width; 4]],
            reals: [first].into_iter().chain(numbers.chain(by_gap).map(|x| [x; 4])).collect(),
        }
    }

    /// On the resident route in this size, or else on the storage route.
    pub fn source(&self, resident: Option<Resident>) -> String {
        let (Variant { precision, kind, form, has_hubs, coverage }, similarity) =
            (self.variant, self.context.similarity());
        let (Shares { places, has_q }, is_double) = (Shares::of(self.context), precision == Precision::Double);
        let by_parameters = matches!(kind, Kind::Slopes { by_starts: false, .. });
        let first = |places: &std::ops::Range<usize>| (by_parameters && !places.is_empty()).then_some(places.start);
        let stop_table = if has_q && by_parameters { Some(places.count()) } else { first(&places.ends[1]) };
        let size = resident.unwrap_or(Resident { lanes: STORAGE_LANES, cells: 0, slots: 0 });
        let [vertex_nodes, edge_nodes] = self.fields.each_ref().map(|fields| fields.kernel.nodes.len());

        let mut text = String::from(match is_double {
            true => "enable wgpu_f64;\nalias real = f64;\nconst SMALLEST: real = 2.3e-308;\n",
            false => "alias real = f32;\nconst SMALLEST: real = 1.2e-38;\n",
        });
        if kind == Kind::InnerProducts {
            return text + wgsl!("bindings", "inner_products");
        }
        let switches = [
            ("DOUBLE", is_double),
            ("HAS_WIDTH", similarity.bandwidth > 0),
            ("SHAPED", similarity.by_gap.is_some()),
            ("PER_VISIT", similarity.per_visit),
            ("BY_LINKS", self.goes_by_links()),
            ("BANDED", coverage != Coverage::Whole),
            ("HUBS", has_hubs),
            ("GENERAL", form == Form::General),
            ("UNEQUAL_ENDS", form != Form::Symmetric),
            ("LANCZOS", self.variant.is_lanczos()),
            ("SUMS_EACH_STEP", self.variant.sums_each_step()),
            ("TERMS", self.variant.keeps_terms()),
            ("BY_STARTS", matches!(kind, Kind::Slopes { by_starts: true, .. })),
            ("VERTEX_SLOPES", first(&places.vertex).is_some()),
            ("EDGE_SLOPES", first(&places.edge).is_some()),
        ];
        text.extend(switches.map(|(name, value)| format!("const {name} = {value};\n")));
        let counts = [
            ("LANES", size.lanes),
            ("CELLS", size.cells),
            ("SLOTS", size.slots),
            ("ROUNDS", self.rounds),
            ("SHORT_ROW", crate::routes::strip::SHORT_ROW),
            ("GAPS_AT", 1 + vertex_nodes + edge_nodes),
            ("START_TABLE", first(&places.ends[0]).unwrap_or(0)),
            ("STOP_TABLE", stop_table.unwrap_or(0)),
        ];
        text.extend(counts.map(|(name, value)| format!("const {name} = {value}u;\n")));
        let kernels = [
            ("QUAD_SIZE", Owner::Vertex, 1, &places.vertex),
            ("SLOT_SIZE", Owner::Edge, 1 + vertex_nodes, &places.edge),
        ];
        for ((name, owner, first_number, places), fields) in kernels.into_iter().zip(&self.fields) {
            text += &format!("const {name} = vec2({}u, {}u);\n", fields.size[0], fields.size[1]);
            text += &Functions { owner, fields, first_number, first_share: first(places) }.text();
        }
        text += wgsl!("bindings", "tile", "similarity", "product", "sums");
        text += match kind {
            Kind::Values { .. } => wgsl!("values"),
            Kind::Slopes { .. } => wgsl!("slopes"),
            _ => wgsl!("apply"),
        };
        text + if resident.is_some() { wgsl!("resident") } else { wgsl!("storage") }
    }
}
