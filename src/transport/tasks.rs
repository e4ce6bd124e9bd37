//! The tasks of a server, how they end together, and the signal that asks for that.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// Clones share their tasks.
#[derive(Clone, Default)]
pub struct Tasks(Arc<Shared>);

#[derive(Default)]
struct Shared {
    running: TaskTracker,
    is_draining: AtomicBool,
    stopping: CancellationToken,
    overdue: CancellationToken,
}

impl Tasks {
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        // A runtime that is going down drops its tasks, and some of them hand work on when they are dropped.
        let Ok(runtime) = Handle::try_current() else { return };
        // A token of its own, so that busy tasks share no lock.
        self.0.running.spawn_on(self.0.overdue.child_token().run_until_cancelled_owned(task), &runtime);
    }

    /// Ends once the tasks have been asked to finish.
    pub fn stopping(&self) -> impl Future<Output = ()> + Send + use<> {
        self.0.stopping.child_token().cancelled_owned()
    }

    pub fn is_stopping(&self) -> bool {
        self.0.stopping.is_cancelled()
    }

    /// Notes that the end is near. All is still served.
    pub fn drain(&self) {
        self.0.is_draining.store(true, Ordering::Relaxed);
    }

    pub fn is_draining(&self) -> bool {
        self.0.is_draining.load(Ordering::Relaxed)
    }

    /// Asks the tasks to finish, and drops those that take longer than `grace`.
    pub async fn close(&self, grace: Duration) {
        self.0.stopping.cancel();
        self.0.running.close();
        if tokio::time::timeout(grace, self.0.running.wait()).await.is_err() {
            tracing::warn!(
                "giving up what is still in flight after {} (shutdown_grace)",
                humantime::format_duration(grace)
            );
            self.0.overdue.cancel();
            self.0.running.wait().await;
        }
    }
}

/// Ends at SIGTERM or Ctrl-C, which are caught from this call on. A second one ends the process at once.
pub fn signalled() -> impl Future<Output = ()> + Send {
    let signals = Signals::catch();
    async {
        // They then keep their usual effect.
        let Ok(mut signals) = signals else { return std::future::pending().await };
        signals.next().await;
        tracing::info!("stopping");
        tokio::spawn(async move {
            signals.next().await;
            std::process::exit(1)
        });
    }
}

#[cfg(unix)]
struct Signals(tokio::signal::unix::Signal, tokio::signal::unix::Signal);

#[cfg(windows)]
struct Signals(tokio::signal::windows::CtrlC, tokio::signal::windows::CtrlClose);

impl Signals {
    #[cfg(unix)]
    fn catch() -> std::io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self(signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?))
    }

    #[cfg(windows)]
    fn catch() -> std::io::Result<Self> {
        Ok(Self(tokio::signal::windows::ctrl_c()?, tokio::signal::windows::ctrl_close()?))
    }

    async fn next(&mut self) {
        tokio::select! {
            _ = self.0.recv() => {}
            _ = self.1.recv() => {}
        }
    }
}
