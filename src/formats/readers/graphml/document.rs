//! The elements of a GraphML file that describe graphs, before any key is given a meaning.

use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::{BytesRef, BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use super::keys::{Key, Keys, Kind};
use crate::formats::error::quoted;
use crate::formats::limits::MAX_XML_DEPTH;
use crate::formats::room::Room;
use crate::formats::syntax::cell;

/// An element or a piece of text in a list that may double, apart from the text itself.
const EVENT_BYTES: usize = 512;
/// Claims are gathered up to this size, so that threads seldom meet over them.
const CLAIM_BYTES: usize = 1 << 20;

/// What is wrong, and at which byte.
pub(super) type Fault = (usize, String);

/// The name of the key in which yEd draws a node or an edge, of which only the label is kept.
const YED_LABEL: &str = "yEd label";

#[derive(Default)]
pub(super) struct Document {
    pub keys: Keys,
    pub graphs: Vec<GraphElement>,
    /// The place of the latest key.
    key: usize,
}

#[derive(Default)]
pub(super) struct GraphElement {
    pub own: Element,
    pub nodes: Vec<Element>,
    pub edges: Vec<Element>,
    /// The first thing in it that is well-formed but cannot be used.
    pub fault: Option<Fault>,
}

/// A graph, node or edge.
#[derive(Default)]
pub(super) struct Element {
    pub at: usize,
    /// For an edge, its source.
    pub id: String,
    pub target: String,
    pub directed: Option<bool>,
    /// Values by the position of their key.
    pub data: Vec<(usize, String)>,
}

/// An element that has been opened and not yet closed.
#[derive(Clone, Copy, PartialEq)]
enum Open {
    Root,
    Key,
    Default,
    Graph,
    Node,
    Edge,
    Data,
    /// The text that yEd shows, some levels below a `Data`.
    Label,
    Other,
}

impl Document {
    pub fn parse(text: &str, room: &Room) -> Result<Self, Fault> {
        let mut reader = Reader::from_str(text);
        reader.config_mut().expand_empty_elements = true;
        let (mut document, mut path, mut unclaimed) = (Self::default(), Vec::new(), 0);
        loop {
            let at = reader.buffer_position() as usize;
            let event = reader.read_event().map_err(|error| (reader.error_position() as usize, malformed(error)))?;
            if matches!(event, Event::Start(_)) || matches!(path.last(), Some(Open::Data | Open::Default | Open::Label))
            {
                // Text is unescaped, trimmed, and kept under up to two names.
                unclaimed += EVENT_BYTES + 4 * (reader.buffer_position() as usize - at);
            }
            if unclaimed >= CLAIM_BYTES {
                room.grow(std::mem::take(&mut unclaimed)).map_err(|refusal| (at, refusal.problem.to_string()))?;
            }
            match event {
                Event::Start(_) if path.len() == MAX_XML_DEPTH => {
                    return Err((at, format!("nests elements past the limit of {MAX_XML_DEPTH}; flatten it")));
                }
                Event::Start(tag) => path.push(document.open(&tag, &path, at).map_err(|problem| (at, problem))?),
                Event::End(_) => drop(path.pop()),
                Event::Text(text) => document.append(&path, &text),
                Event::CData(text) => document.append(&path, &text),
                Event::GeneralRef(name) => document.append(&path, &resolve(&name).map_err(|problem| (at, problem))?),
                Event::Eof if path.is_empty() => return Ok(document.resolved()),
                Event::Eof => return Err((at.saturating_sub(1), "ends before </graphml>; is it cut short?".into())),
                _ => {}
            }
        }
    }

    fn open(&mut self, tag: &BytesStart<'_>, path: &[Open], at: usize) -> Result<Open, String> {
        let optional = |name: &str| {
            let attribute = tag.try_get_attribute(name).map_err(malformed)?;
            let value = attribute
                .map(|found| found.normalized_value(XmlVersion::Implicit1_0).map(|value| value.trim().to_owned()));
            value.transpose().map_err(malformed)
        };
        let text = |name: &str| optional(name).map(Option::unwrap_or_default);
        let (name, parent) = (tag.local_name(), path.last().copied());
        Ok(match (parent, name.as_ref()) {
            (None, "graphml") => Open::Root,
            (None, other) => return Err(format!("has the root element {}, so it is not GraphML", quoted(other))),
            (Some(Open::Root | Open::Graph), "key") => {
                let (id, domain) = (text("id")?, optional("for")?.unwrap_or_else(|| "all".into()));
                let drawn = optional("yfiles.type")?.filter(|kind| kind == "nodegraphics" || kind == "edgegraphics");
                let name = optional("attr.name")?.or(drawn.map(|_| YED_LABEL.into())).unwrap_or_else(|| id.clone());
                self.key =
                    self.keys.declare(id, Key { name, domain, kind: Kind::of(&text("attr.type")?), default: None })?;
                Open::Key
            }
            (Some(Open::Key), "default") => {
                self.keys.list[self.key].default = None;
                Open::Default
            }
            (_, "NodeLabel" | "EdgeLabel") if self.value(path).is_some_and(|value| value.trim().is_empty()) => {
                Open::Label
            }
            (Some(Open::Root), "graph") => {
                self.graphs.push(GraphElement {
                    own: Element { at, id: text("id")?, ..Element::default() },
                    ..GraphElement::default()
                });
                self.graph().own.directed = self.direction(optional("edgedefault")?, at);
                Open::Graph
            }
            (Some(Open::Graph), "node") => {
                let node = Element { at, id: text("id")?, ..Element::default() };
                self.graph().nodes.push(node);
                Open::Node
            }
            (Some(Open::Graph), "edge") => {
                let directed = self.direction(optional("directed")?, at);
                let edge = Element { at, id: text("source")?, target: text("target")?, directed, data: Vec::new() };
                self.graph().edges.push(edge);
                Open::Edge
            }
            (Some(owner @ (Open::Graph | Open::Node | Open::Edge)), "data") => {
                let key = self.keys.number(text("key")?);
                self.element(owner).data.push((key, String::new()));
                Open::Data
            }
            (Some(Open::Graph), "hyperedge") => self.refuse(at, "has a hyperedge; replace it by edges".into()),
            (Some(Open::Graph | Open::Node | Open::Edge), "graph" | "node" | "edge") => {
                self.refuse(at, "has a graph within a graph; ungroup its nodes".into())
            }
            _ => Open::Other,
        })
    }

    /// With the place of each value's key instead of the number of its id.
    fn resolved(mut self) -> Self {
        for GraphElement { own, nodes, edges, fault } in &mut self.graphs {
            for (domain, elements) in [("graph", std::slice::from_mut(own)), ("node", nodes), ("edge", edges)] {
                for Element { at, data, .. } in elements {
                    data.retain_mut(|(key, _)| {
                        let resolved = self.keys.resolve(*key, domain).map(|place| *key = place);
                        resolved.map_err(|problem| fault.get_or_insert((*at, problem))).is_ok()
                    });
                }
            }
        }
        self
    }

    fn direction(&mut self, word: Option<String>, at: usize) -> Option<bool> {
        let word = word?;
        let direction = cell::directedness(word.as_bytes());
        if direction.is_none() {
            self.refuse(at, format!("has the direction {}; write directed or undirected", quoted(word)));
        }
        direction
    }

    fn refuse(&mut self, at: usize, problem: String) -> Open {
        self.graph().fault.get_or_insert((at, problem));
        Open::Other
    }

    fn graph(&mut self) -> &mut GraphElement {
        self.graphs.last_mut().expect("a graph is open")
    }

    fn element(&mut self, kind: Open) -> &mut Element {
        let graph = self.graph();
        let latest = match kind {
            Open::Node => graph.nodes.last_mut(),
            Open::Edge => graph.edges.last_mut(),
            _ => None,
        };
        latest.unwrap_or(&mut graph.own)
    }

    /// The value of the `<data>` that is open.
    fn value(&mut self, path: &[Open]) -> Option<&mut String> {
        let owner = path.windows(2).find(|pair| pair[1] == Open::Data)?[0];
        self.element(owner).data.last_mut().map(|(_, value)| value)
    }

    fn append(&mut self, path: &[Open], text: &str) {
        let value = match path.last() {
            Some(Open::Default) => Some(self.keys.list[self.key].default.get_or_insert_default()),
            Some(Open::Data | Open::Label) => self.value(path),
            _ => None,
        };
        value.into_iter().for_each(|value| value.push_str(text));
    }
}

/// Entities that a file defines for itself are never expanded.
fn resolve(name: &BytesRef<'_>) -> Result<String, String> {
    let known = name
        .resolve_char_ref()
        .map_err(malformed)?
        .map(String::from)
        .or_else(|| resolve_xml_entity(name).map(String::from));
    known
        .ok_or_else(|| format!("uses the entity {}, which XML does not predefine; write out its text", quoted(&**name)))
}

fn malformed(error: impl std::fmt::Display) -> String {
    let cause: String = error.to_string().chars().filter(|letter| !letter.is_control()).take(200).collect();
    format!("is not well-formed XML ({cause}); correct it, or export it again")
}
