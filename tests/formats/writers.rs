//! The same made-up graphs, written in every format.

use ndarray::{Array2, Array3};
use ndarray_npy::WriteNpyExt;
use susan_kernel::Graph;

use crate::support::{Dice, Files, files};

pub const SIDE: usize = 6;

pub struct Model {
    pub elements: Vec<i64>,
    /// The ends, the weight and the bond type.
    pub bonds: Vec<(usize, usize, f64, i64)>,
    pub class: usize,
}

/// Four graphs, of which the second has no edges.
pub fn models() -> Vec<Model> {
    let mut dice = Dice(5);
    let mut model = |index: usize| {
        let pairs = (0..SIDE).flat_map(|u| (u + 1..SIDE).map(move |v| (u, v)));
        let bonds = pairs.map(|(u, v)| (u, v, (dice.below(8) as f64 - 2.5) / 4.0, dice.below(8) as i64 + 1));
        let bonds = bonds.filter(|bond| bond.3 <= 4 && index != 1).collect();
        Model { bonds, elements: (0..SIDE).map(|_| 6 + dice.below(3) as i64).collect(), class: index % 2 }
    };
    (0..4).map(&mut model).collect()
}

impl Model {
    pub fn graph(&self) -> Graph {
        let builder = Graph::builder(SIDE, self.bonds.iter().map(|bond| (bond.0, bond.1)));
        let builder = builder.weights(self.bonds.iter().map(|bond| bond.2));
        let graph = builder.edge_labels(self.bonds.iter().map(|bond| bond.3)).build().unwrap();
        graph.with_labels(self.elements.clone()).unwrap()
    }

    fn matrix(&self) -> Array2<f64> {
        let mut matrix = Array2::eye(SIDE);
        for &(u, v, weight, _) in &self.bonds {
            (matrix[(u, v)], matrix[(v, u)]) = (weight, weight);
        }
        matrix
    }
}

fn per_graph(text: impl Fn(usize, &Model) -> String) -> String {
    models().iter().enumerate().map(|(graph, model)| text(graph, model)).collect()
}

fn per_vertex(text: impl Fn(usize, usize, i64) -> String) -> String {
    per_graph(|graph, model| model.elements.iter().enumerate().map(|(v, &element)| text(graph, v, element)).collect())
}

fn per_edge(text: impl Fn(usize, (usize, usize, f64, i64)) -> String) -> String {
    per_graph(|graph, model| model.bonds.iter().map(|&bond| text(graph, bond)).collect())
}

pub fn tu() -> Files {
    files(&[
        ("x_A.txt", &per_edge(|g, (u, v, ..)| format!("{}, {}\n", g * SIDE + u + 1, g * SIDE + v + 1))),
        ("x_graph_indicator.txt", &per_vertex(|g, _, _| format!("{}\n", g + 1))),
        ("x_node_labels.txt", &per_vertex(|_, _, element| format!("{element}\n"))),
        ("x_edge_labels.txt", &per_edge(|_, bond| format!("{}\n", bond.3))),
        ("x_edge_attributes.txt", &per_edge(|_, bond| format!("{}\n", bond.2))),
        ("x_graph_labels.txt", &per_graph(|_, model| format!("{}\n", model.class))),
    ])
}

pub fn ogb() -> Files {
    files(&[
        ("raw/edge.csv", &per_edge(|_, (u, v, ..)| format!("{u},{v}\n"))),
        ("raw/edge-feat.csv", &per_edge(|_, bond| format!("{},0,1\n", bond.3 - 1))),
        ("raw/node-feat.csv", &per_vertex(|_, v, element| format!("{},0,{v},5,0,0,2,0,1\n", element - 1))),
        ("raw/num-node-list.csv", &per_graph(|_, _| format!("{SIDE}\n"))),
        ("raw/num-edge-list.csv", &per_graph(|_, model| format!("{}\n", model.bonds.len()))),
        ("raw/graph-label.csv", &per_graph(|_, model| format!("{}\n", model.class))),
    ])
}

