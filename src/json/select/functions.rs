//! JMESPath's built-in functions.

use std::borrow::Cow;
use std::cmp::Ordering;

use indexmap::IndexMap;

use super::evaluate::{Evaluated, NULL, equal, evaluate, order};
use super::expression::Expression;
use super::meter::Meter;
use super::{SelectionError, number};
use crate::json::{Json, Kind, Node, Writer, outline, quote};

/// The most bytes of an object's keys in a type error.
const MAX_KEYS_SIZE: usize = 200;

type Output = Result<String, SelectionError>;

#[derive(Debug)]
pub struct Function {
    name: &'static str,
    /// As a message shows them. `&` marks an expression, and `...` a parameter that repeats.
    pub parameters: &'static str,
    run: fn(&Call<'_>) -> Output,
}

const fn function(name: &'static str, parameters: &'static str, run: fn(&Call<'_>) -> Output) -> Function {
    Function { name, parameters, run }
}

static FUNCTIONS: [Function; 26] = [
    function("abs", "number", |call| Ok(call.of(0, Kind::Number)?.text().trim_start_matches('-').into())),
    function("avg", "numbers", |call| Ok(number::average(call.all(0, Kind::Number)?.map(Node::text)))),
    function("ceil", "number", |call| Ok(number::ceil(call.of(0, Kind::Number)?.text()))),
    function("contains", "array or string, value", contains),
    function("ends_with", "string, suffix", |call| Ok(call.string(0)?.ends_with(&*call.string(1)?).to_string())),
    function("floor", "number", |call| Ok(number::floor(call.of(0, Kind::Number)?.text()))),
    function("join", "separator, strings", join),
    function("keys", "object", |call| call.meter.array(call.of(0, Kind::Object)?.members().map(|(key, _)| key.text()))),
    function("length", "array or object or string", length),
    function("map", "&expression, array", map),
    function("max", "array", |call| extreme(call, Ordering::Greater)),
    function("max_by", "array, &expression", |call| extreme(call, Ordering::Greater)),
    function("merge", "object...", merge),
    function("min", "array", |call| extreme(call, Ordering::Less)),
    function("min_by", "array, &expression", |call| extreme(call, Ordering::Less)),
    function("not_null", "value...", |call| {
        Ok(call.values.iter().find(|value| **value != NULL).unwrap_or(&NULL).to_string())
    }),
    function("reverse", "array or string", reverse),
    function("sort", "array", sort),
    function("sort_by", "array, &expression", sort),
    function("starts_with", "string, prefix", |call| Ok(call.string(0)?.starts_with(&*call.string(1)?).to_string())),
    function("sum", "numbers", |call| Ok(number::sum(call.all(0, Kind::Number)?.map(Node::text)))),
    function("to_array", "value", to_array),
    function("to_number", "value", |call| Ok(to_number(call.value(0)).unwrap_or(NULL.into()))),
    function("to_string", "value", |call| Ok(to_string(call.value(0)))),
    function("type", "value", |call| Ok(quote(&call.value(0).kind().to_string()))),
    function("values", "object", |call| {
        call.meter.array(call.of(0, Kind::Object)?.members().map(|(_, value)| value.text()))
    }),
];

impl Function {
    pub fn named(name: &str) -> Option<&'static Self> {
        FUNCTIONS.iter().find(|function| function.name == name)
    }

    pub fn names() -> Vec<&'static str> {
        FUNCTIONS.iter().map(|function| function.name).collect()
    }

    pub fn takes(&self, arguments: usize) -> bool {
        let declared = self.parameters.split(", ").count();
        arguments == declared || (arguments > declared && self.parameters.ends_with("..."))
    }

    pub fn takes_expression_at(&self, index: usize) -> bool {
        self.parameters.split(", ").nth(index).is_some_and(|parameter| parameter.starts_with('&'))
    }

    pub fn call(&self, arguments: &[Expression], input: Node<'_>, meter: &Meter) -> Output {
        let mut call = Call { function: self.name, values: Vec::new(), key: &Expression::Current, meter };
        for (index, argument) in arguments.iter().enumerate() {
            if self.takes_expression_at(index) {
                call.key = argument;
            } else {
                let value = evaluate(argument, input, meter)?;
                meter.read(value.len().saturating_mul(2))?;
                call.values.push(value);
            }
        }
        let output = (self.run)(&call)?;
        meter.grow(0, output.len()).map(|()| output)
    }
}

struct Call<'a> {
    function: &'static str,
    /// The arguments but for the expression, which is `key`.
    values: Vec<Cow<'a, str>>,
    key: &'a Expression,
    meter: &'a Meter,
}

