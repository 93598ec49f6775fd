//! The examples of docs/formats.md run as they stand.

use crate::support::Folder;

const PAGE: &str = include_str!("../../docs/formats.md");

#[test]
fn every_command_runs_on_the_files_shown() {
    let (folder, page) = (Folder::with(&[]), PAGE.replace('\r', ""));
    let parts: Vec<&str> = page.split("```").collect();
    for [before, block] in parts.as_chunks().0 {
        folder.write(before.lines().last().unwrap().trim_matches('`'), block.split_once('\n').unwrap().1);
    }
    let commands: Vec<&str> = page.lines().filter_map(|line| line.strip_prefix("    susan ")).collect();
    assert!(commands.len() >= 8);
    for command in commands {
        assert!(folder.susan(&command.replace('\'', "")).unwrap().contains("wrote "), "{command}");
    }
}
