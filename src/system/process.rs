//! The limits that a process inherits, where their defaults would end a server.

/// Raises the soft limit on open files, which is often 1,024 while a call takes two. Also catches `SIGXFSZ`, so that a
/// file at its size limit fails a write, as a full disk does. It needs a runtime.
#[cfg(unix)]
pub fn prepare() {
    use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
    use tokio::signal::unix::{SignalKind, signal};

    /// macOS refuses more than its `OPEN_MAX`, though it reports no hard limit.
    const MOST: u64 = if cfg!(target_os = "macos") { 10_240 } else { 1 << 20 };
    let limit = getrlimit(Resource::Nofile);
    let raised = limit.maximum.map_or(MOST, |maximum| maximum.min(MOST));
    if limit.current.is_some_and(|current| current < raised)
        && let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: Some(raised), ..limit })
    {
        tracing::warn!("cannot raise the limit on open files: {error}");
    }
    // The handler stays when the stream is dropped.
    _ = signal(SignalKind::from_raw(Signal::XFSZ.as_raw()));
}

#[cfg(not(unix))]
pub fn prepare() {}
