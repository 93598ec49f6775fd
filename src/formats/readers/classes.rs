//! A table of graphs' names and their classes.

use std::collections::HashMap;

use crate::formats::ReadOptions;
use crate::formats::error::{Result, listed, quoted};
use crate::formats::source::Entry;
use crate::formats::syntax::cell::{self, Reals};
use crate::formats::syntax::{Sheet, field};

#[derive(Default)]
pub(super) struct Classes {
    /// In the order of the table.
    pub names: Vec<String>,
    by_name: HashMap<String, String>,
}

impl Classes {
    pub fn read(table: &Entry, options: &ReadOptions) -> Result<Self> {
        table.text(|text| {
            let mut sheet = Sheet::open(text, &[&field::GRAPH, &field::OWN_NAME, &field::OWN_CLASS], "graph,class")?;
            let (name, class) = columns(&mut sheet, options)?;
            let mut classes = Self::default();
            while sheet.rows.advance()? {
                classes.add(&sheet, name, class).map_err(|problem| sheet.rows.error(problem))?;
            }
            Ok(classes)
        })
    }

    fn add(&mut self, sheet: &Sheet<'_>, name: usize, class: usize) -> Result<(), String> {
        sheet.check_width()?;
        let (name, class) = (cell::text(sheet.id(name)?)?, target(sheet, class)?);
        match self.by_name.insert(name.into(), class.clone()) {
            None => self.names.push(name.into()),
            Some(earlier) => expect_one_class(name, &earlier, &class)?,
        }
        Ok(())
    }

    pub fn of(&self, name: &str) -> Option<&str> {
        self.by_name.get(name).map(String::as_str).filter(|class| !class.is_empty())
    }
}

fn columns(sheet: &mut Sheet<'_>, options: &ReadOptions) -> Result<(usize, usize)> {
    let named_plainly =
        [&field::GRAPH, &field::OWN_NAME].into_iter().find(|role| role.position(None, &sheet.headings).is_some());
    let name = sheet.required(named_plainly.unwrap_or(&field::GRAPH))?;
    let class = match (sheet.column(&field::OWN_CLASS, options.class_field.as_deref())?, &sheet.unused()[..]) {
        (None, [only]) => sheet.column(&field::OWN_CLASS, Some(only))?,
        (class, _) => class,
    };
    let missing = || format!("has no column \"class\"; choose among {} with --class-field", listed(sheet.unused()));
    Ok((name, class.ok_or_else(|| sheet.rows.error(missing()))?))
}

/// The class in a column of the current row. A number with a decimal comma gets a point.
pub(super) fn target(sheet: &Sheet<'_>, column: usize) -> Result<String, String> {
    let text = cell::text(sheet.rows.cell(column))?;
    let is_number = text.contains(',') && Reals::between(sheet.rows.separator).finite(text.as_bytes()).is_ok();
    Ok(if is_number { text.replace(',', ".") } else { text.into() })
}

pub(super) fn expect_one_class(graph: &str, earlier: &str, later: &str) -> Result<(), String> {
    match earlier == later {
        true => Ok(()),
        false => Err(format!("gives graph {} two classes, {}; keep one", quoted(graph), listed([earlier, later]))),
    }
}
