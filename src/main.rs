//! The `ferric` command.

mod account;
mod demo;
mod settings;
mod simulate;
mod standalone;

use std::{io::Write, process::ExitCode};

use anyhow::Result;
use clap::{Parser, Subcommand};
use ferric_mesh::{config, shutdown};
use ferric_store::Store;
use settings::Files;

#[derive(Parser)]
#[command(version, about)]
struct Arguments {
    #[command(flatten)]
    files: Files,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run every service in one process
    Standalone,
    /// Take a rack of simulated servers to "active", with throw-away data and no configuration
    Demo(demo::Options),
    /// Run only simulated servers, and print them as a file for `baremetal create`
    Simulate(simulate::Options),
    /// Work with the configuration
    #[command(subcommand)]
    Config(ConfigCommand),
    /// Work with the database
    #[command(subcommand)]
    Db(DbCommand),
}

#[derive(Subcommand)]
enum ConfigCommand {
    /// Report every mistake, and the options that have no effect
    Check,
    /// Print every option with its default
    Sample,
}

#[derive(Subcommand)]
enum DbCommand {
    /// Create the schema, or bring it up to date
    Upgrade,
}

#[tokio::main]
async fn main() -> ExitCode {
    let arguments = Arguments::parse();
    // Each BMC, agent and client holds a socket. If this fails, the inherited limit stands.
    rlimit::increase_nofile_limit(u64::MAX).ok();
    match run(arguments).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error:#}");
            ExitCode::FAILURE
        }
    }
}

async fn run(Arguments { files, command }: Arguments) -> Result<()> {
    match command {
        Command::Standalone => {
            let stop = shutdown::on_signal();
            let loaded = files.load()?;
            ferric_mesh::logging::init(&loaded.config)?;
            loaded.unused.iter().for_each(|unused| tracing::warn!("{unused}"));
            standalone::start(loaded.config).await?.run_until(stop.cancelled()).await
        }
        Command::Demo(options) => demo::run(options).await,
        Command::Simulate(options) => simulate::run(options).await,
        Command::Config(ConfigCommand::Check) => {
            let unused = files.load()?.unused;
            let notes: String = unused.iter().map(|unused| format!("{unused}\n")).collect();
            say(&format!("{notes}The configuration is valid."))
        }
        Command::Config(ConfigCommand::Sample) => say(config::sample().trim_end()),
        Command::Db(DbCommand::Upgrade) => {
            Store::open(&files.load()?.config.database.connection, 1).await?;
            say("The schema is up to date.")
        }
    }
}

/// Prints a line. A reader that has had enough, such as `head`, is no error.
fn say(text: &str) -> Result<()> {
    match writeln!(std::io::stdout(), "{text}") {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
