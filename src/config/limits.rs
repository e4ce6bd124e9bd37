//! Bounds on rates and on input.

use std::time::Duration;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};

use super::value::{self, Size};
use super::{Rate, Secret, Selector, Setting};

/// Bounds on rates and on input. Input past one gets a refusal that names it.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// A rate for each tool that a selector matches.
    #[serde(deserialize_with = "rates_by_selector")]
    #[schemars(with = "IndexMap<String, Rate>")]
    pub tools: Vec<(Selector, Rate)>,
    /// The URL of a Redis through which replicas share rate limits and spent approvals.
    pub redis: Option<Secret>,
    /// The most calls in flight at once.
    #[serde(deserialize_with = "value::one")]
    pub in_flight: usize,
    /// The most memory of the server and its scripts. The default is the container's limit, or else 2 GiB.
    #[serde(deserialize_with = "value::optional")]
    #[schemars(with = "Option<Size>")]
    pub memory: Option<usize>,
    /// The most requests that the steps of one call may make.
    #[serde(deserialize_with = "value::one")]
    pub steps: usize,
    /// The most bytes of a description, with the files that it refers to.
    #[serde(deserialize_with = "value::one")]
    #[schemars(with = "Size")]
    pub description_size: usize,
    /// The most bytes of a client's message.
    #[serde(deserialize_with = "value::one")]
    #[schemars(with = "Size")]
    pub message_size: usize,
    /// The most bytes of a service's reply, once decompressed.
    #[serde(deserialize_with = "value::one")]
    #[schemars(with = "Size")]
    pub reply_size: usize,
    /// The most bytes of a file that is uploaded from `files` or saved there.
    #[serde(deserialize_with = "value::one")]
    #[schemars(with = "Size")]
    pub file_size: usize,
    /// The deepest nesting of arrays and objects, up to 128.
    #[serde(deserialize_with = "value::one")]
    pub nesting: usize,
    /// The most bytes of all the results that are kept for `read_result`.
    #[serde(deserialize_with = "value::one")]
    #[schemars(with = "Size")]
    pub kept_size: usize,
    /// How long a result is kept for `read_result`.
    #[serde(deserialize_with = "value::one")]
    #[schemars(with = "String", extend("default" = "15m"))]
    pub kept_ttl: Duration,
    /// The most scripts at once, suspended ones included.
    #[serde(deserialize_with = "value::one")]
    pub scripts: usize,
    /// How long a script may compute.
    #[serde(deserialize_with = "value::one")]
    #[schemars(with = "String", extend("default" = "10s"))]
    pub script_cpu: Duration,
    /// How long a script may take, with all its waiting.
    #[serde(deserialize_with = "value::one")]
    #[schemars(with = "String", extend("default" = "5m"))]
    pub script_time: Duration,
    /// The most bytes of a script's heap.
    #[serde(deserialize_with = "value::one")]
    #[schemars(with = "Size")]
    pub script_memory: usize,
    /// The most calls that one script may make.
    #[serde(deserialize_with = "value::one")]
    pub script_calls: usize,
}

impl Limits {
    /// `serde_json` reads no deeper, and our own walks are sized for it.
    pub const MAX_NESTING: usize = crate::json::MAX_DEPTH;

    pub fn memory(&self) -> usize {
        self.memory.unwrap_or_else(crate::memory::default_limit)
    }

    /// `kept_size`, as far as it leaves memory for calls.
    pub fn kept_capacity(&self) -> usize {
        self.kept_size.min(self.memory() / 4)
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            tools: Vec::new(),
            redis: None,
            in_flight: 1024,
            memory: None,
            steps: 100,
            description_size: 256 << 20,
            message_size: 16 << 20,
            reply_size: 64 << 20,
            file_size: 2 << 30,
            nesting: Self::MAX_NESTING,
            kept_size: 64 << 20,
            kept_ttl: Duration::from_secs(900),
            scripts: 16,
            script_cpu: Duration::from_secs(10),
            script_time: Duration::from_secs(300),
            script_memory: 128 << 20,
            script_calls: 1000,
        }
    }
}

fn rates_by_selector<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<(Selector, Rate)>, D::Error> {
    IndexMap::<String, Rate>::deserialize(deserializer)?
        .into_iter()
        .map(|(selector, rate)| Ok((Selector::parse(&selector).map_err(de::Error::custom)?, rate)))
        .collect()
}
