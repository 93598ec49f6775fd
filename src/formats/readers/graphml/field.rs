//! The values that the nodes or edges of a GraphML file have under one name.

use ndarray::Array2;

use super::document::{Element, Fault};
use super::keys::{Key, Kind};
use crate::formats::error::quoted;
use crate::formats::syntax::cell::Reals;
use crate::formats::syntax::field::Role;
use crate::formats::syntax::value::{self, Value};
use crate::message::Message;

pub(super) fn names<'a>(keys: &'a [Key], domain: &str) -> Vec<&'a str> {
    keys.iter().filter(|key| key.serves(domain)).map(|key| key.name.as_str()).collect()
}

/// The keys of one name. NetworkX writes one for each type that the values have.
pub(super) struct Field<'a> {
    name: &'a str,
    pub keys: Vec<(usize, Kind)>,
    default: Option<(&'a str, Kind)>,
    /// Whether the user named it, so that a graph cannot do without.
    chosen: bool,
}

impl<'a> Field<'a> {
    pub fn find(keys: &'a [Key], domain: &str, role: &Role, chosen: Option<&str>) -> Result<Option<Self>, Message> {
        let names = names(keys, domain);
        Ok(role.find(chosen, &names)?.map(|at| {
            let own = || keys.iter().enumerate().filter(|(_, key)| key.name == names[at] && key.serves(domain));
            let default = own().find_map(|(_, key)| Some((key.default.as_deref()?, key.kind)));
            Self {
                name: names[at],
                keys: own().map(|(place, key)| (place, key.kind)).collect(),
                default,
                chosen: chosen.is_some(),
            }
        }))
    }

    fn typed<'b>(&'b self, element: &'b Element) -> Option<(&'b str, Kind)> {
        let kind_of = |key: &usize| Some(self.keys.iter().find(|(own, _)| own == key)?.1);
        let own = element.data.iter().find_map(|(key, value)| Some((value.as_str(), kind_of(key)?)));
        own.or(self.default).map(|(value, kind)| (value.trim(), kind))
    }

    /// `None` where the value is missing or empty.
    pub fn value<'b>(&'b self, element: &'b Element) -> Option<&'b str> {
        self.typed(element).map(|(value, _)| value).filter(|value| !value.is_empty())
    }

    /// Whether a graph with these elements has the field at all.
    pub fn is_used_by(&self, elements: &[&Element]) -> bool {
        self.chosen || elements.is_empty() || elements.iter().any(|element| self.value(element).is_some())
    }

    pub fn missing(&self, element: &Element) -> Fault {
        (element.at, format!("has no value for {}; add one, or a <default> to the key", quoted(self.name)))
    }

    fn read<T>(&self, element: &Element, read: impl Fn(&str, Kind) -> Result<T, String>) -> Result<T, Fault> {
        let (value, kind) = self.typed(element).ok_or_else(|| self.missing(element))?;
        read(value, kind).map_err(|problem| (element.at, problem))
    }

    pub fn real(&self, element: &Element) -> Result<f64, Fault> {
        self.read(element, |text, _| Reals::default().finite(text.as_bytes()))
    }

    /// `untyped` reads a value whose type makes no difference.
    pub fn label(&self, element: &Element, untyped: impl Fn(&[u8]) -> Result<i64, String>) -> Result<i64, Fault> {
        self.read(element, |text, kind| match kind.label(text) {
            Ok(Some(label)) => Ok(label),
            Err(problem) if !text.is_empty() => Err(problem),
            _ => untyped(text.as_bytes()),
        })
    }

    /// Whether an element has the key, even with nothing in it.
    pub fn is_given(&self, element: &Element) -> bool {
        self.typed(element).is_some()
    }
}

pub(super) fn attributes(fields: &[Field<'_>], elements: &[&Element]) -> Result<Option<Array2<f64>>, Fault> {
    let values = elements.iter().flat_map(|element| fields.iter().map(|field| field.real(element)));
    let rows = Array2::from_shape_vec((elements.len(), fields.len()), values.collect::<Result<_, _>>()?);
    Ok(rows.ok().filter(|_| !fields.is_empty()))
}

fn named_value(name: &str, text: &str, kind: Kind) -> Result<Value, String> {
    // Some tools write every real number as a string, so only digits alone are taken for text.
    let is_label = kind == Kind::Boolean || kind == Kind::Text && text.bytes().all(|byte| byte.is_ascii_digit());
    match is_label.then(|| kind.label(text)).transpose()?.flatten() {
        Some(label) => Ok(Value::Label(label)),
        None => Value::read(name, text.as_bytes(), &mut Reals::default()),
    }
}

pub(super) fn named_fields(
    fields: &[(String, Field<'_>)],
    elements: &[&Element],
) -> Result<Vec<(String, crate::Field)>, Fault> {
    let gather = |(name, field): &(String, Field<'_>)| {
        let read = |element: &&Element| field.read(element, |text, kind| named_value(name, text, kind));
        let values = elements.iter().map(read).collect::<Result<Vec<_>, _>>()?;
        let gathered = value::field(name, &Vec::from_iter(&values));
        Ok((name.clone(), gathered.map_err(|(place, problem)| (elements[place].at, problem))?))
    };
    fields.iter().map(gather).collect()
}

/// What the named fields of some elements take to build. A key's default is copied for each that has no value.
pub(super) fn named_bytes(fields: &[(String, Field<'_>)], elements: &[Element]) -> usize {
    let texts = fields.iter().flat_map(|(_, field)| elements.iter().map(|element| field.value(element)));
    // As a value, in the listing, and in the graph, where an edge has two arcs.
    texts.map(|text| 4 * (size_of::<Value>() + Value::EXPANSION * text.map_or(0, str::len))).sum()
}
