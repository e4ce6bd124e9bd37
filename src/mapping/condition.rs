//! Conditions. Mapping files, rules and Arazzo's simple criteria share one grammar, and differ in how a value is named.

use std::cmp::Ordering;
use std::fmt;

use regex::Regex;
use serde_json::{Number, Value};
use serde_json_path::JsonPath;
use wildmatch::WildMatch;

use super::scope::{Reference, Scope};

const MAX_DEPTH: usize = 32;

#[derive(Debug)]
pub struct Condition {
    written: String,
    test: Test,
}

#[derive(Debug)]
enum Test {
    Simple(Term, Case),
    Regex(Reference, Regex),
    JsonPath(Reference, JsonPath),
}

/// Whether upper and lower case differ when texts are compared. In Arazzo they do not.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Case {
    Sensitive,
    Insensitive,
}

#[derive(Debug)]
pub(super) enum Term {
    Literal(Value),
    Value(Reference),
    Not(Box<Term>),
    All(Vec<Term>),
    Any(Vec<Term>),
    Compare(Box<[Term; 2]>, Comparison),
    /// `a in [b, c]`.
    OneOf(Box<Term>, Vec<Term>),
    /// `a in b`, where `b` is a list in the scope.
    In(Box<[Term; 2]>),
    Matches(Box<Term>, WildMatch),
}

pub(super) type Comparison = fn(Option<Ordering>) -> bool;
type Resolve<'a, E> = &'a dyn Fn(&str) -> Result<Reference, E>;
type Parsed<T, E> = Result<T, ConditionError<E>>;

/// `E` is the error of resolving a name, which depends on the file's format.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ConditionError<E> {
    #[error("the condition needs {expected} at `{found}`")]
    Unexpected { expected: &'static str, found: String },
    #[error("the condition ends where it needs {0}")]
    UnexpectedEnd(&'static str),
    #[error("a quote in the condition is never closed")]
    UnclosedQuote,
    #[error("a condition may nest {MAX_DEPTH} deep at most")]
    TooDeep,
    #[error("{0}")]
    Name(E),
    /// An unknown name that is all letters, and so was probably meant as a string.
    #[error("{0}. Text goes in quotes")]
    BareWord(E),
}

const COMPARISONS: [(&str, Comparison); 6] = [
    ("==", |order| order == Some(Ordering::Equal)),
    ("!=", |order| order != Some(Ordering::Equal)),
    ("<=", |order| order.is_some_and(Ordering::is_le)),
    (">=", |order| order.is_some_and(Ordering::is_ge)),
    ("<", |order| order.is_some_and(Ordering::is_lt)),
    (">", |order| order.is_some_and(Ordering::is_gt)),
];

impl Condition {
    pub(super) fn parse<E>(text: &str, case: Case, resolve: Resolve<'_, E>) -> Parsed<Self, E> {
        Ok(Self { written: text.trim().to_owned(), test: Test::Simple(Term::parse(text, resolve)?, case) })
    }

    pub(super) fn absent(reference: Reference) -> Self {
        let written = format!("!{reference}");
        Self { written, test: Test::Simple(Term::Not(Box::new(Term::Value(reference))), Case::Sensitive) }
    }

    pub(super) fn regex(context: Reference, regex: Regex) -> Self {
        Self { written: format!("{context} matches {regex}"), test: Test::Regex(context, regex) }
    }

    pub(super) fn json_path(context: Reference, query: &str, path: JsonPath) -> Self {
        Self { written: format!("{context} has {query}"), test: Test::JsonPath(context, path) }
    }

    /// Whether it reads a root of the scope that passes the test.
    pub fn reads(&self, test: &dyn Fn(&str) -> bool) -> bool {
        match &self.test {
            Test::Simple(term, _) => term.references().iter().any(|reference| test(reference.root())),
            Test::Regex(context, _) | Test::JsonPath(context, _) => test(context.root()),
        }
    }

    pub fn holds(&self, scope: &Scope) -> bool {
        match &self.test {
            Test::Simple(term, case) => is_true(term.value(scope, *case)),
            Test::Regex(context, regex) => match scope.get(context) {
                None | Some(Value::Null) => false,
                Some(Value::String(text)) => regex.is_match(text),
                Some(other) => regex.is_match(&other.to_string()),
            },
            Test::JsonPath(context, path) => scope.get(context).is_some_and(|value| !path.query(value).is_empty()),
        }
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.written)
    }
}

