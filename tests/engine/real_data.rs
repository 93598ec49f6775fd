//! Public data sets, from the folder that `SUSAN_DATA` names.

use susan_kernel::formats::{self, ReadOptions};
use susan_kernel::{Attribute, Caution, Graph, Kernel, Route, Series};

use crate::devices::{assert_unrepaired, on_cpu, on_gpu, routes, say_skipped, tuned};
use crate::examples::report_of;

pub fn read(name: &str) -> Option<Vec<Graph>> {
    let Some(folder) = std::env::var_os("SUSAN_DATA") else {
        say_skipped("SUSAN_DATA is not set");
        return None;
    };
    Some(
        formats::read(std::path::Path::new(&folder).join(format!("{name}.zip")), &ReadOptions::default())
            .unwrap()
            .graphs,
    )
}

#[test]
fn the_shaders_compute_all_of_mutag() {
    let Some(graphs) = read("MUTAG") else { return };
    for series in [Series::Geometric, Series::Exponential] {
        let Some(builder) = on_gpu(&Kernel::builder().series(series)) else { return };
        let report = report_of(builder, &graphs);
        assert_unrepaired(&report);
        assert_eq!((routes(&report), report.redone_on_cpu, report.f64_pairs), (vec![Route::GpuResident], 0, 0));
        assert_eq!(report.verified, 188 * 189 / 2);
    }
}

#[test]
fn f32_keeps_the_promise_on_molecules_hubs_and_dense_graphs() {
    for (name, attribute, count) in
        [("NCI1", Attribute::Label, 60), ("REDDIT-BINARY", Attribute::Core, 6), ("COLLAB_500", Attribute::Core, 20)]
    {
        let Some(graphs) = read(name) else { return };
        let report = report_of(on_cpu(&Kernel::builder().attribute(attribute)), &graphs[..count]);
        assert_unrepaired(&report);
        assert!(report.f64_pairs < report.pairs, "{name}: {report:?}");
    }
}

#[test]
fn words_keep_the_promise_on_molecules() {
    let Some(graphs) = read("NCI1") else { return };
    let builder = on_cpu(&Kernel::builder()).lambda(0.047).tuning(tuned(|tuning| tuning.route = Some(Route::Words)));
    let report = report_of(builder, &graphs[..120]);
    assert_unrepaired(&report);
    assert!(report.routes.iter().any(|used| used.route == Route::Words && 2 * used.pairs > report.pairs), "{report:?}");
}

#[test]
fn the_length_0_term_swamps_the_labelled_brain_sets_and_the_report_says_so() {
    for name in ["KKI", "OHSU", "Peking_1"] {
        let Some(graphs) = read(name) else { return };
        let swamped = |builder| {
            report_of(builder, &graphs)
                .cautions
                .iter()
                .any(|caution| matches!(caution, Caution::WalksNegligible { .. }))
        };
        assert!(swamped(Kernel::builder()) && !swamped(Kernel::builder().min_length(1)), "{name}");
    }
}
