//! What can be known of the shaders without a device. `SUSAN_SHADERS` names a folder to leave them in, for other compilers.

use std::mem::offset_of;

use naga::back::{hlsl, msl};
use naga::valid::{Capabilities, ValidationFlags, Validator};

use super::program::Coverage;
use super::shader::{Kind, Shader, Variant};
use super::sizes::Sizes;
use crate::config::Tuning;
use crate::gpu::Params;
use crate::prepare::{Form, Precision};
use crate::{Attribute, EdgeKernel, EndWeights, Expression, Graph, Kernel, KernelBuilder, Matching};

/// Between them they take every branch of the generated code, and set every constant both ways.
fn kernels() -> [(&'static str, KernelBuilder); 4] {
    let vertices = "(0.5 + delta(label, 0.3) * linear(attributes)) * rbf(attributes, 2) * delta(rings, 0.1)";
    let table = EndWeights::table("label", [(0, 0.5)], Some(1.0));
    let soft =
        Kernel::builder().vertex_expression(vertices.parse::<Expression>().unwrap()).start_weights(table.clone());
    [
        ("plain", Kernel::builder().attribute(Attribute::Label)),
        ("layered", Kernel::builder().attribute(Attribute::Degree).edge_kernel(EdgeKernel::Delta).marginalized(0.1)),
        (
            "shaped",
            Kernel::builder()
                .attribute(Attribute::Degree)
                .bandwidth(2)
                .shape(vec![0.8, 0.4])
                .matching(Matching::PerVisit),
        ),
        (
            "soft",
            soft.edge_expression("2 * delta(label, 0.5) + rbf(attributes, 1)".parse::<Expression>().unwrap())
                .stop_weights(table),
        ),
    ]
}

fn graph() -> Graph {
    let values = |rows: usize| ndarray::Array2::from_elem((rows, 2), 0.5);
    let graph = Graph::builder(2, [(0, 1)]).edge_labels([1]).edge_attributes(values(1)).build().unwrap();
    let graph = graph.with_labels([0, 1]).unwrap().with_vertex_attributes(values(2)).unwrap();
    graph.with_field("rings", crate::Field::Lists(vec![vec![5, 6], vec![]])).unwrap()
}

/// Every program in both precisions on both routes, with its name.
fn sources() -> Vec<(String, Precision, String)> {
    let kinds = [
        ("powers", Kind::Values { lanczos: false }),
        ("lanczos", Kind::Values { lanczos: true }),
        ("slopes", Kind::Slopes { terms: false, by_starts: false }),
        ("shares", Kind::Slopes { terms: false, by_starts: true }),
        ("terms", Kind::Slopes { terms: true, by_starts: false }),
        ("apply", Kind::Apply),
        ("products", Kind::InnerProducts),
    ];
    let limits = wgpu::Limits { max_compute_workgroup_storage_size: 32 << 10, ..wgpu::Limits::default() };
    let (forms, mut all) = ([Form::Symmetric, Form::UnequalEnds, Form::General, Form::Symmetric], Vec::new());
    for ((kernel, builder), form) in kernels().into_iter().zip(forms) {
        let fitted = builder.build().unwrap().fit(&[graph()]).unwrap();
        for (precision, bits) in [(Precision::Single, 32), (Precision::Double, 64)] {
            for (program, kind) in kinds {
                let coverage = match (kernel, program) {
                    ("shaped", "powers" | "slopes") => Coverage::Band,
                    ("shaped", "lanczos" | "terms") => Coverage::BandByLinks,
                    _ => Coverage::Whole,
                };
                let shader = Shader::new(
                    fitted.context(),
                    Variant { precision, kind, form, has_hubs: form == Form::General, coverage },
                );
                let sizes = Sizes::new(&limits, &Tuning::default(), precision, shader.slot_size());
                for (route, size) in [("resident", Some(sizes.resident[0])), ("storage", None)] {
                    if size.is_none()
                        || !(shader.variant.keeps_terms() || coverage != Coverage::Whole || kind == Kind::InnerProducts)
                    {
                        all.push((format!("{kernel}-{program}-{route}-f{bits}"), precision, shader.source(size)));
                    }
                }
            }
        }
    }
    all
}

#[test]
fn every_shader_is_valid_and_those_in_f32_translate_to_metal_and_hlsl() {
    for (name, precision, source) in sources() {
        if let Some(folder) = std::env::var_os("SUSAN_SHADERS") {
            std::fs::write(std::path::Path::new(&folder).join(format!("{name}.wgsl")), &source).unwrap();
        }
        let module =
            naga::front::wgsl::parse_str(&source).unwrap_or_else(|error| panic!("{}", error.emit_to_string(&source)));
        let capabilities = if precision == Precision::Double { Capabilities::FLOAT64 } else { Capabilities::empty() };
        let info = Validator::new(ValidationFlags::all(), capabilities).validate(&module).expect(&name);
        if precision == Precision::Single {
            let metal = msl::Options { lang_version: (2, 0), ..Default::default() };
            let (_, translated) = msl::write_string(&module, &info, &metal, &Default::default()).expect(&name);
            assert!(translated.entry_point_names.iter().all(Result::is_ok), "{name}");
            let (mut text, options, entries) = (String::new(), Default::default(), Default::default());
            let written = hlsl::Writer::new(&mut text, &options, &entries).write(&module, &info, None).expect(&name);
            assert!(written.entry_point_names.iter().all(Result::is_ok), "{name}");
        }
    }
}

#[test]
fn params_have_the_shaders_layout() {
    let module = naga::front::wgsl::parse_str(&sources()[0].2).unwrap();
    let (_, params) = module.types.iter().find(|(_, ty)| ty.name.as_deref() == Some("Params")).unwrap();
    let naga::TypeInner::Struct { members, span } = &params.inner else { panic!("Params is a struct") };
    let in_shader: Vec<_> =
        members.iter().map(|member| (member.name.as_deref().unwrap(), member.offset as usize)).collect();
    let in_host = [
        ("first", offset_of!(Params, first)),
        ("step", offset_of!(Params, step)),
        ("three", offset_of!(Params, three)),
    ];
    assert_eq!((in_shader, *span as usize), (in_host.to_vec(), size_of::<Params>()));
}
