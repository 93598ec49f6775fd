//! Kernel expressions, and start and stop weights by fields.

use approx::assert_relative_eq;
use fastrand::Rng;
use proptest::prelude::*;
use susan_kernel::{
    Attribute, EndWeights, Expression, Field, Graph, Kernel, KernelBuilder, Route, Verify, VertexKernel,
};

use crate::devices::{assert_unrepaired, on_cpu};
use crate::properties::assert_equals_definition;
use crate::random::{self, Style, cases, molecules};

proptest! {
    #![proptest_config(cases(200))]

    #[test]
    fn any_expression_equals_the_definition(seed: u64) {
        assert_equals_definition(seed, random::soft_kernel, Style::random);
    }

    #[test]
    fn an_expression_reads_back_from_its_text(seed: u64) {
        for expression in random::soft_kernel(&mut Rng::with_seed(seed)).expressions.into_iter().flatten() {
            prop_assert_eq!(expression.to_string().parse::<Expression>().unwrap(), expression);
        }
    }
}

fn with(text: &str) -> KernelBuilder {
    Kernel::builder().attribute(Attribute::None).vertex_expression(text.parse::<Expression>().unwrap())
}

fn refusal(builder: KernelBuilder, graphs: &[Graph]) -> String {
    builder.build().and_then(|kernel| kernel.fit(graphs)).unwrap_err().to_string()
}

#[test]
fn the_named_vertex_kernels_are_short_for_expressions() {
    let graphs = molecules(3, [5, 9, 14], 3);
    let gram = |builder: KernelBuilder| builder.build().unwrap().fit(&graphs).unwrap().gram().unwrap().values;
    let named = [
        (VertexKernel::Delta, "delta(label)"),
        (VertexKernel::Linear, "linear(attributes)"),
        (VertexKernel::Rbf(0.7), "rbf(attributes, 0.7)"),
    ];
    for (kernel, text) in named {
        assert_eq!(gram(Kernel::builder().attribute(Attribute::None).vertex_kernel(kernel)), gram(with(text)));
    }
}

#[test]
fn two_edges_with_one_mismatch_have_the_value_worked_by_hand() {
    let edge = |elements| Graph::from_edges(2, [(0, 1)]).unwrap().with_field("element", Field::text(elements)).unwrap();
    let gram = with("delta(element, 0.5)")
        .lambda(0.4)
        .build()
        .unwrap()
        .fit(&[edge(["C", "C"]), edge(["C", "N"])])
        .unwrap()
        .gram()
        .unwrap();
    // Each of the four walks goes back and forth between a match and a mismatch.
    assert_relative_eq!(gram.values[(0, 1)], 4.0 / (1.0 - 0.4 * 0.5), max_relative = 1e-6);
}

#[test]
fn a_mistake_is_shown_in_its_place_with_the_fields_that_exist() {
    let graphs = [molecules(1, [4], 2)[0].clone().with_field("element", Field::text(["C", "N", "O", "C"])).unwrap()];
    let message = refusal(with("delta(element, 0.3) * rbf(colour, 2)"), &graphs);
    assert!(
        message.contains("\"colour\"") && message.contains("label, attributes, degree, core, wl1, wl2, wl3, element"),
        "{message}"
    );
    let [text, marks] = [1, 0].map(|from_end| message.lines().rev().nth(from_end).unwrap());
    assert_eq!(text.find("rbf"), marks.find('^'), "{message}");

    assert!(refusal(with("rbf(element, 1)"), &graphs).contains("only delta compares"));
    assert!(refusal(with("delta(attributes[2])"), &graphs).contains("no column 2"));
    let table = EndWeights::table("element", [("C", 1.0), ("N", 2.0)], None);
    assert!(refusal(with("1").start_weights(table), &graphs).contains("at vertex 2"));
    for (text, words) in
        [("delta(element, 1.5)", "1.5"), ("delta(element", ")"), ("2 * * 3", "^"), ("rbf(x, 0)", "positive"), ("", "^")]
    {
        let message = text.parse::<Expression>().unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
    assert!("(".repeat(100_000).parse::<Expression>().is_err());
}

#[test]
fn strips_of_many_graphs_keep_the_promise_in_f32() {
    let graphs = molecules(5, (0..24).map(|index| 6 + index), 4);
    for text in ["delta(label, 0.3) * delta(degree, 0.8)", "0.5 * rbf(attributes, 1) + delta(label) * 0.5"] {
        let gram = on_cpu(&with(text)).verify(Verify::All).build().unwrap().fit(&graphs).unwrap().gram().unwrap();
        assert_unrepaired(&gram.report);
        assert!(gram.report.routes.iter().all(|used| used.route == Route::Packed && !used.f64), "{:?}", gram.report);
    }
}

#[test]
fn a_table_finds_a_number_however_it_is_written() {
    let graph = [Graph::from_edges(3, []).unwrap().with_field("charge", Field::reals([0.5, -1.0, 1.5])).unwrap()];
    for text in ["table(charge, 0.5: 2, -1: 4, *: 1)", "table(charge, 0.50: 2, -1.0: 4, 15e-1: 1)"] {
        let fitted = with("1").start_weights(text.parse::<EndWeights>().unwrap()).build().unwrap().fit(&graph).unwrap();
        assert_relative_eq!(fitted.gram().unwrap().values[(0, 0)], 49.0);
    }
    let twice = "table(charge, 0.5: 2, 0.50: 4)".parse::<EndWeights>().unwrap();
    assert!(refusal(with("1").start_weights(twice), &graph).contains("twice"));
}
