//! The form on a login page, read as a browser that runs no scripts reads it.

use html5gum::{DefaultEmitter, StartTag, Token, Tokenizer};
use indexmap::IndexMap;

use crate::config::User;

/// A form with one field for a password. One with two signs someone up, or changes a password.
#[derive(Debug, Default, PartialEq)]
pub struct LoginForm {
    /// Empty for the page's own address.
    pub action: String,
    /// The fields that the page fills itself, such as a CSRF token.
    filled: IndexMap<String, String>,
    user: Option<String>,
    passwords: Vec<String>,
}

impl LoginForm {
    /// The first on the page.
    pub fn find(page: &[u8]) -> Option<Self> {
        let mut emitter = DefaultEmitter::default();
        emitter.naively_switch_states(true);
        let mut form = Self::default();
        for Ok(token) in Tokenizer::new_with_emitter(page, emitter) {
            match token {
                Token::StartTag(tag) if tag.name == b"form" => {
                    form = Self { action: attribute(&tag, "action").unwrap_or_default(), ..Self::default() };
                }
                Token::StartTag(tag) if tag.name == b"input" => form.add(&tag),
                Token::EndTag(tag) if tag.name == b"form" && form.passwords.len() == 1 => break,
                _ => {}
            }
        }
        (form.passwords.len() == 1).then_some(form)
    }

    fn add(&mut self, input: &StartTag<()>) {
        let Some(name) = attribute(input, "name").filter(|_| attribute(input, "disabled").is_none()) else { return };
        let value = attribute(input, "value");
        match attribute(input, "type").unwrap_or_default().to_ascii_lowercase().as_str() {
            "password" => self.passwords.push(name),
            "hidden" => drop(self.filled.insert(name, value.unwrap_or_default())),
            "checkbox" | "radio" if attribute(input, "checked").is_some() => {
                self.filled.insert(name, value.unwrap_or_else(|| "on".to_owned()));
            }
            "" | "text" | "email" | "tel" => {
                self.filled.insert(name.clone(), value.unwrap_or_default());
                // The user's name stands right above the password.
                if self.passwords.is_empty() || self.user.is_none() {
                    self.user = Some(name);
                }
            }
            _ => {}
        }
    }

    /// What it sends.
    pub fn fill(self, user: Option<&User>) -> IndexMap<String, String> {
        let mut fields = self.filled;
        if let Some(User { name, password }) = user {
            fields.extend(self.user.map(|field| (field, name.clone())));
            fields.extend(self.passwords.into_iter().map(|field| (field, password.expose().to_owned())));
        }
        fields
    }
}

fn attribute(tag: &StartTag<()>, name: &str) -> Option<String> {
    Some(String::from_utf8_lossy(&tag.attributes.get(name.as_bytes())?.value).into_owned())
}