pub fn tables() -> Files {
    let edges =
        per_edge(|g, (u, v, weight, bond)| format!("g{g},vertex-number-{u},vertex-number-{v},{weight},{bond}\n"));
    let vertices = per_vertex(|g, v, element| format!("g{g},vertex-number-{v},{element}\n"));
    files(&[
        ("edges.csv", &format!("graph,source,target,weight,label\n{edges}")),
        ("vertices.csv", &format!("graph,vertex,label\n{vertices}")),
        ("classes.csv", &format!("graph,class\n{}", per_graph(|g, model| format!("g{g},{}\n", model.class)))),
    ])
}

pub fn molecule(title: &str, symbols: &[&str], bonds: &[(usize, usize, i64)], class: &str) -> String {
    let atoms: String =
        symbols.iter().map(|symbol| format!("{0:10.4}{0:10.4}{0:10.4} {symbol:3} 0  0\n", 0.0)).collect();
    let lines: String = bonds.iter().map(|(u, v, bond)| format!("{:3}{:3}{bond:3}  0\n", u + 1, v + 1)).collect();
    let counts = format!("{:3}{:3}  0  0  0  0  0  0  0  0999 V2000", symbols.len(), bonds.len());
    format!("{title}\n\n\n{counts}\n{atoms}{lines}M  END\n> <class>\n{class}\n\n$$$$\n")
}

pub fn sdf() -> Files {
    let record = |graph: usize, model: &Model| {
        let symbols: Vec<&str> = model.elements.iter().map(|element| ["C", "N", "O"][*element as usize - 6]).collect();
        let bonds: Vec<_> = model.bonds.iter().map(|&(u, v, _, bond)| (u, v, bond)).collect();
        molecule(&format!("g{graph}"), &symbols, &bonds, &model.class.to_string())
    };
    files(&[("x.sdf", &per_graph(record))])
}

/// A document with the keys n, w, e and c, whose graphs begin in line 2.
pub fn document(graphs: &str) -> String {
    let keys = [("n", "node", "label"), ("w", "edge", "weight"), ("e", "edge", "label"), ("c", "graph", "class")];
    let keys = keys.map(|(id, domain, name)| format!("<key id='{id}' for='{domain}' attr.name='{name}'/>")).concat();
    format!("<?xml version='1.0'?><graphml>{keys}\n{graphs}</graphml>\n")
}

pub fn graphml() -> Files {
    let file = |(graph, model): (usize, &Model)| {
        let node = |(v, element)| format!("<node id='n{v}'><data key='n'>{element}</data></node>\n");
        let edge = |(u, v, weight, bond): &(usize, usize, f64, i64)| {
            format!(
                "<edge source='n{u}' target='n{v}'><data key='w'>{weight}</data><data key='e'>{bond}</data></edge>\n"
            )
        };
        let body: String = model.elements.iter().enumerate().map(node).chain(model.bonds.iter().map(edge)).collect();
        let text = format!("<graph edgedefault='undirected'><data key='c'>{}</data>\n{body}</graph>\n", model.class);
        (format!("g{graph}.graphml"), document(&text).into_bytes())
    };
    models().iter().enumerate().map(file).collect()
}

pub fn csv_matrices() -> Files {
    let file = |(graph, model): (usize, &Model)| {
        let rows =
            model.matrix().rows().into_iter().map(|row| row.map(f64::to_string).to_vec().join(",") + "\n").collect();
        (format!("g{graph}.csv"), String::into_bytes(rows))
    };
    models().iter().enumerate().map(file).collect()
}

pub fn npy_of(array: &impl WriteNpyExt) -> Files {
    let mut bytes = Vec::new();
    array.write_npy(&mut bytes).unwrap();
    vec![("x.npy".into(), bytes)]
}

pub fn npy() -> Files {
    let matrices: Vec<_> = models().iter().map(Model::matrix).collect();
    npy_of(&Array3::from_shape_fn((matrices.len(), SIDE, SIDE), |(graph, u, v)| matrices[graph][(u, v)]))
}

pub fn text_formats() -> [Files; 6] {
    [tu(), ogb(), tables(), csv_matrices(), sdf(), graphml()]
}
