//! Files as editors, spreadsheets and archivers save them.

use crate::support::*;
use crate::writers;

#[track_caller]
fn assert_unchanged(formats: &[Files], change: impl Fn(&str) -> Vec<u8>) {
    for files in formats {
        let changed = files.iter().map(|(name, bytes)| (name.clone(), change(str::from_utf8(bytes).unwrap())));
        let (found, expected) = (Folder::of(&changed.collect()).data(), Folder::of(files).data());
        assert_eq!((found.graphs, found.targets), (expected.graphs, expected.targets), "{}", files[0].0);
    }
}

#[test]
fn line_ends_and_byte_order_marks() {
    let all = writers::text_formats();
    for end in ["\r\n", "\r", "\r\r\n"] {
        assert_unchanged(&all, |text| text.replace('\n', end).into());
    }
    assert_unchanged(&all, |text| text.trim_end().into());
    assert_unchanged(&all, |text| format!("{text}\n \n\n").into());
    assert_unchanged(&all, |text| format!("\u{feff}{text}").into());
    assert_unchanged(&all, |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect());
}

#[test]
fn separators_quotes_and_empty_rows() {
    let tables = [writers::tu(), writers::tables(), writers::csv_matrices()];
    let separated = |text: &str, separator: &str| text.replace(", ", ",").replace(',', separator);
    for separator in [";", "\t", " ", "   ", ", ", " ; ", ",\t", "|"] {
        assert_unchanged(&tables, |text| separated(text, separator).into());
    }
    assert_unchanged(&tables, |text| text.replace('\n', ",\n").into());
    assert_unchanged(&tables, |text| text.replace('\n', "\n\n,,\n").into());
    assert_unchanged(&tables, |text| {
        text.lines().flat_map(|line| format!("\"{}\"\n", separated(line, "\",\"")).into_bytes()).collect()
    });
    assert_unchanged(&tables[1..], |text| separated(text, ";").replace('.', ",").into());
}

#[test]
fn headers_in_capitals_and_under_titles() {
    let tables = [writers::tables()];
    assert_unchanged(&tables, |text| text.replacen("graph,", " Graph ID ,", 1).replace("source", "SOURCE").into());
    assert_unchanged(&tables, |text| format!("Export from the lab's graph\n\n# a, b, c\n{text}").into());
    assert_unchanged(&tables, |text| format!("sep=,\n{text}").into());
    assert_unchanged(&tables, |text| format!("# {text}").into());
    assert_unchanged(&tables, |text| {
        text.lines().flat_map(|line| (line.rsplit(',').collect::<Vec<_>>().join(",") + "\n").into_bytes()).collect()
    });
}

#[test]
fn archives_from_macos_and_gzipped_files() {
    for files in writers::text_formats().into_iter().chain([writers::npy()]) {
        let expected = Folder::of(&files).data().graphs;
        let twins = |(name, bytes): &(String, Vec<u8>)| {
            [(format!("my set/{name}"), bytes.clone()), (format!("__MACOSX/my set/{name}"), vec![0, 5, 22, 7])]
        };
        let folder = Folder::of(&vec![("SET.ZIP".into(), zipped(&files.iter().flat_map(twins).collect()))]);
        assert_eq!(read(folder.path("SET.ZIP")).graphs, expected);
        let packed = files.iter().map(|(name, bytes)| (format!("{name}.gz"), gzipped(bytes)));
        assert_eq!(Folder::of(&packed.collect()).data().graphs, expected);
    }
}

#[test]
fn lines_are_counted_across_blocks_whatever_their_ends() {
    for end in ["\n", "\r\n", "\r"] {
        let rows: String = (0..40_000).map(|row| format!("g,{row},x,1{end}")).collect();
        let folder = Folder::with(&[("e.csv", &format!("graph,source,target,weight{end}{rows}{end}g,1,2,heavy"))]);
        assert_eq!(folder.read("", &options(|_| {})).unwrap_err().line, Some(40_003));
    }
}

#[test]
fn an_unsorted_graph_indicator() {
    let data = Folder::with(&[
        ("x_A.txt", "4, 2\n1, 3\n5, 1\n"),
        ("x_graph_indicator.txt", "2\n1\n2\n1\n2\n"),
        ("x_node_labels.txt", "10\n20\n30\n40\n5.0e+01\n"),
    ])
    .data();
    assert_eq!((labels(&data.graphs[0]), edges(&data.graphs[0])), (vec![20, 40], vec![(0, 1, 1.0)]));
    assert_eq!((labels(&data.graphs[1]), edges(&data.graphs[1])), (vec![10, 30, 50], vec![(0, 1, 1.0), (0, 2, 1.0)]));
}

#[test]
fn tu_attributes_with_decimal_commas() {
    let with =
        |attributes| [("x_A.txt", "1;2\n"), ("x_graph_indicator.txt", "1\n1\n"), ("x_node_attributes.txt", attributes)];
    let data = Folder::with(&with("0,5;2\n-1,25;3,5\n")).data();
    assert_eq!(data.graphs[0].vertex_attributes().unwrap(), ndarray::array![[0.5, 2.0], [-1.25, 3.5]]);
    for ambiguous in ["0,5\n-1,25\n", "0,5\n2\n", "0,5;1.250\n1;2\n"] {
        assert_says(Folder::with(&with(ambiguous)).read("", &options(|_| {})).unwrap_err(), &["line", "decimal"]);
    }
}
