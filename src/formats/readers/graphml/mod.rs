//! GraphML files, each with one graph or several.

mod document;

use std::collections::{BTreeSet, HashMap};
use std::sync::OnceLock;

use document::{Document, Element, Fault, GraphElement, Key};
use ndarray::Array2;
use rayon::prelude::*;

use crate::formats::ReadOptions;
use crate::formats::dataset::{Found, Item};
use crate::formats::error::{FileError, Result, quoted};
use crate::formats::layout::Layout;
use crate::formats::listing::{Built, Listing, column};
use crate::formats::room::{GRAPH_BYTES, to_build};
use crate::formats::source::Entry;
use crate::formats::syntax::cell::{self, Reals};
use crate::formats::syntax::field::{self, Role};
use crate::formats::syntax::value::{self, Value};
use crate::message::Message;

/// Lines are counted up to every so many bytes. A table of all lines could be eight times the file.
const LINE_STRIDE: usize = 1024;

/// The graphs of one file, and the names of its keys.
#[derive(Default)]
struct Contents {
    items: Vec<Item>,
    graph_keys: Vec<String>,
    unused_keys: Vec<String>,
}

pub(super) fn read(layout: &Layout, options: &ReadOptions) -> Result<Found> {
    let files: Vec<_> = layout.files.par_iter().map(|file| read_file(file, layout.files.len() == 1, options)).collect();
    let (mut found, mut graph_keys, mut unused) = (Found::default(), BTreeSet::new(), BTreeSet::new());
    for contents in files {
        let contents = contents?;
        found.graphs.extend(contents.items);
        graph_keys.extend(contents.graph_keys);
        unused.extend(contents.unused_keys);
    }
    found.note_unused(&layout.path, unused);
    Ok(Found { graph_fields: graph_keys.into_iter().collect(), ..found })
}

fn read_file(entry: &Entry, alone: bool, options: &ReadOptions) -> Result<Contents> {
    let unreadable = |error| {
        let item = Item { name: entry.stem().into(), target: None, built: Err(error) };
        Ok(Contents { items: vec![item], ..Contents::default() })
    };
    let file = match entry.text(|text| text.into_bytes()) {
        Ok(bytes) => File { entry, bytes, lines_above: OnceLock::new() },
        Err(error) => return unreadable(error),
    };
    let text =
        str::from_utf8(&file.bytes).map_err(|error| (error.valid_up_to(), "is not UTF-8; save it as UTF-8".into()));
    let parsed = text.and_then(|text| Document::parse(text, &entry.room));
    entry.room.check()?;
    let document = match parsed {
        Ok(document) if document.graphs.is_empty() => return unreadable(entry.error("holds no <graph>; remove it")),
        Ok(document) => document,
        // One row cannot stand for several graphs.
        Err(fault) if file.bytes.windows(7).filter(|tag| *tag == b"<graph ").count() > 1 => {
            return Err(file.error(fault));
        }
        Err(fault) => return unreadable(file.error(fault)),
    };
    let meanings = match Meanings::of(&document, options) {
        Ok(meanings) => meanings,
        Err(problem) => return unreadable(entry.error(problem)),
    };
    entry.room.claim(document.graphs.len() * GRAPH_BYTES)?;
    let item = |(index, graph): (usize, &GraphElement)| {
        let own = if graph.own.id.is_empty() { (index + 1).to_string() } else { graph.own.id.clone() };
        let name = match document.graphs.len() {
            1 => entry.stem().into(),
            _ if alone => own,
            _ => format!("{}/{own}", entry.stem()),
        };
        let target =
            meanings.class.as_ref().and_then(|class| class.value(&graph.own)).filter(|class| !class.is_empty());
        // The map of ids costs a node as much as two values, and a mixed graph lists an edge twice.
        let nodes = (graph.nodes.len(), 3 + meanings.attributes.len());
        let bytes = to_build(nodes, (2 * graph.edges.len(), 2 + meanings.edge_attributes.len()));
        // A key's default is copied for every graph.
        let bytes = bytes + target.map_or(0, str::len);
        let bytes =
            bytes + named_bytes(&meanings.fields, &graph.nodes) + named_bytes(&meanings.edge_fields, &graph.edges);
        let built = entry.room.lend(bytes, || meanings.graph(graph, &file, options));
        Item { name, target: target.filter(|_| entry.room.check().is_ok()).map(String::from), built }
    };
    Ok(Contents {
        items: document.graphs.par_iter().enumerate().map(item).collect(),
        graph_keys: names(&document.keys, "graph").into_iter().map(String::from).collect(),
        unused_keys: meanings.unused(&document.keys),
    })
}

struct File<'a> {
    entry: &'a Entry,
    bytes: Vec<u8>,
    lines_above: OnceLock<Vec<usize>>,
}

