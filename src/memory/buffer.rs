//! Bytes that arrive in pieces, gathered under a reservation for all that will be made of them.

use bytes::Bytes;

use super::{OutOfMemory, Reservation, Share};

/// An announced length is believed once this much has arrived, so that a header alone reserves nothing.
const EARNEST: usize = 32 << 10;

pub struct Buffer {
    /// Most bodies come in one piece, which is not copied.
    first: Bytes,
    all: Vec<u8>,
    announced: usize,
    /// The memory that the work on so many bytes takes.
    cost: fn(usize) -> usize,
    memory: Reservation,
}

impl Buffer {
    pub fn new(share: &Share, announced: usize, cost: fn(usize) -> usize) -> Self {
        Self { first: Bytes::new(), all: Vec::new(), announced, cost, memory: share.empty() }
    }

    pub fn len(&self) -> usize {
        self.first.len() + self.all.len()
    }

    pub fn as_slice(&self) -> &[u8] {
        if self.all.is_empty() { &self.first } else { &self.all }
    }

    pub async fn push(&mut self, piece: Bytes) -> Result<(), OutOfMemory> {
        let length = self.len() + piece.len();
        if self.len() == 0 {
            self.memory.grow_to((self.cost)(length)).await?;
            self.first = piece;
            return Ok(());
        }
        if length > self.all.capacity() {
            // All at once where that is known: bodies that each hold a part would wait for one another.
            let is_announced = length <= self.announced && (length > EARNEST || self.announced <= EARNEST);
            let capacity = if is_announced { self.announced } else { length + length / 4 };
            self.memory.grow_to((self.cost)(capacity)).await?;
            self.all.reserve_exact(capacity - self.all.len());
        }
        self.all.extend_from_slice(&std::mem::take(&mut self.first));
        self.all.extend_from_slice(&piece);
        Ok(())
    }

    pub fn finish(self) -> (Bytes, Reservation) {
        (if self.all.is_empty() { self.first } else { self.all.into() }, self.memory)
    }
}
