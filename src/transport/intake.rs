//! The memory that a connection's buffers take. The libraries keep a buffer at the largest size that it has had.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::memory::{OutOfMemory, Reservation, Share};

/// A connection's state, and its buffers as they start out.
const CONNECTION_SIZE: usize = 24 << 10;
/// What hyper may buffer: a request's head, and a little more.
pub const MAX_HTTP_BUFFER: usize = 72 << 10;

/// Clones count for the same connection.
#[derive(Clone)]
pub struct Intake(Arc<Mutex<State>>);

struct State {
    memory: Reservation,
    /// The bytes that have been read of the present request or message.
    pending: usize,
    /// A WebSocket buffers each message whole.
    is_websocket: bool,
}

impl Intake {
    pub fn new(share: &Share) -> Result<Self, OutOfMemory> {
        let mut memory = share.empty();
        memory.try_grow_to(CONNECTION_SIZE)?;
        Ok(Self(Arc::new(Mutex::new(State { memory, pending: 0, is_websocket: false }))))
    }

    /// From now on the connection is a caller's.
    pub fn upgrade(&self, share: &Share) {
        let mut state = self.state();
        *state = State { memory: share.charge(state.memory.size()), pending: 0, is_websocket: true };
    }

    pub fn has_read(&self, bytes: usize) -> Result<(), OutOfMemory> {
        let mut state = self.state();
        state.pending = state.pending.saturating_add(bytes);
        let buffered = if state.is_websocket { state.pending } else { state.pending.min(MAX_HTTP_BUFFER) };
        state.memory.try_grow_to(CONNECTION_SIZE + buffered)
    }

    /// A reply ends a request of HTTP.
    pub fn has_written(&self) {
        let mut state = self.state();
        if !state.is_websocket {
            state.pending = 0;
        }
    }

    pub fn has_taken_message(&self) {
        self.state().pending = 0;
    }

    /// A WebSocket copies each message into its buffer for writing.
    pub fn will_send(&self, bytes: usize) {
        let memory = &mut self.state().memory;
        if CONNECTION_SIZE + bytes > memory.size() {
            memory.set(CONNECTION_SIZE + bytes);
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
