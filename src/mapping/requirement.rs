//! A rule's `require`: a condition that is read strictly.
//!
//! A mapping takes an absent value for null, so `args.role != 'admin'` holds where there is no role. A guard must not.
//! Here a term is true, false or unknown (`None`), as in SQL, and only true passes.

use std::cmp::Ordering;
use std::fmt;

use serde_json::{Map, Value};

use super::condition::{Comparison, ConditionError, Term};
use super::scope::{Reference, ReferenceError};
use crate::json::compare_numbers;
use crate::text::nearest::UnknownName;

/// The key that stands for each item of a list: `args.to[*]`.
pub const EACH: &str = "*";

#[derive(Debug)]
pub struct Requirement {
    written: String,
    term: Term,
}

pub type RequirementError = ConditionError<ReferenceError>;

type Truth = Option<bool>;
type Test<'a> = &'a dyn Fn(&Value) -> Truth;

impl Requirement {
    /// The names of arguments are left for the caller to check, since they depend on the tool.
    pub fn parse(text: &str) -> Result<Self, RequirementError> {
        Ok(Self { written: text.trim().to_owned(), term: Term::parse(text, &resolve)? })
    }

    /// The paths below `args` that it reads. None is empty.
    pub fn argument_paths(&self) -> Vec<&[String]> {
        let arguments = self.term.references().into_iter().filter(|reference| reference.root() == "args");
        arguments.filter_map(|reference| reference.keys.get(1..)).collect()
    }

    /// `facts` is an object of `args` and `caller`.
    pub fn holds(&self, facts: &Value) -> bool {
        truth(&self.term, facts) == Some(true)
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.written)
    }
}

fn resolve(text: &str) -> Result<Reference, ReferenceError> {
    let reference = Reference::parse(text)?;
    match reference.keys.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["args", _, ..] | ["caller", "name"] | ["caller", "claims", _, ..] => Ok(reference),
        ["args" | "caller"] | ["caller", "name" | "claims", ..] | [] => Err(ReferenceError::NoValue(text.to_owned())),
        ["caller", part, ..] => Err(UnknownName::new("part of `caller`", part, ["name", "claims"]).into()),
        [root, ..] => Err(UnknownName::new("variable", root, ["args", "caller"]).into()),
    }
}

fn truth(term: &Term, facts: &Value) -> Truth {
    let not = |truth: Truth| truth.map(|holds| !holds);
    match term {
        Term::Not(term) => not(truth(term, facts)),
        Term::Any(terms) => any(terms.iter().map(|term| truth(term, facts))),
        Term::All(terms) => not(any(terms.iter().map(|term| not(truth(term, facts))))),
        Term::Compare(sides, accepts) => match &**sides {
            [term, Term::Literal(Value::Null)] | [Term::Literal(Value::Null), term] if is_equality(*accepts) => {
                test(term, facts, &|value| Some(accepts(value.is_null().then_some(Ordering::Equal))))
            }
            [left, right] => test(left, facts, &|left| test(right, facts, &|right| compare(left, right, *accepts))),
        },
        Term::OneOf(term, choices) => test(term, facts, &|value| {
            any(choices.iter().map(|choice| match choice {
                Term::Literal(Value::Null) => Some(value.is_null()),
                _ => test(choice, facts, &|choice| equal(value, choice)),
            }))
        }),
        Term::In(sides) => test(&sides[0], facts, &|value| {
            let among = |list: &Value| any(list.as_array()?.iter().map(|item| equal(value, item)));
            equal(value, value).and_then(|_| test(&sides[1], facts, &among))
        }),
        Term::Matches(term, glob) => test(term, facts, &|value| Some(glob.matches(value.as_str()?))),
        Term::Literal(_) | Term::Value(_) => test(term, facts, &Value::as_bool),
    }
}

fn any(truths: impl Iterator<Item = Truth>) -> Truth {
    let mut verdict = Some(false);
    for truth in truths {
        match truth {
            Some(true) => return truth,
            Some(false) => {}
            None => verdict = None,
        }
    }
    verdict
}

fn test(term: &Term, facts: &Value, test: Test<'_>) -> Truth {
    match term {
        Term::Literal(value) => test(value),
        Term::Value(Reference { keys, .. }) => {
            let (named, below) = keys.split_at_checked(2)?;
            test_below(named.iter().fold(facts, |value, key| &value[key]), below, test)
        }
        _ => test(&Value::Bool(truth(term, facts)?)),
    }
}

