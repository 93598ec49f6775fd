//! The `susan` command.

mod devices;
mod embed;
mod evaluate;
mod explain;
mod flags;
mod gram;
mod info;
mod input;
mod job;
mod kernel;
mod labelled;
mod plot;
mod predict;
mod spelling;
mod terminal;
mod train;
mod vertices;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

/// Anything that ends the command, as the user reads it.
type Failure = Box<dyn std::error::Error + Send + Sync>;

/// Random-walk graph kernels, fast and within a stated error.
#[derive(Parser)]
#[command(name = "susan", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Learn to predict a number or a class from molecules or other graphs
    Train(train::Arguments),
    /// Predict with a model that susan train wrote
    Predict(predict::Arguments),
    /// Compute the Gram matrix of a data set, or its cross matrix against another
    Gram(gram::Arguments),
    /// Compute features whose inner products are the kernel, within a certified error
    Embed(embed::Arguments),
    /// Find how well kernels predict the graphs' classes or numeric targets, and with which settings
    Evaluate(evaluate::Arguments),
    /// Show sizes, attribute ranges, band fill and the bound on λ
    Info(info::Arguments),
    /// Compute a kernel between the vertices of one graph
    Vertices(vertices::Arguments),
    /// List the GPU adapters, or check and time them
    Devices(devices::Arguments),
}

fn main() -> ExitCode {
    #[cfg(feature = "gpu")]
    if let Some((name, value)) = susan_kernel::Gpu::quieting_variable() {
        // SAFETY: no other thread has been started.
        unsafe { std::env::set_var(name, value) };
    }
    let matches = Arguments::command().get_matches();
    let own = matches.subcommand().map_or(&matches, |(_, own)| own);
    let outcome = match Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()).command {
        Command::Train(arguments) => train::run(&arguments, own),
        Command::Predict(arguments) => predict::run(&arguments),
        Command::Evaluate(arguments) => evaluate::run(arguments, own),
        Command::Gram(arguments) => gram::run(&arguments),
        Command::Embed(arguments) => embed::run(&arguments),
        Command::Info(arguments) => info::run(&arguments),
        Command::Vertices(arguments) => vertices::run(&arguments),
        Command::Devices(arguments) => devices::run(&arguments),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            terminal::say(format_args!("error: {}", flags::of_failure(&failure)));
            ExitCode::FAILURE
        }
    }
}
