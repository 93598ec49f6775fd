//! The sizes of workgroups and of strips, from a device's limits.

use super::table::{Place, quad_bytes};
use crate::config::{Route, Tuning};
use crate::prepare::Precision;

/// Invocations in a workgroup of the storage route: two wavefronts on AMD, four warps on NVIDIA.
pub(super) const STORAGE_LANES: usize = 128;
/// One wavefront on AMD. A smaller workgroup would leave lanes idle.
const LEAST_LANES: usize = 64;
/// Slots for every four invocations: six links a vertex in square tiles of 256, which most sparse graphs stay under.
const SLOTS_FOR_FOUR_LANES: usize = 3;
/// Cells for the planes' odd strides. They are enough for strips of up to 32 quads.
const PADDING_CELLS: usize = 128;

/// The size of a strip.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Extent {
    pub quads: usize,
    pub slots: usize,
}

/// A workgroup of the resident route: its invocations, and its memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Resident {
    pub lanes: usize,
    pub cells: usize,
    pub slots: usize,
}

#[derive(Clone, Debug)]
pub(super) struct Sizes {
    /// At most two, the smaller first. Strips are packed for that one, and the larger takes graphs that exceed them.
    pub resident: Vec<Resident>,
    /// The most that a strip of several graphs holds.
    pub strip: Extent,
}

impl Sizes {
    pub fn new(limits: &wgpu::Limits, tuning: &Tuning, precision: Precision, slot: Place) -> Self {
        let most_lanes = limits.max_compute_invocations_per_workgroup.min(limits.max_compute_workgroup_size_x) as usize;
        let fitting = |lanes: usize| {
            // A plane has four cells a block, and the shares one.
            let (cells, slots) = (5 * lanes + PADDING_CELLS, SLOTS_FOR_FOUR_LANES * lanes / 4);
            let left =
                (limits.max_compute_workgroup_storage_size as usize).checked_sub(cells * quad_bytes(precision))?;
            let room = left / (slot[0] * size_of::<[u32; 4]>() + slot[1] * quad_bytes(precision));
            (lanes <= most_lanes && 2 * room >= slots).then_some(Resident { lanes, cells, slots: slots.min(room) })
        };
        let halvings = std::iter::successors(Some(tuning.workgroup_size as usize), |lanes| Some(lanes / 2));
        let smaller = halvings.take_while(|&lanes| lanes >= LEAST_LANES).find_map(fitting);
        match smaller.filter(|_| tuning.route != Some(Route::GpuStorage)) {
            Some(smaller) => Self {
                resident: [smaller].into_iter().chain(fitting(2 * smaller.lanes)).collect(),
                strip: Extent { quads: smaller.lanes.isqrt(), slots: smaller.slots / 2 },
            },
            // A warp then lies across one strip.
            None => Self { resident: Vec::new(), strip: Extent { quads: 32, slots: usize::MAX } },
        }
    }
}
