//! A process that ends with the test, and shows its log if that fails.

use std::{
    fs,
    path::PathBuf,
    process::{Child, Command, Stdio},
};

use super::{databases, eventually};

pub struct Program {
    command: Command,
    log: PathBuf,
    process: Option<Child>,
}

impl Program {
    pub fn new(mut command: Command, log: PathBuf) -> Self {
        let file = fs::File::options().create(true).append(true).open(&log).unwrap();
        command.stdin(Stdio::null()).stdout(file.try_clone().unwrap()).stderr(file);
        Self { command, log, process: None }
    }

    /// Starts it, or starts it again.
    pub fn spawn(&mut self) {
        self.kill();
        let name = self.command.get_program().to_owned();
        let missing = |cause| panic!("cannot run {}: {cause}", name.display());
        self.process = Some(self.command.spawn().unwrap_or_else(missing));
    }

    /// Waits for something that the program is to do, and fails if it ends first.
    pub async fn until(&mut self, what: &str, mut done: impl AsyncFnMut() -> bool) {
        eventually(what, async || {
            let status = self.process.as_mut().unwrap().try_wait().unwrap();
            assert_eq!(status, None, "{} ended before {what}", self.log.display());
            done().await.then_some(())
        })
        .await;
    }

    /// SIGKILL.
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().unwrap();
            process.wait().unwrap();
        }
    }

    /// Sends a signal, such as `STOP`.
    pub fn signal(&self, name: &str) {
        databases::signal(self.process.as_ref().unwrap().id(), name);
    }

    /// SIGTERM, and a check that it ends well.
    pub async fn stop(&mut self) {
        self.signal("TERM");
        self.ends_well().await;
    }

    pub async fn ends_well(&mut self) {
        let process = self.process.as_mut().unwrap();
        let status = eventually("the exit", async || process.try_wait().unwrap()).await;
        assert!(status.success(), "{}: {status}", self.log.display());
        self.process = None;
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap_or_default()
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            let end = lines[lines.len().saturating_sub(30)..].join("\n");
            eprintln!("The end of {}:\n{end}", self.log.display());
        }
    }
}