impl Term {
    pub(super) fn parse<E>(text: &str, resolve: Resolve<'_, E>) -> Parsed<Self, E> {
        let mut parser = Parser { rest: text, depth: 0, is_in_list: false, resolve };
        let term = parser.any()?;
        if !parser.rest.trim().is_empty() {
            return Err(parser.expected("`==`, `!=`, `<`, `<=`, `>`, `>=`, `in`, `matches`, `&&` or `||`"));
        }
        Ok(term)
    }

    pub(super) fn references(&self) -> Vec<&Reference> {
        match self {
            Self::Literal(_) => Vec::new(),
            Self::Value(reference) => vec![reference],
            Self::Not(term) | Self::Matches(term, _) => term.references(),
            Self::All(terms) | Self::Any(terms) => terms.iter().flat_map(Self::references).collect(),
            Self::Compare(sides, _) | Self::In(sides) => sides.iter().flat_map(Self::references).collect(),
            Self::OneOf(term, choices) => [&**term].into_iter().chain(choices).flat_map(Self::references).collect(),
        }
    }

    fn value<'a>(&'a self, scope: &'a Scope, case: Case) -> &'a Value {
        let holds = |term: &Self| is_true(term.value(scope, case));
        let equals = |term: &Self, other: &Value| order(term.value(scope, case), other, case) == Some(Ordering::Equal);
        let truth = match self {
            Self::Literal(value) => return value,
            Self::Value(reference) => return scope.get(reference).unwrap_or(&Value::Null),
            Self::Not(term) => !holds(term),
            Self::All(terms) => terms.iter().all(holds),
            Self::Any(terms) => terms.iter().any(holds),
            Self::Compare(sides, accepts) => {
                accepts(order(sides[0].value(scope, case), sides[1].value(scope, case), case))
            }
            Self::OneOf(term, choices) => choices.iter().any(|choice| equals(term, choice.value(scope, case))),
            Self::In(sides) => {
                sides[1].value(scope, case).as_array().is_some_and(|all| all.iter().any(|one| equals(&sides[0], one)))
            }
            Self::Matches(term, glob) => term.value(scope, case).as_str().is_some_and(|text| glob.matches(text)),
        };
        if truth { &Value::Bool(true) } else { &Value::Bool(false) }
    }
}

/// The same values count as false as in a template's `{{#if}}`.
fn is_true(value: &Value) -> bool {
    handlebars::JsonTruthy::is_truthy(value, false)
}

/// Headers are always text, so text is read as a number or a boolean where it meets one.
fn order(left: &Value, right: &Value, case: Case) -> Option<Ordering> {
    match (left, right) {
        (Value::String(left), Value::String(right)) if case == Case::Insensitive => {
            Some(left.to_lowercase().cmp(&right.to_lowercase()))
        }
        (Value::String(left), Value::String(right)) => Some(left.cmp(right)),
        (Value::Number(left), Value::Number(right)) => order_numbers(left, right),
        (Value::String(text), Value::Number(number)) => order_numbers(&text.trim().parse().ok()?, number),
        (Value::String(text), Value::Bool(flag)) => Some(text.to_ascii_lowercase().parse::<bool>().ok()?.cmp(flag)),
        (Value::Number(_) | Value::Bool(_), Value::String(_)) => order(right, left, case).map(Ordering::reverse),
        _ => (left == right).then_some(Ordering::Equal),
    }
}

/// Long identifiers that differ would be equal as floats.
fn order_numbers(left: &Number, right: &Number) -> Option<Ordering> {
    match (left.as_i128(), right.as_i128()) {
        (Some(left), Some(right)) => Some(left.cmp(&right)),
        _ => left.as_f64()?.partial_cmp(&right.as_f64()?),
    }
}

struct Parser<'a, E> {
    rest: &'a str,
    depth: usize,
    is_in_list: bool,
    resolve: Resolve<'a, E>,
}

