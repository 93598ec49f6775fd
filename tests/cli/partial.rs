//! Damage to an unfinished file is found, and mended by computing again.

use std::fs;

use ndarray::Array3;
use susan_kernel::formats::{self, Destination, Output, ReadOptions};
use susan_kernel::{Device, Kernel, Monitor};

use crate::Scratch;

#[test]
fn a_damaged_tile_is_computed_again() {
    let scratch = Scratch::new();
    let graphs = formats::read(scratch.path("solvents"), &ReadOptions::default()).unwrap().graphs;
    // The run stops after about seven of its ten tiles.
    let monitor = Monitor::new();
    let cancelled = monitor.clone();
    let monitor = monitor.on_progress(move |at| {
        if at.done * 10 > at.total * 7 {
            cancelled.cancel();
        }
    });
    let kernel = Kernel::builder().lambdas(vec![0.01, 0.1]).device(Device::Cpu).build().unwrap();
    let fitted = kernel.fit(&graphs).unwrap();
    let (expected, fitted) = (fitted.per_lambda().gram().unwrap().values, fitted.with_monitor(monitor));
    let output = Output::new(Destination::create(scratch.path("out.npy")).unwrap(), None).unwrap();
    output.stream(&fitted.tiles(None, .., ..).unwrap().with_side(2), [&[], &[]]).unwrap_err();
    let [(path, sound)] = &scratch.files()[..] else { panic!("only the unfinished file is left") };

    let entry = |lambda: usize, row: usize, column: usize| 192 + 8 * (64 * lambda + 8 * row + column);
    let flipped = |at: usize| {
        let mut bytes = sound.clone();
        bytes[at] ^= 0x10;
        bytes
    };
    for (bytes, damaged_tile) in [
        (sound.clone(), None),
        (flipped(entry(0, 1, 1)), Some(0)),
        (flipped(entry(1, 3, 0) + 6), Some(1)),
        (flipped(entry(1, 2, 5) + 6), Some(4)),
        // The third tile's own record, behind the entries.
        (flipped(entry(2, 0, 0) + 2 * 56 + 20), Some(2)),
        (sound[..500].to_vec(), Some(0)),
    ] {
        fs::write(path, bytes).unwrap();
        let json = scratch.json("gram solvents --lambda 0.01,0.1 --tile-side 2 -o out.npy");
        let (resumed, note) = (json["resumed_tiles"].as_u64().unwrap(), json["notes"][0].as_str());
        match damaged_tile {
            Some(tile) => assert!(resumed == tile && note.unwrap().contains(&format!("damaged in tile {}", tile + 1))),
            None => assert!(resumed > 4 && note.is_none(), "{json}"),
        }
        let found: Array3<f64> = ndarray_npy::read_npy(scratch.path("out.npy")).unwrap();
        assert!((found / &expected).iter().all(|ratio| (ratio - 1.0).abs() < 2e-6));
    }
}
