//! Environment variables, each of which may also be given as a file, and `${NAME}` in a text.

use std::path::PathBuf;

use super::file;

/// The variable `name`, or else the content of the file that `name_FILE` names.
pub fn variable(name: &str) -> Result<Option<String>, String> {
    if let Some(value) = std::env::var_os(name) {
        return value.into_string().map(Some).map_err(|_| format!("the variable {name} is not valid UTF-8"));
    }
    let Some(path) = file_of(name) else { return Ok(None) };
    let text = file::read_text(&path).map_err(|error| format!("{name}_FILE: {error}"))?;
    Ok(Some(text.trim().to_owned()))
}

pub fn file_of(variable: &str) -> Option<PathBuf> {
    std::env::var_os(format!("{variable}_FILE")).filter(|path| !path.is_empty()).map(PathBuf::from)
}

fn is_variable_name(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// The variables that `text` refers to.
pub fn names_in(text: &str) -> impl Iterator<Item = &str> {
    let names = text.split("${").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
    names.filter(|name| is_variable_name(name))
}

/// Fills in each `${NAME}`. `$${` stands for a literal `${`.
pub fn expand(text: &str) -> Result<String, String> {
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("${") {
        expanded.push_str(before);
        if before.ends_with('$') {
            expanded.push('{');
            rest = after;
            continue;
        }
        let (name, after) = after
            .split_once('}')
            .filter(|(name, _)| is_variable_name(name))
            .ok_or("`${` must be followed by a variable's name and `}`; write `$${` for the characters themselves")?;
        expanded += &variable(name)?.ok_or_else(|| format!("the variable {name} is not set (nor is {name}_FILE)"))?;
        rest = after;
    }
    Ok(expanded + rest)
}
