//! As much of a body as a person can be asked to read.
//!
//! Each field has a share of its own, so that a model cannot hide one behind the padding of another.

use indexmap::IndexMap;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::text::utf8::prefix;

/// In bytes, as are the others.
const BUDGET: usize = 4000;
const MIN_SHARE: usize = 120;
/// For a body with so many fields that even their smallest shares are too much.
const MAX_SIZE: usize = 4 * BUDGET;
const MAX_DEPTH: usize = 8;

/// A form is decoded, with a line for each field.
pub fn of(body: &str, media_type: &str) -> String {
    let (size, is_form) = (body.len(), media_type.contains("urlencoded"));
    let decoded = is_form.then(|| form_lines(body));
    let body = decoded.as_deref().unwrap_or(body);
    if body.len() <= BUDGET {
        return body.to_owned();
    }
    let shown = match (media_type.split_once("boundary="), serde_json::from_str(body)) {
        (Some((_, boundary)), _) => fields(body, &format!("--{}", boundary.trim_matches('"'))),
        _ if is_form => fields(body, "\n"),
        (_, Ok(value)) => json(value, BUDGET, MAX_DEPTH),
        _ => cut(body, BUDGET),
    };
    if shown == body && shown.len() <= MAX_SIZE {
        return shown;
    }
    format!("{}\n\nThe body has {size} bytes, and not all of them are shown.", cut(&shown, MAX_SIZE))
}

/// Names and values are escaped, so that neither can pass for another field.
pub fn form_lines(encoded: &str) -> String {
    let fields = url::form_urlencoded::parse(encoded.as_bytes());
    let lines = fields.map(|(name, value)| format!("{} = {}", name.escape_debug(), Value::from(value)));
    lines.collect::<Vec<_>>().join("\n")
}

fn fields(body: &str, separator: &str) -> String {
    // A field's name, and a part's headers, come out of its share.
    let share = share(BUDGET, body.split(separator).count()).max(2 * MIN_SHARE);
    body.split(separator).take(MAX_SIZE).map(|field| cut(field, share)).collect::<Vec<_>>().join(separator)
}

fn json(value: &RawValue, budget: usize, depth: usize) -> String {
    let text = value.get();
    if text.len() <= budget || depth == 0 {
        return cut(text, budget);
    }
    if let Ok(fields) = serde_json::from_str::<IndexMap<String, &RawValue>>(text) {
        let budget = share(budget, fields.len());
        let field = |(name, value): (&String, _)| {
            format!("{}:{}", Value::from(cut(name, budget)), json(value, budget, depth - 1))
        };
        format!("{{{}}}", fields.iter().map(|(name, value)| field((name, *value))).collect::<Vec<_>>().join(","))
    } else if let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(text) {
        // A long list gets no larger a share than a long text.
        let shown = items.len().min(budget.div_ceil(MIN_SHARE));
        let mut parts: Vec<_> = items[..shown].iter().map(|item| json(item, share(budget, shown), depth - 1)).collect();
        parts.extend((shown < items.len()).then(|| format!("… ({} more items)", items.len() - shown)));
        format!("[{}]", parts.join(","))
    } else {
        cut(text, budget)
    }
}

fn share(budget: usize, count: usize) -> usize {
    (budget / count.max(1)).max(MIN_SHARE)
}

fn cut(text: &str, budget: usize) -> String {
    let kept = prefix(text, budget);
    if kept == text { text.to_owned() } else { format!("{kept}… ({} more bytes)", text.len() - kept.len()) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn padding_hides_no_other_field() {
        let padding = "é".repeat(50_000);
        let nested = json!({"note": padding, "data": {"tags": vec![1; 50_000], &padding: 1, "role": "admin"}});
        for (body, media_type) in [
            (nested.to_string(), "application/json"),
            (format!("note={padding}&role=admin"), "application/x-www-form-urlencoded"),
            (format!("--b\r\n\r\n{padding}\r\n--b\r\n\r\nadmin\r\n--b--"), "multipart/form-data; boundary=b"),
        ] {
            let shown = of(&body, media_type);
            assert!(shown.contains("admin") && shown.contains("not all") && shown.len() < 2 * BUDGET, "{shown}");
        }
    }

    #[test]
    fn a_form_is_decoded_and_no_value_passes_for_a_field() {
        let shown = of("to%5B0%5D=Zo%C3%AB+B&note=%22%0Arole+%3D+%22user&a%0Ab=", "application/x-www-form-urlencoded");
        assert_eq!(
            shown.lines().collect::<Vec<_>>(),
            [r#"to[0] = "Zoë B""#, r#"note = "\"\nrole = \"user""#, r#"a\nb = """#]
        );
    }

    #[test]
    fn a_body_of_countless_fields_is_cut_and_says_so() {
        let fields: serde_json::Map<_, _> = (0..50_000).map(|number| (number.to_string(), json!(1))).collect();
        let shown = of(&Value::from(fields).to_string(), "application/json");
        assert!(shown.len() < MAX_SIZE + 100 && shown.contains("not all"));
    }
}
