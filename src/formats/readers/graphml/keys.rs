//! The keys that a GraphML file declares, and which of them each value belongs to.

use std::collections::HashMap;

use crate::formats::error::quoted;
use crate::formats::syntax::cell;
use crate::graph::label;

#[derive(Clone, PartialEq)]
pub(super) struct Key {
    /// `attr.name`, or else the id.
    pub name: String,
    /// `node`, `edge`, `graph` or `all`.
    pub domain: String,
    pub kind: Kind,
    pub default: Option<String>,
}

/// `attr.type`
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Undeclared,
    Text,
    Number,
    Boolean,
}

/// Tools declare a key twice, after its values, or for another element than has them. So values are matched with keys
/// only when the whole file is known.
#[derive(Default)]
pub(super) struct Keys {
    pub list: Vec<Key>,
    /// Each id that is declared or used, numbered.
    ids: HashMap<String, usize>,
    /// For each of those, its spelling and the places of its keys in the list.
    declared: Vec<(String, Vec<usize>)>,
}

impl Key {
    pub fn serves(&self, domain: &str) -> bool {
        self.domain == domain || self.domain == "all"
    }
}

impl Keys {
    pub fn number(&mut self, id: String) -> usize {
        *self.ids.entry(id).or_insert_with_key(|id| {
            self.declared.push((id.clone(), Vec::new()));
            self.declared.len() - 1
        })
    }

    /// Returns the key's place in the list.
    pub fn declare(&mut self, id: String, key: Key) -> Result<usize, String> {
        let number = self.number(id);
        let (id, places) = &mut self.declared[number];
        match places.iter().find(|&&place| self.list[place].domain == key.domain) {
            Some(&place) if (&self.list[place].name, self.list[place].kind) == (&key.name, key.kind) => Ok(place),
            Some(_) => {
                Err(format!("declares the key {} again, with another name or type; give each its own id", quoted(id)))
            }
            None => {
                places.push(self.list.len());
                self.list.push(key);
                Ok(self.list.len() - 1)
            }
        }
    }

    /// The place of the key that an id stands for in an element of this domain.
    pub fn resolve(&mut self, number: usize, domain: &str) -> Result<usize, String> {
        let (id, places) = &self.declared[number];
        match (places.iter().find(|&&place| self.list[place].serves(domain)), places.first()) {
            (Some(&place), _) => Ok(place),
            (None, Some(&other)) => {
                self.declare(id.clone(), Key { domain: domain.into(), default: None, ..self.list[other].clone() })
            }
            (None, None) => Err(format!("uses the key {}; declare it with a <key>", quoted(id))),
        }
    }
}

impl Kind {
    pub fn of(declared: &str) -> Self {
        match declared {
            "string" => Self::Text,
            "int" | "integer" | "long" | "float" | "double" => Self::Number,
            "boolean" => Self::Boolean,
            _ => Self::Undeclared,
        }
    }

    /// The label that a value of this type is, where its spelling alone would make it another. As text, `007` is not
    /// `7`; as numbers, `1.50` is `1.5`.
    pub fn label(self, text: &str) -> Result<Option<i64>, String> {
        let not_of_type =
            |kind: &str| format!("{} is not {kind}, as its key's attr.type says; correct either", quoted(text));
        Ok(match (self, label::whole_number(text)) {
            (Self::Text, Some(whole)) if whole.to_string() != text => Some(label::text_code(text)),
            (Self::Number, None) => {
                Some(label::code(&text.parse::<f64>().map_err(|_| not_of_type("a number"))?.to_string()))
            }
            (Self::Boolean, _) => {
                Some(cell::truth(text.as_bytes()).ok_or_else(|| not_of_type("true or false"))?.into())
            }
            _ => None,
        })
    }
}
