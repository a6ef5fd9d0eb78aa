//! The `widetail` command: parse, run, print.

fn main() -> std::process::ExitCode {
    if cfg!(target_os = "linux") && std::env::var_os("XDG_RUNTIME_DIR").is_none() {
        // Mesa's device-ordering layer looks for a desktop, and prints errors on a server.
        // SAFETY: no other thread exists yet that could be reading the environment.
        unsafe { std::env::set_var("NODEVICE_SELECT", "1") };
    }
    widetail::cli::main(std::env::args_os()).into()
}
