//! The standard streams, each behind a thread of its own.
//!
//! tokio's would do the blocking on the runtime's threads, and a runtime cannot end while one of them waits for a
//! client that neither writes nor reads.

use std::io::{self, Read, Write};
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};
use std::thread;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, DuplexStream, ReadBuf, duplex};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

const CHUNK_SIZE: usize = 64 << 10;

/// The stream, and what ends once its writer has closed it.
pub fn input() -> io::Result<(DuplexStream, impl Future<Output = ()>)> {
    let ended = CancellationToken::new();
    let closed = ended.clone();
    let ((ours, mut pipe), runtime) = (duplex(CHUNK_SIZE), Handle::current());
    thread::Builder::new().name("stdin".into()).spawn(move || {
        let (mut chunk, _reading) = (vec![0; CHUNK_SIZE], closed.clone().drop_guard());
        loop {
            match io::stdin().read(&mut chunk) {
                Ok(length @ 1..) if runtime.block_on(pass_on(&chunk[..length], &mut pipe, &closed)).is_ok() => {}
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                _ => break,
            }
        }
    })?;
    Ok((ours, ended.cancelled_owned()))
}

/// While the server takes no input, the end of it is not read, and has to be noticed otherwise.
async fn pass_on(chunk: &[u8], pipe: &mut DuplexStream, closed: &CancellationToken) -> io::Result<()> {
    let mut writing = pin!(pipe.write_all(chunk));
    tokio::select! {
        biased;
        written = &mut writing => return written,
        Ok(()) = hung_up() => closed.cancel(),
    }
    writing.await
}

#[cfg(unix)]
async fn hung_up() -> io::Result<()> {
    use std::os::fd::AsFd;

    // It is only watched and never read, so it may stay blocking, and may be a socket.
    let input = tokio::net::unix::pipe::Receiver::from_owned_fd_unchecked(io::stdin().as_fd().try_clone_to_owned()?)?;
    while !input.ready(tokio::io::Interest::READABLE).await?.is_read_closed() {
        // This clears the readiness.
        _ = input.try_io(|| Err::<(), _>(io::ErrorKind::WouldBlock.into()));
    }
    Ok(())
}

#[cfg(not(unix))]
async fn hung_up() -> io::Result<()> {
    std::future::pending().await
}

/// Shutting it down waits until standard output has taken everything.
pub struct Output(DuplexStream);

impl Output {
    pub fn new() -> io::Result<Self> {
        let ((ours, mut pipe), runtime) = (duplex(CHUNK_SIZE), Handle::current());
        thread::Builder::new().name("stdout".into()).spawn(move || {
            let mut chunk = vec![0; CHUNK_SIZE];
            while let Ok(length @ 1..) = runtime.block_on(pipe.read(&mut chunk))
                && io::stdout().write_all(&chunk[..length]).is_ok()
            {}
        })?;
        Ok(Self(ours))
    }
}

impl AsyncWrite for Output {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(Pin::new(&mut self.0).poll_shutdown(context))?;
        // The thread writes nothing back, so this read ends when the thread does.
        Pin::new(&mut self.0).poll_read(context, &mut ReadBuf::new(&mut [0]))
    }
}
