//! Conditions. Mapping files and Arazzo's simple criteria share one grammar, and differ in how a value is named.

use std::cmp::Ordering;
use std::fmt;

use regex::Regex;
use serde_json::{Number, Value};
use serde_json_path::JsonPath;

use super::scope::{Reference, Scope};
use crate::openapi::json_path;

const DEEPEST: usize = 32;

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
    Kept,
    Ignored,
}

#[derive(Debug)]
enum Term {
    Literal(Value),
    Value(Reference),
    Not(Box<Term>),
    All(Vec<Term>),
    Any(Vec<Term>),
    Compare(Box<[Term; 2]>, Comparison),
}

type Comparison = fn(Option<Ordering>) -> bool;
type Resolve<'a> = &'a dyn Fn(&str) -> Result<Reference, String>;

const COMPARISONS: [(&str, Comparison); 6] = [
    ("==", |order| order == Some(Ordering::Equal)),
    ("!=", |order| order != Some(Ordering::Equal)),
    ("<=", |order| order.is_some_and(Ordering::is_le)),
    (">=", |order| order.is_some_and(Ordering::is_ge)),
    ("<", |order| order.is_some_and(Ordering::is_lt)),
    (">", |order| order.is_some_and(Ordering::is_gt)),
];

impl Condition {
    pub(super) fn parse(text: &str, case: Case, resolve: Resolve<'_>) -> Result<Self, String> {
        let mut parser = Parser { rest: text, depth: 0, resolve };
        let term = parser.any()?;
        if !parser.rest.trim().is_empty() {
            return Err(parser.expected("`==`, `!=`, `<`, `<=`, `>`, `>=`, `&&` or `||`"));
        }
        Ok(Self { written: text.trim().to_owned(), test: Test::Simple(term, case) })
    }

    pub(super) fn absent(reference: Reference) -> Self {
        let written = format!("!{reference}");
        Self { written, test: Test::Simple(Term::Not(Box::new(Term::Value(reference))), Case::Kept) }
    }

    pub(super) fn regex(context: Reference, pattern: &str) -> Result<Self, String> {
        let regex = Regex::new(pattern).map_err(|error| {
            let error = error.to_string();
            format!("`{pattern}` is not a usable regular expression: {}", error.lines().last().unwrap_or_default())
        })?;
        Ok(Self { written: format!("{context} matches {pattern}"), test: Test::Regex(context, regex) })
    }

    pub(super) fn json_path(context: Reference, query: &str) -> Result<Self, String> {
        let path = json_path::parse(query).map_err(|error| error.to_string())?;
        Ok(Self { written: format!("{context} has {query}"), test: Test::JsonPath(context, path) })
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
    fn value<'a>(&'a self, scope: &'a Scope, case: Case) -> &'a Value {
        let holds = |term: &Self| is_true(term.value(scope, case));
        let truth = match self {
            Self::Literal(value) => return value,
            Self::Value(reference) => return scope.get(reference).unwrap_or(&Value::Null),
            Self::Not(term) => !holds(term),
            Self::All(terms) => terms.iter().all(holds),
            Self::Any(terms) => terms.iter().any(holds),
            Self::Compare(sides, accepts) => {
                accepts(order(sides[0].value(scope, case), sides[1].value(scope, case), case))
            }
        };
        if truth { &Value::Bool(true) } else { &Value::Bool(false) }
    }
}

/// The same values count as false as in a template's `{{#if}}`.
fn is_true(value: &Value) -> bool {
    handlebars::JsonTruthy::is_truthy(value, false)
}

/// Headers are always text, so text is read as a number or a flag where it meets one.
fn order(left: &Value, right: &Value, case: Case) -> Option<Ordering> {
    match (left, right) {
        (Value::String(left), Value::String(right)) if case == Case::Ignored => {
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

struct Parser<'a> {
    rest: &'a str,
    depth: usize,
    resolve: Resolve<'a>,
}

impl Parser<'_> {
    fn any(&mut self) -> Result<Term, String> {
        self.joined("||", Self::all, Term::Any)
    }

    fn all(&mut self) -> Result<Term, String> {
        self.joined("&&", Self::comparison, Term::All)
    }

    fn joined(
        &mut self,
        mark: &str,
        part: fn(&mut Self) -> Result<Term, String>,
        join: fn(Vec<Term>) -> Term,
    ) -> Result<Term, String> {
        let mut terms = vec![part(self)?];
        while self.eat(mark) {
            terms.push(part(self)?);
        }
        Ok(<[Term; 1]>::try_from(terms).map_or_else(join, |[only]| only))
    }

    fn comparison(&mut self) -> Result<Term, String> {
        let left = self.operand()?;
        match COMPARISONS.into_iter().find(|(mark, _)| self.eat(mark)) {
            Some((_, accepts)) => Ok(Term::Compare(Box::new([left, self.operand()?]), accepts)),
            None => Ok(left),
        }
    }

    fn operand(&mut self) -> Result<Term, String> {
        self.depth += 1;
        let term = if self.depth > DEEPEST {
            return Err(format!("a condition may nest {DEEPEST} deep at most"));
        } else if self.eat("!") {
            Term::Not(Box::new(self.operand()?))
        } else if self.eat("(") {
            let inner = self.any()?;
            self.eat(")").then_some(inner).ok_or_else(|| self.expected("`)`"))?
        } else if let Some(quote) = ["'", "\""].into_iter().find(|quote| self.eat(quote)) {
            Term::Literal(self.quoted(quote)?.into())
        } else {
            self.word()?
        };
        self.depth -= 1;
        Ok(term)
    }

    /// A doubled quote stands for itself.
    fn quoted(&mut self, quote: &str) -> Result<String, String> {
        let mut text = String::new();
        loop {
            let (part, after) = self.rest.split_once(quote).ok_or("a quote in the condition is never closed")?;
            text.push_str(part);
            self.rest = after.strip_prefix(quote).unwrap_or(after);
            if self.rest.len() == after.len() {
                return Ok(text);
            }
            text.push_str(quote);
        }
    }

    fn word(&mut self) -> Result<Term, String> {
        let end = self.rest.find(|character: char| character.is_whitespace() || "()=!<>&|".contains(character));
        let (word, after) = self.rest.split_at(end.unwrap_or(self.rest.len()));
        let term = match word {
            "" => return Err(self.expected("a value")),
            "null" => Term::Literal(Value::Null),
            "true" | "false" => Term::Literal(Value::Bool(word == "true")),
            _ => match word.parse() {
                Ok(number) => Term::Literal(Value::Number(number)),
                Err(_) if word.chars().all(char::is_alphabetic) => {
                    Term::Value((self.resolve)(word).map_err(|fault| format!("{fault}. Text goes in quotes"))?)
                }
                Err(_) => Term::Value((self.resolve)(word)?),
            },
        };
        self.rest = after;
        Ok(term)
    }

    fn eat(&mut self, mark: &str) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(mark).inspect(|after| self.rest = after).is_some()
    }

    fn expected(&self, what: &str) -> String {
        match self.rest.trim().chars().take(20).collect::<String>().as_str() {
            "" => format!("the condition ends where it needs {what}"),
            rest => format!("the condition needs {what} at `{rest}`"),
        }
    }
}
