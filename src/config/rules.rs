//! The settings of rules on arguments and masks on replies.

use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_saphyr::Spanned;
use wildmatch::WildMatch;

use super::value::written_as_text;
use super::{Selector, Setting, SettingError};

/// A condition that calls of some tools have to meet.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    /// The tools and steps that it guards.
    #[schemars(with = "Vec<Selector>")]
    pub tools: Spanned<Vec<Selector>>,
    /// A condition on `args`, `caller.name` and `caller.claims`. What is not plainly true fails.
    #[schemars(with = "String")]
    pub require: Spanned<String>,
    /// What the model, or the person who is asked, is told where it fails.
    pub message: Option<String>,
    #[serde(default)]
    pub otherwise: Otherwise,
}

/// What happens to a call that fails a rule.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Otherwise {
    /// It is refused.
    #[default]
    Deny,
    /// A person has to approve it.
    Confirm,
    /// It goes on, and the log and its record name the rule.
    Log,
}

/// The values in replies that are replaced by `[masked]`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Mask {
    /// The fields, columns and headers whose values are masked.
    pub fields: Vec<FieldGlob>,
    /// What is masked wherever it stands.
    pub patterns: Vec<Pattern>,
}

impl Mask {
    pub fn is_empty(&self) -> bool {
        self.fields.is_empty() && self.patterns.is_empty()
    }
}

#[derive(Clone, Debug)]
pub struct FieldGlob(Vec<WildMatch>);

impl FieldGlob {
    /// Headers and columns spell with these what JSON spells with `_`.
    const SEPARATORS: [char; 2] = ['-', ' '];

    pub fn matches(&self, name: &str) -> bool {
        let matches = |name: &str| self.0.iter().any(|glob| glob.matches(name));
        if name.contains(Self::SEPARATORS) {
            matches(&name.trim().replace(Self::SEPARATORS, "_"))
        } else {
            matches(name)
        }
    }
}

impl Setting for FieldGlob {
    /// `user.email` is likely meant as a path. Masking each `email` errs where it can be seen.
    fn parse(text: &str) -> Result<Self, SettingError> {
        let whole = Some(text.trim()).filter(|text| !text.is_empty()).ok_or(SettingError::Empty("field's name"))?;
        let last = whole.rsplit(['.', '[', ']']).find(|part| part.contains(char::is_alphabetic));
        let globs = [whole].into_iter().chain(last.filter(|last| *last != whole));
        Ok(Self(globs.map(|glob| WildMatch::new_case_insensitive(&glob.replace(Self::SEPARATORS, "_"))).collect()))
    }
}

written_as_text!(FieldGlob, "A glob on a field's name, in any letter case and at any depth.");

#[derive(Clone, Debug)]
pub struct Pattern(pub Regex);

impl Setting for Pattern {
    fn parse(text: &str) -> Result<Self, SettingError> {
        if text.is_empty() {
            return Err(SettingError::Empty("pattern"));
        }
        Regex::new(text).map(Self).map_err(|error| {
            // The lines before the last draw the pattern.
            let cause = error.to_string().lines().last().unwrap_or_default().trim_start_matches("error: ").to_owned();
            SettingError::Pattern { pattern: text.to_owned(), cause }
        })
    }
}

written_as_text!(Pattern, "A regular expression, without look-around or backreferences.");
