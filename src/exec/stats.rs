//! What the threads count, and the report that it becomes.

use std::collections::BTreeMap;

use crate::accuracy::Sample;
use crate::config::{Device, Route, Runtime};
use crate::report::{Caution, Report, RouteUse, Settings};
use crate::routes::costs::Work;
use crate::routes::{Cost, instruction_set_name};

#[derive(Debug, Default)]
pub(crate) struct RunStats {
    /// By route and whether it ran in f64.
    pub(super) routes: BTreeMap<(Route, bool), Sample>,
    /// The run's estimated nanoseconds of one core, of which verification may take a share.
    pub(super) time: f64,
    pub(super) products: u64,
    pub(super) most_steps: usize,
    pub(super) error_bound: f64,
    pub(super) redone: u64,
    pub(super) too_large: u64,
    pub(super) verified: u64,
    pub(super) gpu_host_seconds: f64,
    pub(super) assembly_seconds: f64,
    /// The names of those that solved any pair.
    pub(super) gpus: Vec<String>,
    pub(super) work: BTreeMap<Work, f64>,
    pub cautions: Vec<Caution>,
}

impl RunStats {
    pub(super) fn pairs(&self) -> u64 {
        self.routes.values().map(|route| route.pairs).sum()
    }

    pub(super) fn count(&mut self, cost: Cost) {
        cost.work().for_each(|(kind, count)| *self.work.entry(kind).or_default() += count);
    }

    /// Counts `products`, of which one pair took the `most`.
    pub fn add_steps(&mut self, products: u64, most: usize) {
        self.products += products;
        self.most_steps = self.most_steps.max(most);
    }

    /// For a run on these rows and columns of a larger request.
    pub(super) fn renumber(&mut self, rows: &[usize], columns: &[usize]) {
        for candidate in self.routes.values_mut().flat_map(|sample| &mut sample.candidates) {
            (candidate.row, candidate.column) = (rows[candidate.row], columns[candidate.column]);
        }
    }

    pub fn merge(&mut self, other: Self) {
        for (key, theirs) in other.routes {
            let ours = self.routes.entry(key).or_default();
            ours.pairs += theirs.pairs;
            theirs.candidates.into_iter().for_each(|candidate| ours.offer(candidate));
        }
        other.work.into_iter().for_each(|(kind, count)| *self.work.entry(kind).or_default() += count);
        self.time += other.time;
        self.add_steps(other.products, other.most_steps);
        self.error_bound = self.error_bound.max(other.error_bound);
        self.redone += other.redone;
        self.too_large += other.too_large;
        self.verified += other.verified;
        self.gpu_host_seconds += other.gpu_host_seconds;
        self.assembly_seconds += other.assembly_seconds;
        if other.gpus.len() > self.gpus.len() {
            self.gpus = other.gpus;
        }
        for caution in other.cautions {
            // Each tile of a run may notice the same thing.
            if !self.cautions.iter().any(|known| known.is_like(&caution)) {
                self.cautions.push(caution);
            }
        }
    }

    /// Takes over what another run for the same pairs has verified and noticed, without counting them twice.
    pub fn merge_checks(&mut self, Self { verified, error_bound, cautions, .. }: Self) {
        self.merge(Self { verified, error_bound, cautions, ..Self::default() });
    }

    pub fn into_report(mut self, settings: Settings, runtime: &Runtime) -> Report {
        let routes: Vec<_> =
            self.routes.iter().map(|(&(route, f64), sample)| RouteUse { route, f64, pairs: sample.pairs }).collect();
        if self.too_large > 0 {
            self.cautions.push(Caution::TooLargeForGpu { pairs: self.too_large });
        }
        let says_why = |caution: &Caution| matches!(caution, Caution::GpuFailed { .. } | Caution::Mismatch { .. });
        if self.redone > 0 && !self.cautions.iter().any(says_why) {
            self.cautions.push(Caution::RedoneOnCpu { pairs: self.redone });
        }
        let threads = rayon::current_num_threads();
        let threads = format!("{threads} thread{}", if threads == 1 { "" } else { "s" });
        let cpu = match runtime.device {
            Device::Reference => format!("reference ({threads})"),
            _ => format!("cpu ({}, {threads})", instruction_set_name(runtime.tuning.instruction_set)),
        };
        let on_gpu = |used: &RouteUse| used.route.is_on_gpu();
        Report {
            device: match self.gpus.join(", ") {
                _ if !routes.iter().any(on_gpu) => cpu,
                gpus if routes.iter().all(on_gpu) => format!("gpu ({gpus})"),
                gpus => format!("gpu ({gpus}) and {cpu}"),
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
            work: self.work.into_iter().collect(),
        }
    }
}
