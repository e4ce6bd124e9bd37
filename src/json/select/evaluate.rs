//! Evaluates an expression from JSON text to JSON text. A part of the input is borrowed, never copied.

use std::borrow::Cow;
use std::cmp::Ordering;

use jmespath::ast::Comparator;

use super::expression::{Expression, Slice};
use super::meter::Meter;
use super::{SelectionError, number};
use crate::json::{Kind, Node, Writer};

pub type Evaluated<'a> = Result<Cow<'a, str>, SelectionError>;

pub const NULL: Cow<'static, str> = Cow::Borrowed("null");
const MAX_COMPARISON_DEPTH: usize = 128;

pub fn evaluate<'a>(expression: &'a Expression, input: Node<'a>, meter: &Meter) -> Evaluated<'a> {
    meter.read(0)?;
    let on_input = |expression| evaluate(expression, input, meter);
    match (expression, input.kind()) {
        (Expression::Current, _) => Ok(input.text().into()),
        (Expression::Literal(json), _) => Ok(json.as_str().into()),
        (Expression::Then(steps), _) => match on_input(&steps[0])? {
            Cow::Borrowed(part) => evaluate(&steps[1], Node::new(part), meter),
            Cow::Owned(built) => Ok(evaluate(&steps[1], Node::new(&built), meter)?.into_owned().into()),
        },
        (Expression::If(parts), _) if is_true(&on_input(&parts[0])?) => on_input(&parts[1]),
        (Expression::And(sides) | Expression::Or(sides), _) => {
            let left = on_input(&sides[0])?;
            if is_true(&left) == matches!(expression, Expression::And(_)) { on_input(&sides[1]) } else { Ok(left) }
        }
        (Expression::Not(operand), _) => Ok(boolean(!is_true(&on_input(operand)?))),
        (Expression::Compare(comparator, sides), _) => {
            compare(comparator, Node::new(&on_input(&sides[0])?), Node::new(&on_input(&sides[1])?), meter)
        }
        (Expression::Call(function, arguments), _) => Ok(function.call(arguments, input, meter)?.into()),
        (Expression::Comparand(name), _) => {
            let value = field(input, name, meter)?;
            meter.record_comparand(name, value.is_some());
            Ok(value.map_or(NULL, Cow::Borrowed))
        }
        (_, Kind::Null) => Ok(NULL),
        (Expression::Array(elements), _) => {
            let mut array = Writer::array();
            elements.iter().try_for_each(|element| meter.item(&mut array, &on_input(element)?))?;
            Ok(array.finish().into())
        }
        (Expression::Object(members), _) => {
            let mut object = Writer::object();
            members.iter().try_for_each(|(key, value)| meter.member(&mut object, key, &on_input(value)?))?;
            Ok(object.finish().into())
        }
        (Expression::Field(name), Kind::Object) => Ok(field(input, name, meter)?.map_or(NULL, Cow::Borrowed)),
        (Expression::Values, Kind::Object) => {
            meter.read(input.size())?;
            Ok(meter.array(input.members().map(|(_, value)| value.text()))?.into())
        }
        (_, Kind::Array) => on_array(expression, input, meter),
        _ => Ok(NULL),
    }
}

fn field<'a>(object: Node<'a>, name: &str, meter: &Meter) -> Result<Option<&'a str>, SelectionError> {
    let mut read = 0;
    let found = object.members().find(|(key, value)| {
        read += key.size() + value.size();
        key.text() == name
    });
    meter.read(read)?;
    Ok(found.map(|(_, value)| value.text()))
}

fn on_array<'a>(expression: &'a Expression, array: Node<'a>, meter: &Meter) -> Evaluated<'a> {
    meter.read(array.size())?;
    let mut output = Writer::array();
    match expression {
        Expression::Index(index) => {
            let distance = index.unsigned_abs() as usize;
            let position = if *index < 0 { array.items().count().checked_sub(distance) } else { Some(distance) };
            return Ok(position.and_then(|at| array.items().nth(at)).map_or(NULL, |item| item.text().into()));
        }
        Expression::Slice(bounds) => return Ok(slice(array, *bounds, meter)?.into()),
        Expression::Flatten => {
            for item in array.items() {
                let spliced = if item.kind() == Kind::Array { item.inside(Kind::Array) } else { item.text() };
                if !spliced.is_empty() {
                    meter.item(&mut output, spliced)?;
                }
            }
        }
        Expression::Each(projection) => {
            for item in array.items() {
                let value = evaluate(projection, item, meter)?;
                if value != NULL {
                    meter.item(&mut output, &value)?;
                }
            }
        }
        _ => return Ok(NULL),
    }
    Ok(output.finish().into())
}

