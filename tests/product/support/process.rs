//! A running binary, and what it has logged so far.

use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, ChildStderr};
use tokio::sync::watch;

use super::Scratch;
use super::wait::patiently;

/// Killed when dropped.
pub struct Process {
    pub child: Child,
    log: watch::Receiver<String>,
    _scratch: Scratch,
}

impl Process {
    pub fn new(mut child: Child, scratch: Scratch) -> Self {
        let (lines, log) = watch::channel(String::new());
        tokio::spawn(collect(child.stderr.take().unwrap(), lines));
        Self { child, log, _scratch: scratch }
    }

    /// Standard error as far as it has been read. After [`Self::exited`] or [`Self::kill`] that is all of it.
    pub fn stderr(&self) -> String {
        self.log.borrow().clone()
    }

    /// Waits for a line on standard error that holds `part`, and returns the first.
    pub async fn logged(&self, part: &str) -> String {
        self.logged_times(part, 1).await
    }

    /// Waits until `count` lines hold `part`, and returns the last of those.
    pub async fn logged_times(&self, part: &str, count: usize) -> String {
        let find = |log: &str| log.lines().filter(|line| line.contains(part)).nth(count - 1).map(str::to_owned);
        patiently(self.log.clone().wait_for(|log| find(log).is_some())).await;
        let log = self.stderr();
        find(&log).unwrap_or_else(|| panic!("{part:?} was not logged {count} time(s):\n{log}"))
    }

    /// Waits for the end, and returns the exit code. A signal leaves none.
    pub async fn exited(&mut self) -> Option<i32> {
        let status = patiently(self.child.wait()).await;
        let status = status.unwrap_or_else(|| panic!("the process goes on:\n{}", self.stderr())).unwrap();
        self.log_closed().await;
        status.code()
    }

    /// Ends the process as `kill -9` does, and returns all that it logged.
    pub async fn kill(&mut self) -> String {
        self.child.kill().await.unwrap();
        self.log_closed().await;
        self.stderr()
    }

    /// Sends a signal, such as `TERM`.
    #[cfg(unix)]
    pub fn signal(&self, name: &str) {
        let line = format!("kill -s {name} {}", self.child.id().expect("the process has ended"));
        assert!(std::process::Command::new("/bin/sh").args(["-c", &line]).status().unwrap().success());
    }

    pub(super) async fn log_closed(&self) {
        patiently(self.log.clone().wait_for(|_| false)).await;
    }
}

async fn collect(stderr: ChildStderr, log: watch::Sender<String>) {
    let mut lines = BufReader::new(stderr).split(b'\n');
    while let Ok(Some(line)) = lines.next_segment().await {
        log.send_modify(|log| log.extend([&String::from_utf8_lossy(&line), "\n"]));
    }
}
