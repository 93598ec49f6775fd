//! Which keys of a GraphML file hold what, and the graphs that they then give.

use std::collections::{BTreeSet, HashMap};

use super::File;
use super::document::{Document, Element, Fault, GraphElement};
use super::field::{Field, attributes, named_bytes, named_fields, names};
use crate::formats::ReadOptions;
use crate::formats::error::{Result, quoted};
use crate::formats::listing::{Built, Listing, add_reverses, column};
use crate::formats::remarks::{Remark, Remarks};
use crate::formats::room::to_build;
use crate::formats::syntax::{cell, field};
use crate::message::Message;

pub(super) struct Meanings<'a> {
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
    pub fn of(Document { keys, graphs, .. }: &'a Document, options: &ReadOptions) -> Result<Self, Message> {
        let keys = &keys.list[..];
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

    pub fn class<'b>(&'b self, graph: &'b GraphElement) -> Option<&'b str> {
        self.class.as_ref()?.value(&graph.own)
    }

    pub fn bytes_to_build(&self, graph: &GraphElement) -> usize {
        // The map of ids costs a node as much as two values, and a mixed graph lists an edge twice.
        let nodes = (graph.nodes.len(), 3 + self.attributes.len());
        let bytes = to_build(nodes, (2 * graph.edges.len(), 2 + self.edge_attributes.len()));
        bytes + named_bytes(&self.fields, &graph.nodes) + named_bytes(&self.edge_fields, &graph.edges)
    }

    /// The keys that give some node or edge a value, and are not read.
    pub fn unused(&self, document: &Document) -> Vec<String> {
        let single = [&self.class, &self.label, &self.edge_label, &self.weight].into_iter().flatten();
        let named = self.fields.iter().chain(&self.edge_fields).map(|(_, field)| field);
        let used: BTreeSet<usize> = single
            .chain(&self.attributes)
            .chain(&self.edge_attributes)
            .chain(named)
            .flat_map(|field| field.keys.iter().map(|(key, _)| *key))
            .collect();
        let keys = &document.keys.list;
        let mut filled: Vec<bool> = keys.iter().map(|key| key.default.is_some() && key.domain != "graph").collect();
        for element in document.graphs.iter().flat_map(|graph| graph.nodes.iter().chain(&graph.edges)) {
            element.data.iter().for_each(|(key, value)| filled[*key] |= !value.trim().is_empty());
        }
        (0..keys.len()).filter(|key| filled[*key] && !used.contains(key)).map(|key| keys[key].name.clone()).collect()
    }

    pub fn graph(&self, graph: &GraphElement, file: &File<'_>, options: &ReadOptions) -> Result<Built> {
        let mut edges: Vec<&Element> = graph.edges.iter().collect();
        let directed =
            add_reverses(&mut edges, |edge| options.directed.or(edge.directed).or(graph.own.directed) == Some(true));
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
        let mut remarks = Remarks::default();
        let labels = match (options.label_by_id, used_by(&self.label, &nodes)) {
            (true, _) => Some(nodes.iter().map(id_as_label).collect::<Result<_, _>>()?),
            (false, Some(field)) => {
                let labels = nodes.iter().map(|node| field.value(node).map(|_| field.label(node, label)).transpose());
                (remarks.complete(
                    labels.collect::<Result<_, _>>()?,
                    Remark::UnlabelledVertices,
                    options.requires_labels(),
                ))
                .map_err(|place| field.missing(nodes[place]))?
            }
            (false, None) => None,
        };
        let mut edge_labels = None;
        if let Some(field) = used_by(&self.edge_label, edges) {
            let labels =
                edges.iter().map(|edge| field.is_given(edge).then(|| field.label(edge, cell::edge_label)).transpose());
            edge_labels = (remarks.complete(
                labels.collect::<Result<_, _>>()?,
                Remark::UnlabelledEdges,
                options.requires_edge_labels(),
            ))
            .map_err(|place| field.missing(edges[place]))?;
        }
        let mut weights = None;
        if let Some(field) = used_by(&self.weight, edges) {
            let given = edges.iter().map(|edge| field.value(edge).map(|_| field.real(edge)).transpose());
            weights = Some(remarks.weights(given.collect::<Result<Vec<_>, _>>()?.into_iter()));
        }
        Ok(Listing {
            vertices: nodes.len(),
            edges: edges.iter().enumerate().map(ends).collect::<Result<_, Fault>>()?,
            directed: None,
            lists_once: true,
            remarks,
            weights,
            edge_labels: edge_labels.map(column),
            edge_attributes: attributes(&self.edge_attributes, edges)?,
            labels: labels.map(column),
            attributes: attributes(&self.attributes, &nodes)?,
            edge_fields: named_fields(&self.edge_fields, edges)?,
            fields: named_fields(&self.fields, &nodes)?,
        })
    }
}

fn used_by<'a, 'b>(field: &'b Option<Field<'a>>, elements: &[&Element]) -> Option<&'b Field<'a>> {
    field.as_ref().filter(|field| field.is_used_by(elements))
}
