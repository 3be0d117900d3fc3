//! The progress bar, and Ctrl-C.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::output;
use crate::Progress;

/// A run shorter than this shows no bar.
const QUIET_START: Duration = Duration::from_millis(700);
/// If the program is still busy this long after Ctrl-C, it says so.
const SLOW_STOP: Duration = Duration::from_secs(1);

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

pub(super) struct Bar {
    bar: ProgressBar,
    started: Instant,
    shown: AtomicBool,
}

impl Bar {
    /// From now on, the first Ctrl-C asks for the best answer so far, and the second ends the program.
    pub fn start() -> Arc<Self> {
        // If a handler is there already, Ctrl-C keeps doing what that one does.
        _ = ctrlc::try_set_handler(|| {
            if INTERRUPTED.swap(true, Ordering::Relaxed) {
                std::process::exit(130);
            }
            // On a thread of its own, so that this one hears the second Ctrl-C.
            _ = std::thread::Builder::new().spawn(|| {
                std::thread::sleep(SLOW_STOP);
                output::note("stopping once the work so far is checked and saved; Ctrl-C again quits at once, without it");
            });
        });
        let style = ProgressStyle::with_template("{prefix} [{bar:30}] {percent}% {elapsed} {msg}");
        let style = style.unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("=> ");
        Arc::new(Self {
            bar: ProgressBar::hidden().with_style(style),
            started: Instant::now(),
            shown: false.into(),
        })
    }

    pub fn clear(&self) {
        self.bar.finish_and_clear();
    }
}

impl Progress for Bar {
    fn begin(&self, stage: &str, total: u64) {
        self.bar.set_position(0);
        self.bar.set_length(total);
        self.bar.set_prefix(stage.to_owned());
    }

    fn advance(&self, units: u64) {
        if !self.shown.load(Ordering::Relaxed) && self.started.elapsed() > QUIET_START {
            self.shown.store(true, Ordering::Relaxed);
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        self.bar.inc(units);
    }

    fn remark(&self, text: &str) {
        self.bar.set_message(text.to_owned());
    }

    fn should_stop(&self) -> bool {
        INTERRUPTED.load(Ordering::Relaxed)
    }
}
