//! The shape of a reply, written like the reply itself with a type in place of each value. That takes a fraction of
//! the size of its schema, and is what a model needs in order to write a `_select`.

use serde_json::{Map, Value};

use crate::openapi::{Additional, SchemaRef, Shape};

const MAX_DEPTH: usize = 6;
/// How many arrays and unions in a row are looked through. A schema may hold nothing but itself.
const MAX_WRAPPERS: usize = 3;
const MAX_BRANCHES: usize = 8;
const MAX_ENUM_BYTES: usize = 80;
/// What stands for an object that is not opened.
const CUT: &str = "{…}";

/// As many levels as fit in about `budget` bytes. The first is always shown, as far as it fits.
pub fn sketch(shape: &Shape<'_>, budget: usize) -> Value {
    let mut deepest = Value::Null;
    for levels in 1..=MAX_DEPTH {
        let mut sketcher = Sketcher { remaining: budget };
        let sketch = sketcher.sketch(shape, levels, MAX_WRAPPERS);
        if sketcher.remaining == 0 || sketch == deepest {
            return if levels == 1 { sketch } else { deepest };
        }
        deepest = sketch;
    }
    deepest
}

struct Sketcher {
    remaining: usize,
}

impl Sketcher {
    fn sketch(&mut self, shape: &Shape<'_>, levels: usize, wrappers: usize) -> Value {
        let Some(wrappers) = wrappers.checked_sub(1).filter(|_| self.remaining > 0) else { return CUT.into() };
        if let Some(items) = &shape.items {
            return Value::Array(vec![self.sketch(&items.read(), levels, wrappers)]);
        }
        let own = self.object(shape, levels);
        let branches = shape.unions.iter().flatten().take(MAX_BRANCHES);
        let branches: Vec<_> = branches.map(|branch| self.sketch(&branch.read(), levels, wrappers)).collect();
        own.into_iter().chain(branches).reduce(merge).unwrap_or_else(|| self.scalar(shape))
    }

    fn object(&mut self, shape: &Shape<'_>, levels: usize) -> Option<Value> {
        let values = if let Additional::Values(values) = &shape.additional { Some(("*", values)) } else { None };
        let fields: Vec<(&str, &SchemaRef<'_>)> =
            shape.properties.iter().map(|(name, field)| (&**name, field)).chain(values).collect();
        if fields.is_empty() {
            return None;
        }
        let Some(below) = levels.checked_sub(1) else { return Some(self.word(CUT.to_owned())) };
        let mut object = Map::new();
        for (shown, (name, field)) in fields.iter().enumerate() {
            self.remaining = self.remaining.saturating_sub(name.len() + 4);
            if self.remaining == 0 {
                object.insert("…".to_owned(), format!("{} more", fields.len() - shown).into());
                break;
            }
            let field = field.read();
            if !field.write_only {
                object.insert((*name).to_owned(), self.sketch(&field, below, MAX_WRAPPERS));
            }
        }
        Some(Value::Object(object))
    }

    fn scalar(&mut self, shape: &Shape<'_>) -> Value {
        let choices = shape.choices.iter().map(|choice| choice.as_str().map_or_else(|| choice.to_string(), quoted));
        let choices = choices.collect::<Vec<_>>().join("|");
        let types = shape.types.names().collect::<Vec<_>>().join("|");
        let word = [choices, types].into_iter().find(|word| (1..=MAX_ENUM_BYTES).contains(&word.len()));
        self.word(word.unwrap_or_else(|| "any".to_owned()))
    }

    fn word(&mut self, word: String) -> Value {
        self.remaining = self.remaining.saturating_sub(word.len() + 2);
        word.into()
    }
}

fn quoted(choice: &str) -> String {
    format!("'{choice}'")
}

/// One sketch for two branches of a union: the fields of both, or else the one that says more.
fn merge(one: Value, other: Value) -> Value {
    match (one, other) {
        (Value::Object(mut fields), Value::Object(others)) => {
            for (name, field) in others {
                fields.entry(name).or_insert(field);
            }
            Value::Object(fields)
        }
        (Value::String(one), Value::String(other)) if one.split('|').all(|word| word != other) => {
            format!("{one}|{other}").into()
        }
        (Value::String(_), fuller) if !fuller.is_string() => fuller,
        (one, _) => one,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::openapi::{Meter, Schema};

    fn sketched(schema: &Value, budget: usize) -> Value {
        sketch(&Schema::from_value(schema).unwrap().read(&Meter::unlimited()), budget)
    }

    #[test]
    fn deeper_levels_go_first_when_the_budget_is_short() {
        let owner = json!({"properties": {"login": {"type": "string"}, "role": {"enum": ["admin", "guest"]}}});
        let schema = json!({"items": {"properties": {"id": {"type": "integer"}, "owner": {"oneOf": [{"type": "string"}, owner]}}}});
        assert_eq!(
            sketched(&schema, 500),
            json!([{"id": "integer", "owner": {"login": "string", "role": "'admin'|'guest'"}}])
        );
        assert_eq!(sketched(&schema, 50), json!([{"id": "integer", "owner": "string|{…}"}]));
        assert_eq!(sketched(&schema, 20), json!([{"id": "integer", "…": "1 more"}]));
    }

    #[test]
    fn a_schema_that_holds_only_itself_ends() {
        assert_eq!(sketched(&json!({"items": {"$ref": "#"}}), 500), json!([[[CUT]]]));
    }
}