impl<E> Parser<'_, E> {
    fn any(&mut self) -> Parsed<Term, E> {
        self.joined("||", Self::all, Term::Any)
    }

    fn all(&mut self) -> Parsed<Term, E> {
        self.joined("&&", Self::comparison, Term::All)
    }

    fn joined(
        &mut self,
        mark: &str,
        part: fn(&mut Self) -> Parsed<Term, E>,
        join: fn(Vec<Term>) -> Term,
    ) -> Parsed<Term, E> {
        let mut terms = vec![part(self)?];
        while self.eat(mark) {
            terms.push(part(self)?);
        }
        Ok(<[Term; 1]>::try_from(terms).map_or_else(join, |[only]| only))
    }

    fn comparison(&mut self) -> Parsed<Term, E> {
        let left = self.operand()?;
        if self.eat_word("in") {
            return Ok(if self.eat("[") {
                Term::OneOf(left.into(), self.list()?)
            } else {
                Term::In(Box::new([left, self.operand()?]))
            });
        } else if self.eat_word("matches") {
            let quote = self.eat_quote().ok_or_else(|| self.expected("a glob in quotes"))?;
            return Ok(Term::Matches(left.into(), WildMatch::new(&self.quoted(quote)?)));
        }
        match COMPARISONS.into_iter().find(|(mark, _)| self.eat(mark)) {
            Some((_, accepts)) => Ok(Term::Compare(Box::new([left, self.operand()?]), accepts)),
            None => Ok(left),
        }
    }

    /// What follows a `[`.
    fn list(&mut self) -> Parsed<Vec<Term>, E> {
        let (was_in_list, mut items) = (std::mem::replace(&mut self.is_in_list, true), Vec::new());
        while !self.eat("]") {
            items.push(self.operand()?);
            if !self.eat(",") && !self.rest.starts_with(']') {
                return Err(self.expected("`,` or `]`"));
            }
        }
        self.is_in_list = was_in_list;
        Ok(items)
    }

    fn operand(&mut self) -> Parsed<Term, E> {
        self.depth += 1;
        let term = if self.depth > MAX_DEPTH {
            return Err(ConditionError::TooDeep);
        } else if self.eat("!") {
            Term::Not(Box::new(self.operand()?))
        } else if self.eat("(") {
            let inner = self.any()?;
            self.eat(")").then_some(inner).ok_or_else(|| self.expected("`)`"))?
        } else if let Some(quote) = self.eat_quote() {
            Term::Literal(self.quoted(quote)?.into())
        } else {
            self.word()?
        };
        self.depth -= 1;
        Ok(term)
    }

    /// A doubled quote stands for itself.
    fn quoted(&mut self, quote: &str) -> Parsed<String, E> {
        let mut text = String::new();
        loop {
            let (part, after) = self.rest.split_once(quote).ok_or(ConditionError::UnclosedQuote)?;
            text.push_str(part);
            self.rest = after.strip_prefix(quote).unwrap_or(after);
            if self.rest.len() == after.len() {
                return Ok(text);
            }
            text.push_str(quote);
        }
    }

    fn word(&mut self) -> Parsed<Term, E> {
        // A path has brackets of its own.
        let mut open = 0;
        let end = self.rest.find(|character: char| {
            open += i64::from(character == '[') - i64::from(character == ']');
            let ends_item = self.is_in_list && (open < 0 || (open == 0 && character == ','));
            ends_item || character.is_whitespace() || "()=!<>&|".contains(character)
        });
        let (word, after) = self.rest.split_at(end.unwrap_or(self.rest.len()));
        let term = match word {
            "" => return Err(self.expected("a value")),
            "null" => Term::Literal(Value::Null),
            "true" | "false" => Term::Literal(Value::Bool(word == "true")),
            _ => match word.parse() {
                Ok(number) => Term::Literal(Value::Number(number)),
                Err(_) if word.chars().all(char::is_alphabetic) => {
                    Term::Value((self.resolve)(word).map_err(ConditionError::BareWord)?)
                }
                Err(_) => Term::Value((self.resolve)(word).map_err(ConditionError::Name)?),
            },
        };
        self.rest = after;
        Ok(term)
    }

    fn eat(&mut self, mark: &str) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(mark).inspect(|after| self.rest = after).is_some()
    }

    fn eat_word(&mut self, word: &str) -> bool {
        let after = self.rest.trim_start().strip_prefix(word);
        after.is_some_and(|after| !after.starts_with(char::is_alphanumeric)) && self.eat(word)
    }

    fn eat_quote(&mut self) -> Option<&'static str> {
        ["'", "\""].into_iter().find(|quote| self.eat(quote))
    }

    fn expected(&self, expected: &'static str) -> ConditionError<E> {
        match self.rest.trim().chars().take(20).collect::<String>().as_str() {
            "" => ConditionError::UnexpectedEnd(expected),
            found => ConditionError::Unexpected { expected, found: found.to_owned() },
        }
    }
}
