//! An expression between two graphs' vertices or arcs, straight from its definition.

use super::dual::Dual;
use crate::expression::Expression;
use crate::graph::Graph;
use crate::prepare::{FieldView, Owner};

/// What a factor reads of one vertex or arc.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Value {
    /// A list of labels, each with all its columns. A single value is a list of one, and so is an empty list.
    labels: Vec<Vec<i64>>,
    /// The bits of its numbers, if it has numbers.
    numbers: Vec<u64>,
}

impl Value {
    pub fn numbers(&self) -> impl Iterator<Item = f64> {
        self.numbers.iter().map(|&bits| f64::from_bits(bits))
    }
}

/// For each vertex or arc, what each factor reads of it. `None` if the graph lacks a field.
pub(super) fn values(expression: Option<&Expression>, graph: &Graph, owner: Owner) -> Option<Vec<Vec<Value>>> {
    let mut items = vec![Vec::new(); owner.count(graph)];
    for field in expression.filter(|_| owner.count(graph) > 0).iter().flat_map(|expression| expression.fields()) {
        let view = FieldView::of(graph, owner, field, "").ok()?;
        for (row, values) in items.iter_mut().enumerate() {
            let labels = match &view {
                FieldView::Lists(lists) if lists[row].is_empty() => vec![Vec::new()],
                FieldView::Lists(lists) => lists[row].iter().map(|&label| vec![label]).collect(),
                _ => vec![(0..view.width()).map(|column| view.label(row, column)).collect()],
            };
            let numbers =
                (0..view.width()).filter_map(|column| view.number(row, column)).map(|number| (number + 0.0).to_bits());
            values.push(Value { labels, numbers: numbers.collect() });
        }
    }
    Some(items)
}

/// Its value between two items, and its slope when the written numbers move at the rates of `direction`.
pub(super) fn evaluate(expression: Option<&Expression>, (a, b): (&[Value], &[Value]), direction: &[f64]) -> Dual {
    expression
        .map_or(Dual::from(1.0), |expression| part(expression, &mut a.iter().zip(b), &mut direction.iter().copied()))
}

fn part<'a>(
    expression: &Expression,
    values: &mut impl Iterator<Item = (&'a Value, &'a Value)>,
    rates: &mut impl Iterator<Item = f64>,
) -> Dual {
    let number =
        expression.number().map_or(Dual::from(0.0), |value| Dual { value, slope: rates.next().unwrap_or(0.0) });
    match (expression, expression.field().and_then(|_| values.next())) {
        (Expression::Product(parts), _) => {
            parts.iter().fold(Dual::from(1.0), |all, own| all * part(own, values, rates))
        }
        (Expression::Sum(parts), _) => parts.iter().map(|own| part(own, values, rates)).sum(),
        (Expression::Delta { .. }, Some((x, y))) => {
            let equal = x.labels.iter().flat_map(|own| y.labels.iter().filter(move |&other| own == other)).count();
            let share = equal as f64 / (x.labels.len() * y.labels.len()) as f64;
            Dual::from(share) + number * (1.0 - share)
        }
        (Expression::Rbf { .. }, Some((x, y))) => {
            (number * -x.numbers().zip(y.numbers()).map(|(x, y)| (x - y).powi(2)).sum::<f64>()).exp()
        }
        (Expression::Linear { .. }, Some((x, y))) => {
            x.numbers().zip(y.numbers()).map(|(x, y)| x * y).sum::<f64>().into()
        }
        _ => number,
    }
}
