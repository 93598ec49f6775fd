//! No input is known to make f64 stall, so that refusal is tested from the failure on.

use std::assert_matches;

use super::Failure;
use crate::routes::{GraphBlock, Pairs};
use crate::{Error, Graph, Kernel, Series};

#[test]
fn a_stuck_solve_is_an_overflow_only_if_a_value_overflows() {
    let edge = [Graph::from_edges(2, [(0, 1)]).unwrap()];
    let refusal = |lambda: f64, normalize: bool| {
        let kernel = Kernel::builder().series(Series::Exponential).lambda(lambda).normalize(normalize);
        let fitted = kernel.build().unwrap().fit(&edge).unwrap();
        // This finds the self-kernel, whether or not it then overflows.
        drop(fitted.diagonal());
        let (block, stuck) = (GraphBlock::of(fitted.set().unique.clone()), Failure::Stuck { pair: 0, lambda: 0 });
        stuck.into_error(fitted.context(), Pairs::within(&block), |_, _| fitted.set().id(0))
    };
    assert_matches!(refusal(800.0, false), Error::Overflow { .. });
    for stalled in [refusal(1.0, false), refusal(800.0, true)] {
        assert!(matches!(stalled, Error::Stalled { .. }) && !stalled.to_string().contains("normalize"), "{stalled}");
    }
}
