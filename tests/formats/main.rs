//! Every input format, through the library and the command line.

#![cfg(feature = "cli")]

mod agreement;
mod as_tools_write;
mod bad_input;
mod fields;
mod fuzz;
mod manual;
mod matrices;
#[cfg(target_os = "linux")]
mod memory;
mod models;
mod molecules;
mod options;
mod real_data;
mod saved_by_people;
mod skipping;
mod smiles;
mod support;
mod tables;
mod writers;
