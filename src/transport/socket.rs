//! A client's connection, which counts against the limit for as long as it is open, upgraded or not.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::{Sleep, sleep};
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::intake::Intake;

/// Fails a write of which the client has taken nothing for too long.
pub struct Socket {
    stream: TcpStream,
    max_idle: Duration,
    stall: Option<Pin<Box<Sleep>>>,
    _counted: TaskTrackerToken,
    /// One that is only being told why it is refused has none.
    intake: Option<Intake>,
}

impl Socket {
    pub fn new(stream: TcpStream, max_idle: Duration, counted: TaskTrackerToken, intake: Option<Intake>) -> Self {
        Self { stream, max_idle, stall: None, _counted: counted, intake }
    }

    fn watched(&mut self, context: &mut Context<'_>, written: Poll<io::Result<usize>>) -> Poll<io::Result<usize>> {
        if written.is_ready() {
            self.stall = None;
            self.intake.iter().for_each(Intake::has_written);
            return written;
        }
        ready!(self.stall.get_or_insert_with(|| Box::pin(sleep(self.max_idle))).as_mut().poll(context));
        Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.stream).poll_read(context, buffer))?;
        let counted = self.intake.as_ref().map_or(Ok(()), |intake| intake.has_read(buffer.filled().len() - before));
        Poll::Ready(counted.map_err(|_| io::Error::other("no memory is free for this message (limits.memory)")))
    }
}

impl AsyncWrite for Socket {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write(context, bytes);
        self.watched(context, written)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write_vectored(context, slices);
        self.watched(context, written)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
