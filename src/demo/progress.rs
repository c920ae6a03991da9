//! A bar while a stage runs on a terminal, and a line once it is over.

use std::time::Instant;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};

pub struct Progress {
    title: &'static str,
    total: usize,
    began: Instant,
    bar: ProgressBar,
}

impl Progress {
    pub fn start(title: &'static str, total: usize) -> Self {
        let style = ProgressStyle::with_template("  {msg:<16}{bar:30} {pos}/{len}");
        let bar = ProgressBar::new(total as u64).with_message(title);
        bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        bar.tick();
        Self { title, total, began: Instant::now(), bar }
    }

    /// Returns `done`.
    pub fn show(&self, done: usize) -> usize {
        self.bar.set_position(done as u64);
        done
    }

    pub fn finish(self) -> Result<()> {
        self.bar.finish_and_clear();
        crate::say(&format!(
            "  {:<16}{} done in {:.1} s",
            self.title,
            self.total,
            self.began.elapsed().as_secs_f64()
        ))
    }
}
