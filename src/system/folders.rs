//! Where a user's files belong on each system.

use std::env;
use std::path::PathBuf;

pub fn home() -> Option<PathBuf> {
    env::home_dir().filter(|home| home.is_absolute())
}

/// Where applications keep their settings.
pub fn settings() -> Option<PathBuf> {
    if cfg!(windows) {
        named("APPDATA")
    } else if cfg!(target_os = "macos") {
        Some(home()?.join("Library/Application Support"))
    } else {
        named("XDG_CONFIG_HOME").or_else(|| Some(home()?.join(".config")))
    }
}

/// Our folder for what must last.
pub fn state() -> Option<PathBuf> {
    ours("XDG_STATE_HOME", ".local/state", "Library/Application Support")
}

/// Our folder for what can be fetched again.
pub fn cache() -> Option<PathBuf> {
    ours("XDG_CACHE_HOME", ".cache", "Library/Caches")
}

fn ours(variable: &str, on_linux: &str, on_macos: &str) -> Option<PathBuf> {
    let usual = || {
        if cfg!(windows) {
            named("LOCALAPPDATA")
        } else {
            Some(home()?.join(if cfg!(target_os = "macos") { on_macos } else { on_linux }))
        }
    };
    Some(named(variable).or_else(usual)?.join("tollbridge"))
}

/// The folder that a variable names. A relative one is ignored, as the XDG specification asks.
pub fn named(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute())
}
