//! Threads for calls that are heavy from end to end, so that the serving threads stay free for the rest.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::LazyLock;

use tokio::runtime::{Builder, Handle, Runtime};
use tokio_util::task::AbortOnDropHandle;
use tracing::instrument::WithSubscriber;

/// As on a main thread, where calls run otherwise.
const STACK_SIZE: usize = 8 << 20;

/// They start at the first need. Their own drivers serve only what cancelled work leaves behind.
static WORKERS: LazyLock<Option<Runtime>> = LazyLock::new(|| {
    let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(2));
    Builder::new_multi_thread()
        .worker_threads(threads)
        .thread_name("worker")
        .thread_stack_size(STACK_SIZE)
        .enable_all()
        .build()
        .ok()
});

/// Runs `work` on a worker. Dropping the future cancels it.
pub async fn run<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> T {
    let Some(workers) = &*WORKERS else { return work.await };
    let (serving, work) = (Handle::current(), work.with_current_subscriber());
    let task = workers.spawn(async move {
        let mut work = pin!(work);
        // Its sockets, timers and tasks belong to the serving threads, since light calls reuse its connections.
        poll_fn(|context| {
            let _serving = serving.enter();
            work.as_mut().poll(context)
        })
        .await
    });
    match AbortOnDropHandle::new(task).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(outcome) => outcome,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // Only this future cancels the task.
        Err(Err(_)) => std::future::pending().await,
    }
}
