//! Finds the column, key or data item that plays a role, by its usual names or the one that the user gives.

use crate::formats::error::{listed, quoted};
use crate::message::{Message, OptionName, message};

pub(crate) struct Role {
    /// The option that chooses another field, if there is one.
    option: Option<OptionName>,
    /// Most telling first. Case and punctuation do not count.
    pub names: &'static [&'static str],
    /// Whether any heading will do that has the first of the names in it.
    within: bool,
}

const fn role(option: Option<OptionName>, names: &'static [&'static str]) -> Role {
    Role { option, names, within: false }
}

pub(crate) const GRAPH: Role = role(
    Some(OptionName::GraphField),
    &["graph", "graphid", "graphname", "gid", "molecule", "moleculeid", "subject", "subjectid", "network"],
);
pub(crate) const SOURCE: Role = role(
    None,
    &[
        "source",
        "sourceid",
        "src",
        "from",
        "u",
        "node1",
        "vertex1",
        "fromnodeid",
        "fromnode",
        "fromid",
        "sourcenode",
        "id1",
    ],
);
pub(crate) const TARGET: Role = role(
    None,
    &[
        "target",
        "targetid",
        "dst",
        "dest",
        "destination",
        "to",
        "v",
        "node2",
        "vertex2",
        "tonodeid",
        "tonode",
        "toid",
        "targetnode",
        "id2",
    ],
);
/// Gephi's, which may also hold anything else.
pub(crate) const EDGE_TYPE: Role = role(None, &["type", "direction"]);
pub(crate) const DIRECTED: Role = role(None, &["directed", "isdirected"]);
pub(crate) const VERTEX: Role = role(None, &["vertex", "vertexid", "node", "nodeid", "id", "name"]);
/// In a class table, which describes nothing but graphs.
pub(crate) const OWN_NAME: Role = role(None, &["participantid", "id", "name", "file", "filename"]);
pub(crate) const WEIGHT: Role = role(Some(OptionName::WeightField), &["weight", "edgeweight", "weights"]);
pub(crate) const EDGE_LABEL: Role =
    role(Some(OptionName::EdgeLabelField), &["edgelabel", "label", "bond", "bondtype", "yedlabel"]);
pub(crate) const VERTEX_LABEL: Role =
    role(Some(OptionName::VertexLabelField), &["vertexlabel", "nodelabel", "label", "element", "region", "yedlabel"]);
/// Among fields that may describe edges.
pub(crate) const CLASS: Role = role(Some(OptionName::ClassField), &["class", "graphclass", "graphlabel"]);
/// Among fields that describe the graph.
pub(crate) const OWN_CLASS: Role =
    role(Some(OptionName::ClassField), &["class", "graphclass", "graphlabel", "label", "target", "y"]);
pub(crate) const NAME: Role = role(Some(OptionName::NameField), &[]);
pub(crate) const SMILES: Role = Role {
    within: true,
    ..role(Some(OptionName::SmilesField), &["smiles", "canonicalsmiles", "isomericsmiles", "smi"])
};
pub(crate) const MOLECULE_NAME: Role = role(
    Some(OptionName::NameField),
    &[
        "name",
        "id",
        "title",
        "compoundid",
        "compoundname",
        "compound",
        "moleculeid",
        "moleculename",
        "molecule",
        "molid",
        "molname",
        "moleculechemblid",
        "chemblid",
        "cid",
        "graph",
    ],
);
pub(crate) const VERTEX_ATTRIBUTE: Role = role(Some(OptionName::VertexAttributeFields), &[]);
pub(crate) const EDGE_ATTRIBUTE: Role = role(Some(OptionName::EdgeAttributeFields), &[]);
/// A field that a kernel names.
pub(crate) const NAMED: Role = role(None, &[]);

fn letters(name: &str) -> impl Iterator<Item = char> {
    name.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase)
}

pub(crate) fn alike(one: &str, other: &str) -> bool {
    letters(one).eq(letters(other))
}

impl Role {
    /// The position of the `chosen` field, or else of one with a usual name.
    pub fn position(&self, chosen: Option<&str>, fields: &[impl AsRef<str>]) -> Option<usize> {
        let find = |name: &str| fields.iter().position(|field| alike(field.as_ref(), name));
        match chosen {
            Some(name) => fields.iter().position(|field| field.as_ref() == name).or_else(|| find(name)),
            None => self.names.iter().find_map(|name| find(name)).or_else(|| {
                let has_name = |field: &str| self.within && String::from_iter(letters(field)).contains(self.names[0]);
                fields.iter().position(|field| has_name(field.as_ref()))
            }),
        }
    }

    /// Like [`position`](Self::position), but a chosen field must be there.
    pub fn find(&self, chosen: Option<&str>, fields: &[impl AsRef<str>]) -> Result<Option<usize>, Message> {
        match (self.position(chosen, fields), chosen) {
            (None, Some(name)) => {
                let fields = listed(fields.iter().map(AsRef::as_ref));
                let purpose = self.option.map(|option| message![" for ", option]).unwrap_or_default();
                Err(message!["has no field ", quoted(name), purpose, "; it has {fields}"])
            }
            (position, _) => Ok(position),
        }
    }
}
