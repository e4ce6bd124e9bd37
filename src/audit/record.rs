//! What a record says.

use std::borrow::Cow;
use std::fmt::Write;
use std::net::IpAddr;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::text::escape::misleads;

/// docs/audit.md and `audit show --help` say what each means.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Started,
    Ok,
    Failed,
    Invalid,
    Denied,
    Limited,
    Declined,
    #[default]
    Cancelled,
}

impl Outcome {
    pub fn is_refusal(self) -> bool {
        matches!(self, Self::Invalid | Self::Denied | Self::Limited | Self::Declined)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Started => "started",
            Self::Ok => "ok",
            Self::Failed => "failed",
            Self::Invalid => "invalid",
            Self::Denied => "denied",
            Self::Limited => "limited",
            Self::Declined => "declined",
            Self::Cancelled => "cancelled",
        }
    }
}

/// One record, without the fields that chain it. docs/audit.md describes each field.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Record<'a> {
    pub v: u32,
    pub time: &'a str,
    pub caller: Cow<'a, str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub via: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<IpAddr>,
    pub tool: Cow<'a, str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<Cow<'a, str>>,
    pub outcome: Outcome,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub approved: bool,
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    pub failed_rules: Cow<'a, [String]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arguments: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub method: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Cow<'a, str>>,
    pub duration_ms: u64,
    pub trace_id: &'a str,
    pub id: u64,
    /// How many refused calls it stands for, where it is not the record of one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<u64>,
}

impl Record<'_> {
    /// One line of JSON that is safe to show on a terminal.
    pub fn line(&self) -> String {
        let mut line = Vec::with_capacity(384 + self.arguments.map_or(0, |arguments| arguments.get().len()));
        // Nothing in a record can fail to serialise.
        _ = serde_json::to_writer(&mut line, self);
        let line = String::from_utf8(line).unwrap_or_default();
        if line.is_ascii() || !line.contains(misleads) {
            return line;
        }
        line.chars().fold(String::new(), |mut safe, character| {
            if misleads(character) {
                _ = write!(safe, "\\u{:04x}", u32::from(character));
            } else {
                safe.push(character);
            }
            safe
        })
    }
}