fn slice(array: Node<'_>, Slice { start, stop, step }: Slice, meter: &Meter) -> Result<String, SelectionError> {
    let length = array.items().count();
    let stride = step.unsigned_abs().get() as usize;
    // Going backwards, both bounds lie just after the item that they name.
    let shift = usize::from(step.is_negative());
    let position = |bound: i32| {
        let distance = bound.unsigned_abs() as usize;
        if bound < 0 { (length + shift).saturating_sub(distance) } else { (distance + shift).min(length) }
    };
    let between = |low: Option<i32>, high: Option<i32>| {
        array.items().take(high.map_or(length, position)).skip(low.map_or(0, position)).map(Node::text)
    };
    if step.is_negative() {
        meter.array(meter.collect(between(stop, start))?.into_iter().rev().step_by(stride))
    } else {
        meter.array(between(start, stop).step_by(stride))
    }
}

fn is_true(value: &str) -> bool {
    !matches!(value, "null" | "false" | "\"\"" | "[]" | "{}")
}

fn boolean(value: bool) -> Cow<'static, str> {
    Cow::Borrowed(if value { "true" } else { "false" })
}

fn compare(comparator: &Comparator, left: Node<'_>, right: Node<'_>, meter: &Meter) -> Evaluated<'static> {
    let holds = match comparator {
        Comparator::Equal => return equal(left, right, meter).map(boolean),
        Comparator::NotEqual => return equal(left, right, meter).map(|same| boolean(!same)),
        Comparator::LessThan => Ordering::is_lt,
        Comparator::LessThanEqual => Ordering::is_le,
        Comparator::GreaterThan => Ordering::is_gt,
        Comparator::GreaterThanEqual => Ordering::is_ge,
    };
    meter.read(left.size() + right.size())?;
    Ok(order(left, right).map_or(NULL, |ordering| boolean(holds(ordering))))
}

/// The specification orders only numbers. Strings are ordered too, as in its Python and JavaScript implementations,
/// since that is how dates are filtered.
pub fn order(left: Node<'_>, right: Node<'_>) -> Option<Ordering> {
    match (left.kind(), right.kind()) {
        (Kind::Number, Kind::Number) => Some(number::compare(left.text(), right.text())),
        _ => Some(left.string()?.cmp(&right.string()?)),
    }
}

pub fn equal(left: Node<'_>, right: Node<'_>, meter: &Meter) -> Result<bool, SelectionError> {
    equal_within(left, right, meter, MAX_COMPARISON_DEPTH)
}

fn equal_within(left: Node<'_>, right: Node<'_>, meter: &Meter, depth: usize) -> Result<bool, SelectionError> {
    if left.kind() != right.kind() {
        return Ok(false);
    }
    meter.read(left.size() + right.size())?;
    if left == right {
        return Ok(true);
    }
    let depth = depth.checked_sub(1).ok_or(SelectionError::Limit("nesting"))?;
    let parts = |value| -> Result<Vec<Node<'_>>, SelectionError> {
        let mut members = meter.collect(Node::members(value))?;
        members.sort_by_key(|(key, _)| key.text());
        meter.collect(value.items().chain(members.into_iter().flat_map(<[_; 2]>::from)))
    };
    match left.kind() {
        Kind::Number => Ok(number::compare(left.text(), right.text()).is_eq()),
        Kind::Array | Kind::Object if left.length() == right.length() => {
            for (left, right) in parts(left)?.into_iter().zip(parts(right)?) {
                if !equal_within(left, right, meter, depth)? {
                    return Ok(false);
                }
            }
            Ok(true)
        }
        _ => Ok(false),
    }
}
