//! The words after `call`: descriptions, a tool, and its arguments.

use std::io;
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use crate::catalog::Tool;
use crate::config::{Setting, SettingError, Source, file};

/// What fits in a client's message by default, once it is base64.
const MAX_FILE_SIZE: u64 = 12 << 20;

#[derive(Debug, thiserror::Error)]
pub enum WordError {
    #[error("name the tool to call, before its arguments")]
    NoTool,
    #[error("`{0}` is not written name=value")]
    NoValue(String),
    #[error("{0}: write name=TEXT, name:=JSON or name@=FILE")]
    Operator(String),
    #[error("{0}: what follows := is not JSON: {1}")]
    Json(String, serde_json::Error),
    #[error("{name}: cannot read {path}: {error}")]
    Unreadable { name: String, path: String, error: io::Error },
    #[error("{name}: {path} is over the limit of {} MiB; a larger file goes by --files DIR and {name}:='{{\"path\": …}}'", MAX_FILE_SIZE >> 20)]
    TooLarge { name: String, path: String },
    #[error(transparent)]
    Spec(#[from] SettingError),
}

#[derive(Debug)]
pub struct Words {
    pub specs: Vec<Source>,
    pub tool: String,
    pub arguments: Map<String, Value>,
}

impl Words {
    pub fn read(words: &[String]) -> Result<Self, WordError> {
        let (leading, given) = words.split_at(words.iter().take_while(|word| split(word).is_none()).count());
        let (tool, specs) = leading.split_last().ok_or(WordError::NoTool)?;
        let mut values = IndexMap::<_, Vec<_>>::new();
        for word in given {
            let (name, sign, text) = split(word).ok_or_else(|| WordError::NoValue(word.clone()))?;
            values.entry(name).or_default().push(value(name, sign, text)?);
        }
        let one_or_list = |values| <[Value; 1]>::try_from(values).map_or_else(Value::Array, |[only]| only);
        Ok(Self {
            specs: specs.iter().map(|spec| Source::parse(spec)).collect::<Result<_, _>>()?,
            tool: tool.clone(),
            arguments: values.into_iter().map(|(name, values)| (name.to_owned(), one_or_list(values))).collect(),
        })
    }
}

/// A list of one file cannot be written by repeating its name, so the tool's schema says where one is meant.
pub fn listed(mut arguments: Map<String, Value>, tool: Option<&Tool>) -> Map<String, Value> {
    let schema = tool.map(|tool| tool.definition.input()).unwrap_or_default();
    for (name, value) in &mut arguments {
        if value.get("base64").is_some() && schema["properties"][name]["type"] == "array" {
            *value = vec![value.take()].into();
        }
    }
    arguments
}

/// A name, a sign and a value. A path or a URL that holds `=` has a slash before it.
fn split(word: &str) -> Option<(&str, &str, &str)> {
    let (before, text) = word.split_once('=')?;
    let name = before.trim_end_matches([':', '@']);
    (!name.is_empty() && !name.contains(['/', '\\'])).then(|| (name, &before[name.len()..], text))
}

/// Plain text is left to the tool's schema, which turns it into a number or the like where that is meant.
fn value(name: &str, sign: &str, text: &str) -> Result<Value, WordError> {
    match sign {
        "" => Ok(text.into()),
        ":" => serde_json::from_str(text).map_err(|error| WordError::Json(name.to_owned(), error)),
        "@" => file(name, text),
        _ => Err(WordError::Operator(name.to_owned())),
    }
}

/// The person at the terminal may name a local file. A model never can.
fn file(name: &str, path: &str) -> Result<Value, WordError> {
    let (name, filename) = (name.to_owned(), Path::new(path).file_name().unwrap_or_default().to_string_lossy());
    match file::read_up_to(path.as_ref(), MAX_FILE_SIZE) {
        Ok(Some(bytes)) => Ok(json!({"filename": filename, "base64": STANDARD.encode(bytes)})),
        Ok(None) => Err(WordError::TooLarge { name, path: path.to_owned() }),
        Err(error) => Err(WordError::Unreadable { name, path: path.to_owned(), error }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str) -> Result<Words, WordError> {
        Words::read(&line.split(' ').map(str::to_owned).collect::<Vec<_>>())
    }

    #[test]
    fn the_last_word_before_the_arguments_is_the_tool() {
        let words = read("http://a.test/spec?v=1 find q=a=b tag=x tag=y n:=[1,null] mail=@a empty=").unwrap();
        assert_eq!((words.specs.len(), &*words.tool), (1, "find"));
        let expected = json!({"q": "a=b", "tag": ["x", "y"], "n": [1, null], "mail": "@a", "empty": ""});
        assert_eq!(Value::Object(words.arguments), expected);
        assert!(read("find").unwrap().specs.is_empty());
    }

    #[test]
    fn a_stray_word_or_bad_json_is_named() {
        assert_eq!(read("api.json find q=two words").unwrap_err().to_string(), "`words` is not written name=value");
        assert!(read("api.json find n:=x").unwrap_err().to_string().starts_with("n: what follows := is not JSON"));
    }
}
