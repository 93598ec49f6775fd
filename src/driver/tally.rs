//! What the workers count, and the candidates for verification that they draw along the way.

use std::collections::BTreeMap;

use crate::backend::cpu::instruction_set_name;
use crate::config::Runtime;
use crate::{Caution, Device, Report, Route, RouteUse, Settings};

/// Candidates kept for each route.
pub(super) const MOST_CANDIDATES: usize = 256;

/// An entry of the result, with the hash that gives it its turn in the sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Candidate {
    pub turn: u64,
    pub row: usize,
    pub column: usize,
}

#[derive(Debug, Default)]
pub(super) struct RouteTally {
    pub pairs: u64,
    pub candidates: Vec<Candidate>,
    /// Later turns than this cannot make the sample any more.
    cutoff: Option<u64>,
}

impl RouteTally {
    #[inline]
    pub fn wants(&self, turn: u64) -> bool {
        self.cutoff.is_none_or(|cutoff| turn < cutoff)
    }

    pub fn offer(&mut self, candidate: Candidate) {
        self.candidates.push(candidate);
        if self.candidates.len() >= 2 * MOST_CANDIDATES {
            self.candidates.sort_unstable();
            self.cutoff = Some(self.candidates[MOST_CANDIDATES].turn);
            self.candidates.truncate(MOST_CANDIDATES);
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Tally {
    /// By route and whether it ran in f64.
    pub(super) routes: BTreeMap<(Route, bool), RouteTally>,
    /// The run's estimated nanoseconds of one core, of which verification may take a share.
    pub(super) cost: f64,
    pub(super) products: u64,
    pub(super) most_steps: usize,
    pub(super) error_bound: f64,
    pub(super) redone: u64,
    pub(super) too_large: u64,
    pub(super) verified: u64,
    pub(super) gpu_host_seconds: f64,
    pub(super) assembly_seconds: f64,
    pub(super) gpu: Option<String>,
    pub cautions: Vec<Caution>,
}

impl Tally {
    pub(super) fn pairs(&self) -> u64 {
        self.routes.values().map(|route| route.pairs).sum()
    }

    pub fn merge(&mut self, other: Self) {
        for (key, theirs) in other.routes {
            let ours = self.routes.entry(key).or_default();
            ours.pairs += theirs.pairs;
            theirs.candidates.into_iter().for_each(|candidate| ours.offer(candidate));
        }
        self.products += other.products;
        self.most_steps = self.most_steps.max(other.most_steps);
        self.error_bound = self.error_bound.max(other.error_bound);
        self.redone += other.redone;
        self.too_large += other.too_large;
        self.verified += other.verified;
        self.gpu_host_seconds += other.gpu_host_seconds;
        self.assembly_seconds += other.assembly_seconds;
        self.gpu = self.gpu.take().or(other.gpu);
        for caution in other.cautions {
            // Each tile of a run may notice the same thing.
            if !self.cautions.iter().any(|known| known.is_like(&caution)) {
                self.cautions.push(caution);
            }
        }
    }

    pub fn into_report(mut self, settings: Settings, runtime: &Runtime) -> Report {
        let routes: Vec<_> =
            self.routes.iter().map(|(&(route, f64), tally)| RouteUse { route, f64, pairs: tally.pairs }).collect();
        if self.too_large > 0 {
            self.cautions.push(Caution::TooLargeForGpu { pairs: self.too_large });
        }
        let threads = rayon::current_num_threads();
        let threads = format!("{threads} thread{}", if threads == 1 { "" } else { "s" });
        let cpu = match runtime.device {
            Device::Reference => format!("reference ({threads})"),
            _ => format!("cpu ({}, {threads})", instruction_set_name(runtime.tuning.instruction_set)),
        };
        let on_gpu = |used: &RouteUse| matches!(used.route, Route::GpuResident | Route::GpuStorage);
        Report {
            device: match &self.gpu {
                Some(gpu) if routes.iter().all(on_gpu) => format!("gpu ({gpu})"),
                Some(gpu) if routes.iter().any(on_gpu) => format!("gpu ({gpu}) and {cpu}"),
                _ => cpu,
            },
            settings,
            pairs: self.pairs(),
            f64_pairs: routes.iter().filter(|used| used.f64).map(|used| used.pairs).sum(),
            redone_on_cpu: self.redone,
            routes,
            products: self.products,
            most_steps: self.most_steps,
            error_bound: self.error_bound,
            verified: self.verified,
            gpu_host_seconds: self.gpu_host_seconds,
            assembly_seconds: self.assembly_seconds,
            cautions: self.cautions,
        }
    }
}
