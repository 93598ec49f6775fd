//! No file of the engine imports itself by way of others, so each can be read after those that it uses.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// These lie beside the engine or on top of it.
const OUTSIDE: [&str; 4] = ["bin", "evaluate", "formats", "graph"];

/// A path of modules and items, from the crate's root.
type Name = Vec<String>;

#[derive(Default)]
struct File {
    /// Whether it is a `mod.rs` or the root, whose imports others may go through.
    is_folder: bool,
    /// The paths of its `use` items, as written, by the name that each binds.
    imports: BTreeMap<String, Name>,
    /// Every path in it that has several parts, as written, but for re-exports.
    paths: Vec<Name>,
}

impl File {
    fn parse(text: &str, is_folder: bool) -> Self {
        let code: Vec<&str> = text.lines().filter_map(|line| line.split("//").next()).collect();
        let spaced = ["::", "{", "}", ",", ";"]
            .into_iter()
            .fold(code.join(" "), |code, mark| code.replace(mark, &format!(" {mark} ")));
        let is_part = |c: char| c.is_alphanumeric() || "_:{},;".contains(c);
        let tokens: Vec<&str> = spaced.split(|c| !is_part(c)).filter(|token| !token.is_empty()).collect();
        let (mut file, mut at) = (Self { is_folder, ..Self::default() }, 0);
        while at < tokens.len() {
            let (before, mut found) = (&tokens[..at], Vec::new());
            if tokens.get(at + 1) != Some(&"::") {
                at += 1;
                continue;
            }
            read_tree(&tokens, &mut at, Vec::new(), &mut found);
            if let [.., "use"] = before {
                file.imports.extend(found.iter().map(|path| (path[path.len() - 1].clone(), path.clone())));
            }
            if !matches!(before, [.., "pub", "use"] | [.., "pub", "crate" | "super", "use"]) {
                file.paths.extend(found);
            }
        }
        file
    }
}

/// Reads `a::b` or `a::{b, c::d}` from `at` on.
fn read_tree(tokens: &[&str], at: &mut usize, mut path: Name, found: &mut Vec<Name>) {
    let token = tokens[*at];
    *at += 1;
    if token == "{" {
        while tokens[*at] != "}" {
            if tokens[*at] == "," { *at += 1 } else { read_tree(tokens, at, path.clone(), found) }
        }
        *at += 1;
        return;
    }
    path.extend((token != "self" || path.is_empty()).then(|| token.to_owned()));
    if tokens.get(*at) == Some(&"::") {
        *at += 1;
        return read_tree(tokens, at, path, found);
    }
    found.push(path);
}

struct Crate(BTreeMap<Name, File>);

impl Crate {
    fn read(&mut self, folder: &Path, module: &[String]) {
        for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            let stem = path.file_stem().unwrap().to_str().unwrap().to_owned();
            let is_folder = stem == "mod" || stem == "lib";
            let name = [module, &Vec::from_iter((!is_folder).then_some(stem))].concat();
            if path.is_dir() {
                self.read(&path, &name);
            } else if path.extension().is_some_and(|extension| extension == "rs") {
                self.0.insert(name, File::parse(&std::fs::read_to_string(&path).unwrap(), is_folder));
            }
        }
    }

    /// The file that defines what `path` means in `module`, or `module` itself if the name is local or foreign.
    fn resolve(&self, module: &[String], path: &[String], is_inside: bool) -> Name {
        let ([first, rest @ ..], file) = (path, &self.0[module]) else { return module.to_vec() };
        let child = [module, std::slice::from_ref(first)].concat();
        match first.as_str() {
            "crate" => self.resolve(&[], rest, false),
            "super" => self.resolve(&module[..module.len() - 1], rest, false),
            "self" => self.resolve(module, rest, is_inside),
            _ if self.0.contains_key(&child) => self.resolve(&child, rest, false),
            _ => match file.imports.get(first).filter(|import| (is_inside || file.is_folder) && import[0] != *first) {
                Some(import) => self.resolve(module, &[import, rest].concat(), true),
                None => module.to_vec(),
            },
        }
    }

    /// The other files of the engine that a file uses. Naming a folder alone uses nothing.
    fn used_by(&self, module: &Name) -> BTreeSet<Name> {
        let target = |path: &Name| {
            let found = self.resolve(module, path, true);
            let only_names_it = self.0[&found].is_folder && found.last() == path.last();
            (!only_names_it && found != *module && found.first().is_some_and(|top| !OUTSIDE.contains(&&**top)))
                .then_some(found)
        };
        self.0[module].paths.iter().filter_map(target).collect()
    }

    fn find_cycle(&self) -> Option<String> {
        let mut left: BTreeMap<&Name, _> = self.0.keys().map(|module| (module, self.used_by(module))).collect();
        while let Some(&done) = left.keys().find(|module| left[*module].iter().all(|used| !left.contains_key(used))) {
            left.remove(done);
        }
        // Every file that is left uses another such, so any walk among them comes back to itself.
        let mut walk = vec![*left.keys().next()?];
        loop {
            let next = left[walk[walk.len() - 1]].iter().find(|used| left.contains_key(used))?;
            if let Some(start) = walk.iter().position(|module| *module == next) {
                return Some(walk[start..].iter().map(|module| module.join("::")).collect::<Vec<_>>().join(" → "));
            }
            walk.push(next);
        }
    }
}

fn name(path: &str) -> Name {
    path.split_terminator("::").map(str::to_owned).collect()
}

#[test]
fn the_engine_has_no_import_cycle() {
    let mut source = Crate(BTreeMap::new());
    source.read(Path::new("src"), &[]);
    assert!(source.used_by(&name("plan::method")).contains(&name("routes::packed::cost")));
    assert_eq!(source.find_cycle(), None);
}

#[test]
fn a_cycle_through_a_re_export_is_found() {
    let with = |last: &str| {
        let files = [
            ("", "pub use a::A;"),
            ("a", "use crate::b::{self, Other}; fn f() { b::g() }"),
            ("b", "mod c; pub(crate) use c::g;"),
            ("b::c", last),
        ];
        Crate(files.map(|(module, text)| (name(module), File::parse(text, module.len() < 2 && module != "a"))).into())
    };
    assert_eq!(with("fn g(_: crate::A) {}").find_cycle().as_deref(), Some("a → b::c"));
    assert_eq!(with("// crate::A\nuse std::fmt;").find_cycle(), None);
}