/// What is absent is tested as null.
fn test_below(value: &Value, keys: &[String], test: Test<'_>) -> Truth {
    let Some((key, below)) = keys.split_first() else { return test(value) };
    let inner = match value {
        // Items that disagree leave it unknown, so that a `!` cannot turn one good item into a pass.
        Value::Array(items) if key == EACH => {
            let mut truths = items.iter().map(|item| test_below(item, below, test));
            let first = truths.next()?;
            return first.filter(|_| truths.all(|truth| truth == first));
        }
        Value::Array(items) => items.get(key.parse::<usize>().ok()?),
        Value::Object(fields) if key == EACH || has_other_spelling(fields, key) => return None,
        Value::Object(fields) => fields.get(key),
        Value::Null => None,
        _ => return None,
    };
    test_below(inner.unwrap_or(&Value::Null), below, test)
}

/// Go and .NET read `Amount` as `amount`, so the service may take another value than the rule saw.
fn has_other_spelling(fields: &Map<String, Value>, key: &str) -> bool {
    let folded = |name: &str| name.to_uppercase().to_lowercase();
    let wanted = folded(key);
    fields.keys().any(|name| name != key && folded(name) == wanted)
}

fn is_equality(accepts: Comparison) -> bool {
    accepts(Some(Ordering::Less)) == accepts(Some(Ordering::Greater))
}

fn equal(left: &Value, right: &Value) -> Truth {
    compare(left, right, |order| order == Some(Ordering::Equal))
}

fn compare(left: &Value, right: &Value, accepts: Comparison) -> Truth {
    let order = match (left, right, decimal(left), decimal(right)) {
        (Value::Bool(left), Value::Bool(right), ..) if is_equality(accepts) => left.cmp(right),
        (Value::String(left), Value::String(right), ..) if is_equality(accepts) => left.cmp(right),
        (Value::String(left), Value::String(right), None, None) => left.cmp(right),
        (.., Some(left), Some(right)) => compare_numbers(left, right),
        _ => return None,
    };
    Some(accepts(Some(order)))
}

/// A number, or text that every service reads as the same one. Amounts of money are often sent as text.
fn decimal(value: &Value) -> Option<&str> {
    match value {
        Value::Number(number) => Some(number.as_str()),
        Value::String(text) => {
            let is_plain = text.bytes().all(|byte| byte.is_ascii_digit() || matches!(byte, b'-' | b'.'));
            (is_plain && text.parse::<serde_json::Number>().is_ok()).then_some(text)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn holds(requirement: &str) -> bool {
        let args = r#"{"owner": "acme", "amount": 10000.0000000000000001, "price": "9.50", "odd": "1e3", "draft": false,
            "to": ["a@acme.example", "b@other.example"], "none": [], "body": {"limit": 1, "Limit": 9, "kind": "x"}}"#;
        let caller = json!({"name": "ann", "claims": {"groups": ["acme", "staff"], "most": "100"}});
        let facts = json!({"args": args.parse::<Value>().unwrap(), "caller": caller});
        Requirement::parse(requirement).unwrap().holds(&facts)
    }

    #[test]
    fn what_is_plainly_true_holds() {
        for requirement in [
            "args.owner in ['other', 'acme', caller.name]",
            "args.owner in caller.claims.groups",
            "!(caller.name in ['bob']) && args.owner matches 'ac?e*'",
            "args.price < 10 && args.price <= caller.claims.most && args.amount > 10000",
            "!args.draft && args.body.kind == 'x'",
            "args.absent == null && args.owner != null && args.absent in [null, 1]",
            "args.absent == 1 || args.owner == 'acme'",
            "args.to[*] matches '*.example'",
            "args.none[0] == null || args.none[*] == 1",
        ] {
            assert!(holds(requirement), "{requirement}");
        }
    }

    #[test]
    fn what_is_absent_or_of_another_type_fails_and_so_does_its_negation() {
        for requirement in [
            "args.absent",
            "args.absent != 'admin'",
            "args.absent == caller.claims.absent",
            "args.absent in ['a']",
            "args.absent in args.none",
            "args.owner in caller.claims.absent",
            "args.owner in caller.name",
            "args.owner",
            "args.owner <= 100",
            "args.owner != 7",
            "args.odd < 5",
            "args.draft == 'false'",
            "args.amount matches '*'",
            "args.to == 'a@acme.example'",
            "args.to[*] matches '*@acme.example'",
            "args.none[*] == 1",
            "args.owner.name == null",
            "args.body.limit <= 1",
        ] {
            assert!(!holds(requirement) && !holds(&format!("!({requirement})")), "{requirement}");
        }
    }

    #[test]
    fn a_name_that_cannot_exist_is_refused_with_the_nearest() {
        for (requirement, error) in [
            ("arg.id == 1", "did you mean `args`"),
            ("caller.nmae == 'a'", "did you mean `name`"),
            ("caller.claims == 'a'", "names no single value"),
            ("args.id in [1, 2", "ends where it needs `,` or `]`"),
            ("args.id matches caller.name", "needs a glob in quotes"),
            ("args.owner == acme", "Text goes in quotes"),
        ] {
            let message = Requirement::parse(requirement).unwrap_err().to_string();
            assert!(message.contains(error), "{message}");
        }
    }
}
