//! Seeded mutations of every format. `SUSAN_FUZZ_ROUNDS` makes the run longer.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::molecules::V3000;
use crate::support::*;
use crate::writers;

const SPLINTERS: [&str; 30] = [
    "",
    "\n",
    "\r",
    ",",
    ";",
    "\t",
    " ",
    "\"",
    "-",
    ".",
    "0",
    "1",
    "9",
    "4000000000",
    "1e999",
    "nan",
    "é",
    "\u{feff}",
    "#",
    "\0",
    "<",
    ">",
    "&",
    "</graph>",
    "<graph>",
    "<data key='w'>",
    "$$$$\n",
    "M  END\n",
    "V3000",
    "(",
];

fn mutate(bytes: &mut Vec<u8>, dice: &mut Dice) {
    // Headers are where most of the logic is.
    let reach = if dice.below(3) == 0 { bytes.len().min(40) } else { bytes.len() };
    let start = dice.below(reach + 1);
    let end = bytes.len().min(start + [0, 1, 3, 30][dice.below(4)]);
    let replacement = match dice.below(12) {
        0 => return bytes.truncate(start),
        1 => return drop(bytes.drain(..start)),
        2 => vec![dice.below(256) as u8],
        3 => bytes[start..end].repeat(2),
        _ => SPLINTERS[dice.below(SPLINTERS.len())].into(),
    };
    bytes.splice(start..end, replacement);
}

#[test]
fn damaged_files_are_read_or_refused_and_never_panic() {
    let rounds = std::env::var("SUSAN_FUZZ_ROUNDS").map_or(300, |rounds| rounds.parse().unwrap());
    let others = [
        writers::npy(),
        files(&[("x.sdf", V3000)]),
        files(&[("x.csv", ",a,b\na,1,0.5\nb,0.5,1\n")]),
        files(&[("x.txt", "graph source target class\ng 1 2 a\ng 2 3 a\n")]),
        files(&[("x.csv", "smiles,y\nO=N(=O)c1ccc2[nH]ccc2c1,1\n[Na+].[O-]C(=O)[C@H]1CC1/C=C/Br,2\n")]),
        files(&[("x.smi", "c1ccsc1C#N first\n[H]OC(=O)C1CC2CCC1C2 second\n")]),
        vec![("x.zip".into(), zipped(&writers::tables()))],
    ];
    for (seed, files) in writers::text_formats().into_iter().chain(others).enumerate() {
        let (folder, mut dice, mut refused) = (Folder::of(&files), Dice(seed as u64), 0);
        for round in 0..rounds {
            let (name, original) = &files[dice.below(files.len())];
            let mut bytes = original.clone();
            (0..=dice.below(4)).for_each(|_| mutate(&mut bytes, &mut dice));
            folder.write(name, &bytes);
            let data = if files.len() == 1 { name } else { "" };
            let read = |skip: bool| {
                catch_unwind(AssertUnwindSafe(|| folder.read(data, &options(|o| o.skip_unreadable = skip))))
                    .unwrap_or_else(|_| panic!("round {round}, {name}: {}", bytes.escape_ascii()))
            };
            match (read(false), read(true)) {
                (Ok(strict), lenient) => assert_eq!(Ok(strict), lenient, "{}", bytes.escape_ascii()),
                (Err(error), lenient) => {
                    refused += 1;
                    assert!(!error.problem.contains(char::is_control) && error.line != Some(0), "{error:?}");
                    assert!(lenient.map_or(true, |data| !data.unreadable.is_empty()), "{error}");
                }
            }
            folder.write(name, original);
        }
        assert!(refused > rounds / 10, "the mutations of {} reach nothing", files[0].0);
    }
}
