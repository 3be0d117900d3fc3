//! The `rcmdp` command.

fn main() -> std::process::ExitCode {
    rcmdp::cli::run(std::env::args_os()).into()
}
