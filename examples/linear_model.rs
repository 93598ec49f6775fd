//! Features instead of a Gram matrix: trains linfa's logistic regression to tell trees with a carbonyl-like
//! leaf from trees without, and applies it to graphs that the feature map has never seen.

use linfa::prelude::*;
use linfa_logistic::LogisticRegression;
use linfa_ndarray::{Array1, Array2};
use susan_kernel::{Features, Graph, Kernel};

/// A random tree of carbons (6) with two oxygens (8): at its ends if `terminal`, otherwise inside it.
fn molecule(rng: &mut fastrand::Rng, terminal: bool) -> susan_kernel::Result<Graph> {
    let n = rng.usize(8..20);
    let edges: Vec<_> = (1..n).map(|v| (v, if v < 5 { v - 1 } else { rng.usize(0..v.min(n - 2)) })).collect();
    let oxygens = if terminal { [n - 2, n - 1] } else { [1, 3] };
    Graph::from_edges(n, edges)?.with_labels((0..n).map(|v| if oxygens.contains(&v) { 8 } else { 6 }))
}

/// linfa is built on another release of ndarray, so the rows move over as a plain vector, without a copy.
fn for_linfa(features: Features) -> Result<Array2<f64>, linfa_ndarray::ShapeError> {
    Array2::from_shape_vec(features.values.dim(), features.values.into_raw_vec_and_offset().0)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut rng = fastrand::Rng::with_seed(1);
    let classes = Array1::from_shape_fn(600, |index| index % 2 == 0);
    let graphs = classes.iter().map(|&class| molecule(&mut rng, class)).collect::<Result<Vec<_>, _>>()?;
    let (training, unseen) = graphs.split_at(500);

    let kernel = Kernel::builder().min_length(1).normalize(true).build()?;
    let (map, features) = kernel.fit_features(training, 1e-4, None)?;
    println!("{} graphs became {} features each", training.len(), map.width());
    let dataset = Dataset::new(for_linfa(features)?, classes.iter().copied().take(500).collect::<Array1<_>>());
    let model = LogisticRegression::default().alpha(1e-3).fit(&dataset)?;

    let new = map.transform(unseen)?;
    let flagged = new.flagged.len();
    let right = model
        .predict(&for_linfa(new)?)
        .iter()
        .zip(classes.iter().skip(500))
        .filter(|(found, class)| found == class)
        .count();
    println!("{right} of {} new graphs are classified rightly; {flagged} are flagged as unlike any seen", unseen.len());
    Ok(())
}
