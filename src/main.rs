//! The `widetail` command: parse, run, print.

mod cli;

fn main() -> std::process::ExitCode {
    cli::main()
}