impl File<'_> {
    fn error(&self, (at, problem): Fault) -> FileError {
        let lines = |text: &[u8]| text.iter().filter(|&&byte| byte == b'\n').count();
        let above = self.lines_above.get_or_init(|| {
            let counts = self.bytes.chunks(LINE_STRIDE).scan(0, |count, text| {
                *count += lines(text);
                Some(*count)
            });
            [0].into_iter().chain(counts).collect()
        });
        let at = at.min(self.bytes.len());
        self.entry.error(problem).at(1 + above[at / LINE_STRIDE] + lines(&self.bytes[at - at % LINE_STRIDE..at]))
    }
}

fn serves(key: &Key, domain: &str) -> bool {
    key.domain == domain || key.domain == "all"
}

fn names<'a>(keys: &'a [Key], domain: &str) -> Vec<&'a str> {
    keys.iter().filter(|key| serves(key, domain)).map(|key| key.name.as_str()).collect()
}

/// The keys of one name. NetworkX writes one for each type that the values have.
struct Field<'a> {
    name: &'a str,
    keys: Vec<usize>,
    default: Option<&'a str>,
    /// Whether the user named it, so that a graph cannot do without.
    chosen: bool,
}

impl<'a> Field<'a> {
    fn find(keys: &'a [Key], domain: &str, role: &Role, chosen: Option<&str>) -> Result<Option<Self>, Message> {
        let names = names(keys, domain);
        Ok(role.find(chosen, &names)?.map(|at| {
            let own: Vec<usize> =
                (0..keys.len()).filter(|&key| keys[key].name == names[at] && serves(&keys[key], domain)).collect();
            let default = own.iter().find_map(|&key| keys[key].default.as_deref());
            Self { name: names[at], keys: own, default, chosen: chosen.is_some() }
        }))
    }

    fn value<'b>(&'b self, element: &'b Element) -> Option<&'b str> {
        let own = element.data.iter().find(|(key, _)| self.keys.contains(key));
        own.map(|(_, value)| value.as_str()).or(self.default).map(str::trim)
    }

    fn read<T>(&self, element: &Element, read: impl Fn(&[u8]) -> Result<T, String>) -> Result<T, Fault> {
        let missing = || format!("has no value for {}; add one, or a <default> to the key", quoted(self.name));
        self.value(element)
            .ok_or_else(missing)
            .and_then(|value| read(value.as_bytes()))
            .map_err(|problem| (element.at, problem))
    }
}

/// A value for each element, unless none has any.
fn values<T>(
    field: &Option<Field<'_>>,
    elements: &[&Element],
    read: impl Fn(&[u8]) -> Result<T, String> + Copy,
) -> Result<Option<Vec<T>>, Fault> {
    let in_use = |field: &&Field<'_>| {
        field.chosen || elements.is_empty() || elements.iter().any(|element| field.value(element).is_some())
    };
    field
        .as_ref()
        .filter(in_use)
        .map(|field| elements.iter().map(|element| field.read(element, read)).collect())
        .transpose()
}

fn real(value: &[u8]) -> Result<f64, String> {
    Reals::default().finite(value)
}

