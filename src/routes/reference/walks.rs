//! A pair's series term by term, with its derivative in one direction carried along.

use ndarray::{Array2, Zip};

use super::dual::Dual;
use super::graph::DefinedGraph;
use super::pair::DefinedPair;
use crate::config::{KernelSpec, Monitor};
use crate::graph::Graph;
use crate::routes::slopes::ParameterPlaces;
use crate::series::SeriesSpec;

pub(crate) struct DefinedWalks {
    /// The walks that start at each pair of vertices, without their two start weights.
    pub by_start: Array2<f64>,
    /// Those weights, for the rows and for the columns.
    pub starts: [Vec<f64>; 2],
    /// The derivative of the value.
    pub slope: f64,
}

impl DefinedWalks {
    /// The bytes for each pair of vertices.
    pub const ENTRY_BYTES: f64 = 8.0 * size_of::<f64>() as f64;

    /// The walks of up to `steps` steps, with the parameters moving at these `rates`, if any are given.
    /// `None` if a graph lacks data, for which fitting would have refused it.
    pub fn sum(
        (spec, series): (&KernelSpec, &SeriesSpec),
        graphs: (&Graph, &Graph),
        steps: usize,
        rates: &[f64],
        monitor: &Monitor,
    ) -> Option<Self> {
        let (places, first) = (ParameterPlaces::of(spec), rates.first().copied().unwrap_or(0.0));
        let of = |range: std::ops::Range<usize>| rates.get(range).unwrap_or_default();
        let pair = DefinedPair::moving(spec, graphs, [of(places.vertex), of(places.edge)])?;
        let [start_rates, stop_rates] = places.ends.map(of);
        let (lambda, stop_rates) = match spec.marginalized {
            Some(stop) => (Dual { value: series.lambdas[0], slope: -2.0 * (1.0 - stop) * first }, of(0..1)),
            None => (Dual { value: series.lambdas[0], slope: first }, stop_rates),
        };
        let weight = |graph: &DefinedGraph<'_>, end: usize, v: usize| Dual {
            value: [&graph.start, &graph.stop][end][v],
            slope: graph.rows[end][v].and_then(|row| [start_rates, stop_rates][end].get(row).copied()).unwrap_or(0.0),
        };
        let ends = |end: usize, (i, j): (usize, usize)| weight(&pair.a, end, i) * weight(&pair.b, end, j);
        let t = |at: (usize, usize)| Dual { value: pair.t[at], slope: pair.t_slope.get(at).copied().unwrap_or(0.0) };

        let mut total = Array2::<Dual>::default(pair.t.dim());
        let [mut z, mut z_slope, mut next, mut next_slope] = std::array::from_fn(|_| Array2::zeros(pair.t.dim()));
        Zip::indexed(&mut z)
            .and(&mut z_slope)
            .for_each(|at, z, slope| Dual { value: *z, slope: *slope } = t(at) * ends(1, at));
        for length in (1..=steps).take_while(|_| !monitor.is_cancelled()) {
            pair.multiply(z.view(), next.view_mut(), monitor);
            if !rates.is_empty() {
                pair.multiply(z_slope.view(), next_slope.view_mut(), monitor);
                pair.add_product(|similar| similar.slope, z.view(), next_slope.view_mut(), monitor);
            }
            let (factor, counted) = (lambda * series.ratio(length), series.weight(length));
            Zip::indexed(&mut z).and(&mut z_slope).and(&mut total).and(&next).and(&next_slope).for_each(
                |at, z, z_slope, total, &value, &slope| {
                    let matched = Dual { value, slope } * factor * t(at);
                    *total = *total + matched * counted;
                    Dual { value: *z, slope: *z_slope } = if spec.is_per_visit() { matched } else { matched * t(at) };
                },
            );
        }
        for (at, total) in total.indexed_iter_mut() {
            *total =
                *total + ends(1, at) * series.weight(0) * if spec.is_per_visit() { t(at) } else { Dual::from(1.0) };
        }
        let slope = total.indexed_iter().map(|(at, &total)| (total * ends(0, at)).slope).sum();
        Some(Self { by_start: total.mapv(|total| total.value), starts: [pair.a.start, pair.b.start], slope })
    }
}
