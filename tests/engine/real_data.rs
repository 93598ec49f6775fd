//! Public data sets, from the folder that `SUSAN_DATA` names.

use susan_kernel::formats::{self, ReadOptions};
use susan_kernel::{Attribute, Caution, Graph, Kernel, Route};

use crate::devices::{assert_unrepaired, on_cpu, say_skipped, tuned};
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

#[cfg(feature = "gpu")]
#[test]
fn the_shaders_compute_all_of_mutag_under_cheap_and_costly_kernels() {
    use susan_kernel::Series;

    use crate::devices::routes;

    let (Some(graphs), Some(gpu)) = (read("MUTAG"), crate::devices::gpu()) else { return };
    let (plain, parsed) = (Kernel::builder(), |text: &str| text.parse::<susan_kernel::Expression>().unwrap());
    let bound = 2.0 * plain.clone().build().unwrap().fit(&graphs).unwrap().settings().lambdas[0];
    let soft =
        plain.clone().attribute(Attribute::None).vertex_expression(parsed("delta(label, 0.3) * delta(degree, 0.8)"));
    let soft = soft.edge_expression(parsed("delta(label, 0.5)"));
    let in_f32 = [plain.clone(), plain.clone().series(Series::Exponential), soft.clone()];
    let in_f64 = [
        plain.clone().marginalized(0.05),
        plain.clone().series(Series::Exponential).lambda(1.0),
        plain.clone().lambda(0.98 * bound),
        plain.tolerance(1e-7),
    ];
    if !gpu.summary().f64 {
        say_skipped("the kernels that need f64, which this adapter lacks");
    }
    let assert_in_shaders = |report: susan_kernel::Report| {
        assert_unrepaired(&report);
        assert!(routes(&report).iter().all(|route| route.is_on_gpu()), "{report:?}");
        assert!(report.verified > 0);
    };
    let sampled = |builder: &_| crate::devices::on_gpu(builder).unwrap().verify(susan_kernel::Verify::Sample);
    for builder in in_f32.iter().chain(in_f64.iter().filter(|_| gpu.summary().f64)) {
        assert_in_shaders(report_of(sampled(builder), &graphs));
    }
    assert_in_shaders(sampled(&soft).build().unwrap().fit(&graphs).unwrap().gradient().unwrap().report);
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
