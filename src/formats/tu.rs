//! The TUDataset format (Morris et al. 2020): all graphs share one numbering of vertices, from 1.

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::source::Source;
use super::table::{Number, Table};
use super::{Dataset, FileError, ReadOptions};
use crate::{Error, Graph};

/// Without a class file, ids can skip this many graphs that have no vertices.
const MAX_EMPTY_GRAPHS: usize = 1_000_000;

struct Tables {
    edges: Table<i64>,
    indicator: Table<i64>,
    labels: Option<Table<i64>>,
    attributes: Option<Table<f64>>,
    edge_labels: Option<Table<i64>>,
    edge_attributes: Option<Table<f64>>,
    targets: Option<Vec<String>>,
}

pub(super) fn read(source: &Source, options: &ReadOptions) -> Result<Dataset, FileError> {
    let tables = Tables::read(source)?;
    let (vertices, places) = tables.vertices_by_graph()?;
    let edges = tables.edges_by_graph(&places, vertices.len())?;
    let build = |(index, (vertices, edges)): (usize, (&Vec<usize>, &Vec<usize>))| {
        let built = tables.graph(vertices, edges, &places, options.directed == Some(true));
        built.map(|(graph, one_way)| (graph.with_name((index + 1).to_string()), one_way)).map_err(|error| match error {
            Error::InvalidGraph { edge: Some(edge), problem } => tables.edges.error_at(edges[edge], problem),
            error => tables.indicator.error(format!("graph {}: {error}", index + 1)),
        })
    };
    let built: Vec<_> = vertices.par_iter().zip(&edges).enumerate().map(build).collect();
    let (graphs, one_way): (Vec<Graph>, Vec<usize>) = built.into_iter().collect::<Result<_, _>>()?;
    let one_way: usize = one_way.iter().sum();
    let proper_edges = || graphs.iter().flat_map(Graph::edges).filter(|(u, v, _)| u != v).count();
    if options.directed.is_none() && one_way > 0 && one_way < proper_edges() {
        return Err(tables.ambiguous_direction());
    }
    Ok(Dataset { graphs, targets: tables.targets })
}

impl Tables {
    fn read(source: &Source) -> Result<Self, FileError> {
        let stems: Vec<&str> = source.names.iter().filter_map(|name| name.strip_suffix("_A.txt")).collect();
        let stem = match stems[..] {
            [stem] => stem,
            [] => {
                return Err(FileError::new(
                    source.path.display(),
                    "holds no TU data set: it needs NAME_A.txt and NAME_graph_indicator.txt",
                ));
            }
            _ => {
                return Err(FileError::new(
                    source.path.display(),
                    format!("holds several data sets ({}); give one", stems.join(", ")),
                ));
            }
        };
        let text = |part: &str| {
            let name = format!("{stem}_{part}.txt");
            source.names.contains(&name).then(|| source.text(&name)).transpose()
        };
        fn parsed<T: Number>(
            text: Result<Option<super::source::Text>, FileError>,
        ) -> Result<Option<Table<T>>, FileError> {
            text?.map(Table::parse).transpose()
        }
        let required = |part: &str| {
            parsed(text(part))?.ok_or_else(|| FileError::new(source.path.display(), format!("lacks {stem}_{part}.txt")))
        };
        let others = || {
            let targets =
                text("graph_labels")?.map_or_else(|| text("graph_attributes"), |classes| Ok(Some(classes)))?;
            let vertex_tables =
                (required("graph_indicator")?, parsed(text("node_labels"))?, parsed(text("node_attributes"))?);
            Ok::<_, FileError>((targets, vertex_tables, parsed(text("edge_labels"))?, parsed(text("edge_attributes"))?))
        };
        let (edges, others) = rayon::join(|| required("A"), others);
        let (targets, (indicator, labels, attributes), edge_labels, edge_attributes) = others?;
        let targets = targets.map(|text| text.lines().map(|(_, line)| line.to_owned()).collect());
        let tables = Self { edges: edges?, indicator, labels, attributes, edge_labels, edge_attributes, targets };
        tables.edges.expect_width(2, "two vertex ids a line")?;
        tables.indicator.expect_width(1, "one graph id a line")?;
        for (labels, attributes, rows) in [
            (&tables.labels, &tables.attributes, &tables.indicator),
            (&tables.edge_labels, &tables.edge_attributes, &tables.edges),
        ] {
            labels.iter().try_for_each(|table| table.expect_rows_of(rows))?;
            attributes.iter().try_for_each(|table| table.expect_rows_of(rows))?;
        }
        Ok(tables)
    }

