//! The revisions of MCP, and what each one has.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// Ordered by date.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Revision {
    November2024,
    March2025,
    June2025,
    November2025,
    July2026,
}

impl Revision {
    /// Newest first, as clients are offered them.
    pub const ALL: [Self; 5] =
        [Self::July2026, Self::November2025, Self::June2025, Self::March2025, Self::November2024];
    /// The last one that opens with `initialize`, and so the answer to a client that asks for none we know.
    pub const LAST_WITH_HANDSHAKE: Self = Self::November2025;
    /// The last one whose HTTP requests do not name it.
    pub const WITHOUT_HEADER: Self = Self::March2025;

    pub fn parse(name: &[u8]) -> Option<Self> {
        Self::ALL.into_iter().find(|revision| revision.name().as_bytes() == name)
    }

    pub const fn name(self) -> &'static str {
        match self {
            Self::November2024 => "2024-11-05",
            Self::March2025 => "2025-03-26",
            Self::June2025 => "2025-06-18",
            Self::November2025 => "2025-11-25",
            Self::July2026 => "2026-07-28",
        }
    }

    /// Each request carries its own negotiated, and the server sends no requests.
    pub fn is_stateless(self) -> bool {
        self >= Self::July2026
    }

    pub fn has_batches(self) -> bool {
        self == Self::March2025
    }

    pub fn has_annotations(self) -> bool {
        self >= Self::March2025
    }

    pub fn has_audio(self) -> bool {
        self >= Self::March2025
    }

    pub fn has_progress_messages(self) -> bool {
        self >= Self::March2025
    }

    pub fn has_titles(self) -> bool {
        self >= Self::June2025
    }

    pub fn has_structured_content(self) -> bool {
        self >= Self::June2025
    }

    pub fn has_elicitation(self) -> bool {
        self >= Self::June2025
    }

    /// Earlier ones follow JSON-RPC, where an error that answers no known request has the id `null`.
    pub fn omits_unknown_ids(self) -> bool {
        self >= Self::November2025
    }
}

impl Serialize for Revision {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for Revision {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(String::deserialize(deserializer)?.as_bytes()).ok_or_else(|| de::Error::custom("unknown revision"))
    }
}