impl Call<'_> {
    fn wrong(&self, expected: &'static str, found: Node<'_>) -> SelectionError {
        let keys = (found.kind() == Kind::Object).then(|| outline(found, MAX_KEYS_SIZE));
        SelectionError::Type { function: self.function, expected, found: found.kind(), keys }
    }

    fn value(&self, index: usize) -> Node<'_> {
        Node::new(self.values.get(index).map_or("null", |value| value))
    }

    fn of(&self, index: usize, kind: Kind) -> Result<Node<'_>, SelectionError> {
        let expected = match kind {
            Kind::Array => "an array",
            Kind::Object => "an object",
            _ => "a number",
        };
        let value = self.value(index);
        if value.kind() == kind { Ok(value) } else { Err(self.wrong(expected, value)) }
    }

    fn string(&self, index: usize) -> Evaluated<'_> {
        self.value(index).string().ok_or_else(|| self.wrong("a string", self.value(index)))
    }

    /// The items of an array of numbers or of strings.
    fn all(&self, index: usize, kind: Kind) -> Result<impl Iterator<Item = Node<'_>> + Clone, SelectionError> {
        let items = self.of(index, Kind::Array)?.items();
        for item in items.clone() {
            self.meter.read(item.size())?;
            if item.kind() != kind {
                return Err(self.wrong(if kind == Kind::Number { "numbers" } else { "strings" }, item));
            }
        }
        Ok(items)
    }

    /// What `item` is ordered by. `shared` holds the one kind that all such keys must have.
    fn key_of<'n>(&'n self, item: Node<'n>, shared: &mut Option<Kind>) -> Evaluated<'n> {
        let key = evaluate(self.key, item, self.meter)?;
        let kind = Node::new(&key).kind();
        if matches!(kind, Kind::Number | Kind::String) && kind == *shared.get_or_insert(kind) {
            Ok(key)
        } else {
            Err(self.wrong("all numbers or all strings", Node::new(&key)))
        }
    }
}

fn contains(call: &Call<'_>) -> Output {
    let (subject, sought) = (call.value(0), call.value(1));
    if subject.kind() != Kind::Array {
        let text = subject.string().ok_or_else(|| call.wrong("an array or a string", subject))?;
        return Ok(sought.string().is_some_and(|sought| text.contains(&*sought)).to_string());
    }
    for item in subject.items() {
        if equal(item, sought, call.meter)? {
            return Ok(true.to_string());
        }
    }
    Ok(false.to_string())
}

fn join(call: &Call<'_>) -> Output {
    let separator = call.string(0)?;
    let mut joined = String::new();
    for (index, item) in call.all(1, Kind::String)?.enumerate() {
        call.meter.grow(joined.len(), separator.len() + item.size())?;
        joined.push_str(if index == 0 { "" } else { &separator });
        joined.push_str(&item.string().unwrap_or_default());
    }
    Ok(quote(&joined))
}

fn length(call: &Call<'_>) -> Output {
    let length = call.value(0).length().ok_or_else(|| call.wrong("an array, an object or a string", call.value(0)))?;
    Ok(length.to_string())
}

fn map(call: &Call<'_>) -> Output {
    let mut mapped = Writer::array();
    for item in call.of(0, Kind::Array)?.items() {
        call.meter.item(&mut mapped, &evaluate(call.key, item, call.meter)?)?;
    }
    Ok(mapped.finish())
}

fn merge(call: &Call<'_>) -> Output {
    let mut members = IndexMap::new();
    for index in 0..call.values.len() {
        for (key, value) in call.of(index, Kind::Object)?.members() {
            call.meter.hold(size_of_val(&(key, value)))?;
            members.insert(key.text(), value.text());
        }
    }
    let mut merged = Writer::object();
    members.into_iter().try_for_each(|(key, value)| call.meter.member(&mut merged, key, value))?;
    Ok(merged.finish())
}

fn reverse(call: &Call<'_>) -> Output {
    let subject = call.value(0);
    if subject.kind() == Kind::Array {
        return call.meter.array(call.meter.collect(subject.items().map(Node::text))?.into_iter().rev());
    }
    let text = subject.string().ok_or_else(|| call.wrong("an array or a string", subject))?;
    Ok(quote(&text.chars().rev().collect::<String>()))
}

fn extreme(call: &Call<'_>, wanted: Ordering) -> Output {
    let (mut best, mut kind) = (None, None);
    for item in call.of(0, Kind::Array)?.items() {
        let key = call.key_of(item, &mut kind)?;
        let (best_key, _) = best.get_or_insert_with(|| (key.clone(), item));
        call.meter.read(key.len() + best_key.len())?;
        if order(Node::new(&key), Node::new(best_key)) == Some(wanted) {
            best = Some((key, item));
        }
    }
    Ok(best.map_or(NULL.into(), |(_, item)| item.text().into()))
}

fn sort(call: &Call<'_>) -> Output {
    let (mut keyed, mut kind) = (Vec::new(), None);
    for item in call.of(0, Kind::Array)?.items() {
        let entry = (call.key_of(item, &mut kind)?, item);
        call.meter.hold(size_of_val(&entry))?;
        keyed.push(entry);
    }
    // A sort cannot be stopped midway, and may compare one long key with every other. Short keys cost next to nothing.
    let longest = keyed.iter().map(|(key, _)| key.len()).max().unwrap_or_default();
    call.meter.read(longest.saturating_mul(keyed.len()) / 8)?;
    keyed.sort_by(|(left, _), (right, _)| order(Node::new(left), Node::new(right)).unwrap_or(Ordering::Equal));
    call.meter.array(keyed.into_iter().map(|(_, item)| item.text()))
}

fn to_array(call: &Call<'_>) -> Output {
    let value = call.value(0);
    if value.kind() == Kind::Array { Ok(value.text().into()) } else { call.meter.array([value.text()]) }
}

fn to_number(value: Node<'_>) -> Option<String> {
    let parsed = Json::parse(&value.string().unwrap_or(value.text().into()))?;
    (parsed.root().kind() == Kind::Number).then(|| parsed.into_string())
}

fn to_string(value: Node<'_>) -> String {
    if value.kind() == Kind::String { value.text().into() } else { quote(value.text()) }
}
