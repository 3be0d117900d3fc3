//! The `rcmdp` command.

// With that feature, the library has set it already.
#[cfg(not(feature = "python"))]
#[global_allocator]
static ALLOCATOR: rcmdp::cli::Allocator = rcmdp::cli::Allocator;

fn main() -> std::process::ExitCode {
    // Mesa's layer that orders GPUs for a display prints an error where there is no desktop session.
    if std::env::var_os("XDG_RUNTIME_DIR").is_none() {
        // SAFETY: no other thread has started, so none can be reading the environment.
        unsafe { std::env::set_var("NODEVICE_SELECT", "1") };
    }
    rcmdp::cli::run(std::env::args_os()).into()
}
