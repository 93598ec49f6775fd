//! The graphs' classes or numeric targets, from a file of their own.

use std::collections::HashMap;

use crate::formats::ReadOptions;
use crate::formats::error::{Result, listed, quoted};
use crate::formats::source::Entry;
use crate::formats::syntax::cell::{self, Reals};
use crate::formats::syntax::{Header, Records, field};
use crate::message::{Message, OptionName, message};

/// A table of graphs' names and their classes.
#[derive(Default)]
pub(super) struct Classes {
    /// In the order of the table.
    pub names: Vec<String>,
    by_name: HashMap<String, String>,
}

impl Classes {
    pub fn read(table: &Entry, options: &ReadOptions) -> Result<Self> {
        table.text(|mut text| {
            let mut header =
                Header::read(&mut text, &[&field::GRAPH, &field::OWN_NAME, &field::OWN_CLASS], "graph,class")?;
            let columns = columns(&mut header, options)?;
            let (mut rows, mut classes) = (Records::new(text, header.separator, header.line), Self::default());
            while rows.advance()? {
                classes.add(&header, &rows, columns).map_err(|problem| rows.error(problem))?;
            }
            Ok(classes)
        })
    }

    fn add(&mut self, header: &Header, row: &Records<'_>, (name, class): (usize, usize)) -> Result<(), String> {
        header.check_width(row)?;
        let (name, class) = (cell::text(header.id(row, name)?)?, target(row, class)?);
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

fn columns(header: &mut Header, options: &ReadOptions) -> Result<(usize, usize)> {
    let present =
        [&field::GRAPH, &field::OWN_NAME].into_iter().find(|role| role.position(None, &header.headings).is_some());
    let name = header.required(present.unwrap_or(&field::GRAPH))?;
    let class = match (header.column(&field::OWN_CLASS, options.class_field.as_deref())?, &header.unused()[..]) {
        (None, [only]) => header.column(&field::OWN_CLASS, Some(only))?,
        (class, _) => class,
    };
    let missing = || {
        message!["has no column \"class\"; choose among ", listed(header.unused()), " with ", OptionName::ClassField]
    };
    Ok((name, class.ok_or_else(|| header.error(missing()))?))
}

/// The class in a column of the current row. A number with a decimal comma gets a point.
pub(super) fn target(row: &Records<'_>, column: usize) -> Result<String, String> {
    let text = cell::text(row.cell(column))?;
    let is_number = text.contains(',') && Reals::between(row.separator).finite(text.as_bytes()).is_ok();
    Ok(if is_number { text.replace(',', ".") } else { text.into() })
}

pub(super) fn expect_one_class(graph: &str, earlier: &str, later: &str) -> Result<(), String> {
    match earlier == later {
        true => Ok(()),
        false => Err(format!("gives graph {} two classes, {}; keep one", quoted(graph), listed([earlier, later]))),
    }
}

/// A line for each graph and no header, as TU and OGB sets have it. Of several columns none is the class
/// unless one is chosen.
pub(super) fn by_line(file: &Entry, options: &ReadOptions, notes: &mut Vec<Message>) -> Result<Vec<Option<String>>> {
    let mut rows: Vec<(usize, String)> = Vec::new();
    file.text(|text| {
        text.each_line(|number, line| {
            let line = cell::text(line).map_err(|problem| file.error(problem).at(number))?;
            rows.extend((!line.is_empty()).then(|| (number, line.replace('"', ""))));
            Ok(())
        })
    })?;
    let separators = [',', ';', '\t'];
    let filled = |line: &str| line.trim_end_matches(separators).split(separators).count();
    let width = rows.iter().map(|(_, line)| filled(line)).max().unwrap_or(1);
    // Among several tasks, such a line is a graph that has none of them.
    rows.retain(|(_, line)| width > 1 || line.is_empty() || !line.trim_matches(separators).is_empty());
    let column = match options.class_column() {
        Some(column) if column >= width => {
            return Err(file.error(message!["has {width} columns, which ", OptionName::ClassField, " counts from 0"]));
        }
        None if width > 1 => {
            notes.push(message![
                file.file.as_str(),
                " has {width} columns; ",
                OptionName::ClassField.set("N"),
                " takes column N as the class"
            ]);
            return Ok(vec![None; rows.len()]);
        }
        column => column.unwrap_or(0),
    };
    let targets =
        || rows.iter().map(|(number, line)| (*number, line.split(separators).nth(column).unwrap_or("").trim()));
    // A heading among numbers would shift every class by one graph.
    if targets().any(|(_, target)| target.parse::<f64>().is_ok())
        && let Some((number, word)) = targets().find(|(_, target)| !target.is_empty() && target.parse::<f64>().is_err())
    {
        return Err(file
            .error(format!("{} is not a number like the others; correct or remove it", quoted(word)))
            .at(number));
    }
    let is_known = |target: &str| !target.is_empty() && target.parse().map_or(true, f64::is_finite);
    Ok(targets().map(|(_, target)| is_known(target).then(|| target.into())).collect())
}