fn attributes(fields: &[Field<'_>], elements: &[&Element]) -> Result<Option<Array2<f64>>, Fault> {
    let values = elements.iter().flat_map(|element| fields.iter().map(|field| field.read(element, real)));
    let rows = Array2::from_shape_vec((elements.len(), fields.len()), values.collect::<Result<_, _>>()?);
    Ok(rows.ok().filter(|_| !fields.is_empty()))
}

fn named_fields(fields: &[(String, Field<'_>)], elements: &[&Element]) -> Result<Vec<(String, crate::Field)>, Fault> {
    let gather = |(name, field): &(String, Field<'_>)| {
        let read = |element: &&Element| field.read(element, |text| Value::read(name, text, &mut Reals::default()));
        let values = elements.iter().map(read).collect::<Result<Vec<_>, _>>()?;
        let gathered = value::field(name, &Vec::from_iter(&values));
        Ok((name.clone(), gathered.map_err(|(place, problem)| (elements[place].at, problem))?))
    };
    fields.iter().map(gather).collect()
}

/// What the named fields of some elements take to build. A key's default is copied for each that has no value.
fn named_bytes(fields: &[(String, Field<'_>)], elements: &[Element]) -> usize {
    let texts = fields.iter().flat_map(|(_, field)| elements.iter().map(|element| field.value(element)));
    // As a value, in the listing, and in the graph, where an edge has two arcs.
    texts.map(|text| 4 * (size_of::<Value>() + Value::EXPANSION * text.map_or(0, str::len))).sum()
}

/// Which keys hold what.
struct Meanings<'a> {
    class: Option<Field<'a>>,
    label: Option<Field<'a>>,
    edge_label: Option<Field<'a>>,
    weight: Option<Field<'a>>,
    attributes: Vec<Field<'a>>,
    edge_attributes: Vec<Field<'a>>,
    fields: Vec<(String, Field<'a>)>,
    edge_fields: Vec<(String, Field<'a>)>,
}

impl<'a> Meanings<'a> {
    fn of(Document { keys, graphs, .. }: &'a Document, options: &ReadOptions) -> Result<Self, Message> {
        let one = |domain, role, chosen: &Option<String>| Field::find(keys, domain, role, chosen.as_deref());
        let many = |domain, role, chosen: &[String]| {
            chosen
                .iter()
                .filter_map(|name| Field::find(keys, domain, role, Some(name)).transpose())
                .collect::<Result<_, _>>()
        };
        let named = |domain, mut names: Vec<String>| {
            // NetworkX declares no key that nothing uses, as for the bonds of a lone atom.
            if graphs.iter().all(|graph| if domain == "node" { &graph.nodes } else { &graph.edges }.is_empty()) {
                names.clear();
            }
            let fields: Result<Vec<_>, Message> = many(domain, &field::NAMED, &names);
            fields.map(|fields| names.into_iter().zip(fields).collect())
        };
        Ok(Self {
            // Only one of two sets needs the class field, so its absence is judged later.
            class: one("graph", &field::OWN_CLASS, &options.class_field).unwrap_or_default(),
            label: one("node", &field::VERTEX_LABEL, &options.vertex_label_field)?.filter(|_| !options.label_by_id),
            edge_label: one("edge", &field::EDGE_LABEL, &options.edge_label_field)?,
            weight: one("edge", &field::WEIGHT, &options.weight_field)?,
            attributes: many("node", &field::VERTEX_ATTRIBUTE, &options.vertex_attribute_fields)?,
            edge_attributes: many("edge", &field::EDGE_ATTRIBUTE, &options.edge_attribute_fields)?,
            fields: named("node", options.wanted_vertex_fields(&names(keys, "node")))?,
            edge_fields: named("edge", options.wanted_edge_fields())?,
        })
    }

    fn unused(&self, keys: &[Key]) -> Vec<String> {
        let single = [&self.class, &self.label, &self.edge_label, &self.weight].into_iter().flatten();
        let named = self.fields.iter().chain(&self.edge_fields).map(|(_, field)| field);
        let used: BTreeSet<&usize> = single
            .chain(&self.attributes)
            .chain(&self.edge_attributes)
            .chain(named)
            .flat_map(|field| &field.keys)
            .collect();
        let unused = keys
            .iter()
            .enumerate()
            .filter(|(at, key)| !used.contains(at) && (serves(key, "node") || serves(key, "edge")));
        unused.map(|(_, key)| key.name.clone()).collect()
    }

    fn graph(&self, graph: &GraphElement, file: &File<'_>, options: &ReadOptions) -> Result<Built> {
        let goes_one_way = |edge: &Element| options.directed.or(edge.directed).or(graph.own.directed) == Some(true);
        let directed = graph.edges.iter().any(goes_one_way);
        // In a mixed graph an undirected edge is two arcs: the second of them come last, and are reversed.
        let edges: Vec<&Element> =
            graph.edges.iter().chain(graph.edges.iter().filter(|edge| directed && !goes_one_way(edge))).collect();
        let listing = self.listing(graph, &edges, options).map_err(|fault| file.error(fault))?;
        Listing { directed: Some(directed), ..listing }.build(options, |edge| match edge.map(|edge| edges[edge]) {
            Some(edge) => file.error((edge.at, format!("the edge {}, {}", quoted(&edge.id), quoted(&edge.target)))),
            None => file.error((graph.own.at, "the graph".into())),
        })
    }

    fn listing(&self, graph: &GraphElement, edges: &[&Element], options: &ReadOptions) -> Result<Listing, Fault> {
        if let Some(fault) = &graph.fault {
            return Err(fault.clone());
        }
        let nodes: Vec<&Element> = graph.nodes.iter().collect();
        let mut places = HashMap::with_capacity(nodes.len());
        for (place, node) in nodes.iter().enumerate() {
            if node.id.is_empty() || places.insert(&node.id, place).is_some() {
                return Err((node.at, format!("has a node with the id {}; give each its own", quoted(&node.id))));
            }
        }
        let ends = |(index, edge): (usize, &&Element)| {
            let missing =
                |id| (edge.at, format!("has an edge to {}, which is no node's id; add the <node>", quoted(id)));
            let [u, v] = [&edge.id, &edge.target].map(|id| places.get(id).copied().ok_or_else(|| missing(id)));
            Ok(if index < graph.edges.len() { (u?, v?) } else { (v?, u?) })
        };
        let label = |text: &[u8]| cell::vertex_label(text, options.elements);
        let id_as_label = |node: &&Element| label(node.id.as_bytes()).map_err(|problem| (node.at, problem));
        let labels = match options.label_by_id {
            true => Some(nodes.iter().map(id_as_label).collect::<Result<_, _>>()?),
            false => values(&self.label, &nodes, label)?,
        };
        Ok(Listing {
            vertices: nodes.len(),
            edges: edges.iter().enumerate().map(ends).collect::<Result<_, Fault>>()?,
            directed: None,
            weights: values(&self.weight, edges, real)?,
            edge_labels: values(&self.edge_label, edges, cell::edge_label)?.map(column),
            edge_attributes: attributes(&self.edge_attributes, edges)?,
            labels: labels.map(column),
            attributes: attributes(&self.attributes, &nodes)?,
            edge_fields: named_fields(&self.edge_fields, edges)?,
            fields: named_fields(&self.fields, &nodes)?,
        })
    }
}
