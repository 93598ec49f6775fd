//! A first Gram matrix: three small graphs compared by degree, then a new graph against them.

use susan_kernel::{Attribute, Graph, Kernel};

fn main() -> susan_kernel::Result<()> {
    let graphs = [
        Graph::from_edges(4, [(0, 1), (1, 2), (2, 3)])?.with_name("path"),
        Graph::from_edges(4, [(0, 1), (1, 2), (2, 3), (3, 0)])?.with_name("square"),
        Graph::from_edges(4, [(0, 1), (0, 2), (0, 3)])?.with_name("star"),
    ];
    let fitted = Kernel::builder().attribute(Attribute::Degree).normalize(true).build()?.fit(&graphs)?;

    let gram = fitted.gram()?;
    println!("λ = {}, on {}\n{:.4}", fitted.settings().lambdas[0], gram.report.device, gram.values);

    let triangle = Graph::from_edges(3, [(0, 1), (1, 2), (2, 0)])?;
    let complete = Graph::from_edges(5, (0..5).flat_map(|u| (0..u).map(move |v| (u, v))))?.with_name("K5");
    let cross = fitted.cross(&[triangle, complete])?;
    println!("{:.4}", cross.values);
    for refusal in &cross.refused {
        println!("row {} is NaN: {}", refusal.index, refusal.error);
    }
    Ok(())
}