    /// Each graph's rows of the vertex tables, and each vertex's graph and number within it.
    #[allow(clippy::type_complexity)]
    fn vertices_by_graph(&self) -> Result<(Vec<Vec<usize>>, Vec<(usize, usize)>), FileError> {
        let most = self.targets.as_ref().map_or(self.indicator.len() + MAX_EMPTY_GRAPHS, Vec::len);
        let (mut vertices, mut places) = (vec![Vec::new(); self.targets.as_ref().map_or(0, Vec::len)], Vec::new());
        for (row, &id) in self.indicator.rows.iter().enumerate() {
            let graph = match usize::try_from(id) {
                Ok(id) if (1..=most).contains(&id) => id - 1,
                Ok(1..) if self.targets.is_some() => {
                    return Err(self
                        .indicator
                        .error_at(row, format!("names graph {id}, but the class file lists only {most}")));
                }
                Ok(1..) => {
                    return Err(self
                        .indicator
                        .error_at(row, format!("graph id {id} skips too many ids; number the graphs 1, 2, 3, …")));
                }
                _ => return Err(self.indicator.error_at(row, format!("graph id {id} is too small; ids count from 1"))),
            };
            vertices.resize_with(vertices.len().max(graph + 1), Vec::new);
            places.push((graph, vertices[graph].len()));
            vertices[graph].push(row);
        }
        if vertices.is_empty() { Err(self.indicator.error("lists no graphs")) } else { Ok((vertices, places)) }
    }

    /// Each graph's rows of the edge tables.
    fn edges_by_graph(&self, places: &[(usize, usize)], graphs: usize) -> Result<Vec<Vec<usize>>, FileError> {
        let mut edges = vec![Vec::new(); graphs];
        for row in 0..self.edges.len() {
            let graph_of = |id: i64| match usize::try_from(id) {
                Ok(id) if (1..=places.len()).contains(&id) => Ok(places[id - 1].0),
                Ok(1..) => Err(self
                    .edges
                    .error_at(row, format!("names vertex {id}, but the graph indicator lists only {}", places.len()))),
                _ => Err(self.edges.error_at(row, format!("vertex id {id} is too small; ids count from 1"))),
            };
            let (graph, other) = (graph_of(self.edges.rows[(row, 0)])?, graph_of(self.edges.rows[(row, 1)])?);
            if graph != other {
                let problem = format!(
                    "joins graph {} to graph {}; vertex ids run on across all graphs, from 1",
                    graph + 1,
                    other + 1
                );
                return Err(self.edges.error_at(row, problem));
            }
            edges[graph].push(row);
        }
        Ok(edges)
    }

    fn graph(
        &self,
        vertices: &[usize],
        edges: &[usize],
        places: &[(usize, usize)],
        directed: bool,
    ) -> crate::Result<(Graph, usize)> {
        let end = |row: usize, column: usize| places[self.edges.rows[(row, column)] as usize - 1].1;
        let mut builder =
            Graph::builder(vertices.len(), edges.iter().map(|&row| (end(row, 0), end(row, 1)))).directed(directed);
        if let Some(labels) = &self.edge_labels {
            builder = builder.edge_label_columns(labels.select(edges));
        }
        if let Some(attributes) = &self.edge_attributes {
            builder = builder.edge_attributes(attributes.select(edges));
        }
        let (mut graph, one_way) = builder.build_counting()?;
        if let Some(labels) = &self.labels {
            graph = graph.with_label_columns(labels.select(vertices))?;
        }
        if let Some(attributes) = &self.attributes {
            graph = graph.with_vertex_attributes(attributes.select(vertices))?;
        }
        Ok((graph, one_way))
    }

    fn ambiguous_direction(&self) -> FileError {
        let edges = || self.edges.rows.rows().into_iter().map(|edge| (edge[0], edge[1]));
        let listed: FxHashSet<_> = edges().collect();
        let (row, (u, v)) = edges().enumerate().find(|(_, (u, v))| !listed.contains(&(*v, *u))).unwrap_or_default();
        let problem = format!(
            "the edge {u}, {v} has no reverse, though other edges do. Pass --directed if edges go one way, \
             or --undirected if each goes both ways"
        );
        self.edges.error_at(row, problem)
    }
}
