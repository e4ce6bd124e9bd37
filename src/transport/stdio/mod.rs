//! One message a line, on the process's standard streams or on any pair like them.

mod lines;
mod process;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, BufWriter};

use self::lines::Lines;
use super::channel::Channel;
use super::tasks::Tasks;
use crate::call::Context;
use crate::mcp::{Dispatcher, Outbox};

const MIN_TIME_TO_READ: Duration = Duration::from_secs(1);

/// Serves the client that started this process. See [`serve`].
pub async fn serve_process(dispatcher: Dispatcher, stop: impl Future<Output = ()>) -> io::Result<()> {
    let (input, ended) = process::input()?;
    let current = dispatcher.current().clone();
    // A client that reads no replies is not read from either, so the end of its input may never be reached.
    let abandoned = async {
        ended.await;
        tokio::time::sleep(current.get().config().shutdown_grace.max(MIN_TIME_TO_READ)).await;
    };
    let stop = async {
        tokio::select! {
            () = stop => {}
            () = abandoned => {}
        }
    };
    serve(dispatcher, input, process::Output::new()?, stop).await
}

/// Serves until the input ends or `stop` does. Calls in flight then get `shutdown_grace` to finish.
pub async fn serve(
    dispatcher: Dispatcher,
    reader: impl AsyncRead + Unpin,
    writer: impl AsyncWrite + Unpin + Send + 'static,
    stop: impl Future<Output = ()>,
) -> io::Result<()> {
    let tasks = Tasks::default();
    let channel = Arc::new(Channel::new(&dispatcher, &tasks, &dispatcher.current().get()));
    tasks.spawn(channel.announce(Context::local(dispatcher.current().get())));
    let writing = channel.clone();
    tasks.spawn(async move {
        if write(writer, &writing.outbox).await.is_err() {
            writing.abandon();
        }
    });

    let outcome = tokio::select! {
        outcome = read(reader, &channel, &dispatcher) => outcome,
        () = channel.outbox.closed() => Ok(()),
        () = stop => Ok(()),
    };
    tasks.spawn(async move { channel.finish().await });
    tasks.close(dispatcher.current().get().config().shutdown_grace).await;
    outcome
}

async fn read(reader: impl AsyncRead + Unpin, channel: &Channel, dispatcher: &Dispatcher) -> io::Result<()> {
    let mut lines = Lines::new(reader);
    loop {
        // A message somewhat over the limit is read to its end, where some clients put the id to refuse it by.
        let max_length = dispatcher.current().get().config().limits.message_size.saturating_mul(2);
        match lines.next(max_length).await? {
            // A line that was cut may have gone on with a message.
            Some(line) if line.len() < max_length && line.trim_ascii().is_empty() => {}
            Some(line) => channel.take(line.into(), Context::local(dispatcher.current().get())).await,
            None => return Ok(()),
        }
    }
}

async fn write(writer: impl AsyncWrite + Unpin, outbox: &Outbox) -> io::Result<()> {
    let mut writer = BufWriter::new(writer);
    while let Some(frame) = outbox.next().await {
        for piece in frame.into_pieces() {
            writer.write_all(&piece).await?;
        }
        writer.write_all(b"\n").await?;
        if outbox.pending() == 0 {
            writer.flush().await?;
        }
    }
    writer.shutdown().await
}
