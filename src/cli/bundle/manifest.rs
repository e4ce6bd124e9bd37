//! `manifest.json`, in version 0.3 of the MCP Bundle format.

use indexmap::IndexMap;
use serde::Serialize;

use super::contents::Binary;
use super::questions::{Field, Questions};
use crate::call::Generation;

/// The client fills in the folder that it unpacked the bundle into.
pub const ROOT: &str = "${__dirname}";

/// Written as Node.js names it.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Platform {
    Linux,
    Darwin,
    Win32,
}

impl Platform {
    /// By the first bytes of a program: ELF, Mach-O for one processor or for several, or PE.
    pub fn of(program: &[u8]) -> Option<Self> {
        match program {
            [0x7f, b'E', b'L', b'F', ..] => Some(Self::Linux),
            [0xcf, 0xfa, 0xed, 0xfe, ..] | [0xca, 0xfe, 0xba, 0xbe, ..] => Some(Self::Darwin),
            [b'M', b'Z', ..] => Some(Self::Win32),
            _ => None,
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Linux => "Linux",
            Self::Darwin => "macOS",
            Self::Win32 => "Windows",
        }
    }

    pub fn entry_point(self) -> &'static str {
        match self {
            Self::Linux => "server/linux/tollbridge",
            Self::Darwin => "server/darwin/tollbridge",
            Self::Win32 => "server/win32/tollbridge.exe",
        }
    }
}

#[derive(Serialize)]
pub struct Manifest<'a> {
    #[serde(rename = "manifest_version")]
    format: &'static str,
    name: &'a str,
    display_name: String,
    version: &'static str,
    description: String,
    author: Author,
    server: Server<'a>,
    tools_generated: bool,
    compatibility: Compatibility,
    user_config: &'a IndexMap<String, Field>,
}

#[derive(Serialize)]
struct Author {
    name: String,
}

#[derive(Serialize)]
struct Server<'a> {
    r#type: &'static str,
    entry_point: &'static str,
    mcp_config: Launch<'a>,
}

#[derive(Serialize)]
struct Launch<'a> {
    command: String,
    args: Vec<String>,
    env: &'a IndexMap<String, String>,
    platform_overrides: IndexMap<Platform, Override>,
}

#[derive(Serialize)]
struct Override {
    command: String,
}

#[derive(Serialize)]
struct Compatibility {
    platforms: Vec<Platform>,
}

impl<'a> Manifest<'a> {
    pub fn new(
        name: &'a str,
        author: Option<String>,
        generation: &Generation,
        binaries: &[Binary],
        args: Vec<String>,
        questions: &'a Questions,
    ) -> Self {
        let titles = generation.apis().iter().map(|api| api.description.title.trim()).filter(|title| !title.is_empty());
        let title = titles.map(str::to_owned).reduce(|all, next| format!("{all}, {next}"));
        let title = title.unwrap_or_else(|| name.to_owned());
        let platforms: Vec<_> = binaries.iter().map(|binary| binary.platform).collect();
        let entry_point = platforms.first().map(|platform| platform.entry_point()).unwrap_or_default();
        let command = |entry_point| format!("{ROOT}/{entry_point}");
        let overrides = platforms.iter().skip(1).map(|&it| (it, Override { command: command(it.entry_point()) }));
        let platform_overrides = overrides.collect();
        Self {
            format: "0.3",
            name,
            version: env!("CARGO_PKG_VERSION"),
            description: format!("Tools for {title}, served by tollbridge"),
            author: Author { name: author.unwrap_or_else(|| title.clone()) },
            display_name: title,
            server: Server {
                r#type: "binary",
                entry_point,
                mcp_config: Launch { command: command(entry_point), args, env: &questions.env, platform_overrides },
            },
            tools_generated: true,
            compatibility: Compatibility { platforms },
            user_config: &questions.fields,
        }
    }
}
