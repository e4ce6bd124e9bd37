use jmespath::{Rcvar, Variable};
use proptest::prelude::*;
use serde_json::Value;

use super::*;
use crate::json::arbitrary;

fn select(source: &str, json: &str) -> Result<String, SelectionError> {
    Selection::parse(source)?.pick(&Json::parse(json).unwrap()).map(Json::into_string)
}

#[test]
fn digits_and_the_order_of_keys_survive() {
    let json = r#"[{"z":9007199254740993,"a":0.10},{"z":9007199254740992,"a":0.20}]"#;
    for (source, picked) in [
        ("[?z == `9007199254740993`]", r#"[{"z":9007199254740993,"a":0.10}]"#),
        ("[0].{z: z, a: a}", r#"{"z":9007199254740993,"a":0.10}"#),
        ("sort([].z)", "[9007199254740992,9007199254740993]"),
        ("sum([].a)", "0.3"),
        ("[?a == `1e-1`].a", "[0.10]"),
        ("[floor(`-1.5`), ceil(`123456789012345678901.5`)]", "[-2,123456789012345678902]"),
    ] {
        assert_eq!(select(source, json).unwrap(), picked, "{source}");
    }
}

#[test]
fn functions_do_as_the_specification_says() {
    let json = r#"{"n":[3,-1,2],"s":["b","a"],"o":[{"k":"y","v":1},{"k":"x","v":2}]}"#;
    for (source, picked) in [
        ("[abs(n[1]), avg(n[:2]), max(n), min(s), length(o[0])]", r#"[1,1.0,3,"a",2]"#),
        (
            "[contains(n, `2.0`), contains('abc', 'bc'), starts_with('abc', 'b'), ends_with('abc', 'c')]",
            "[true,true,false,true]",
        ),
        (
            "[join('-', s), reverse('aé'), to_string(n), to_number('1.50'), type(o)]",
            r#"["b-a","éa","[3,-1,2]",1.50,"array"]"#,
        ),
        ("[sort_by(o, &k)[0].v, max_by(o, &v).k, min_by(o, &v).k, map(&z, o)]", r#"[2,"x","y",[null,null]]"#),
        (
            "[keys(o[0]), values(merge(o[0], {v: `7`})), not_null(z, s[0]), to_array(`1`)]",
            r#"[["k","v"],["y",7],"b",[1]]"#,
        ),
        ("o[?k > 'x'].v", "[1]"),
    ] {
        assert_eq!(select(source, json).unwrap(), picked, "{source}");
    }
}

#[test]
fn a_mistake_is_explained_without_any_data() {
    for (source, advice) in [
        ("items[[", "it goes wrong at `[`"),
        ("items.", "it ends too early"),
        ("$.items", "no $ or dot"),
        ("[?a = `1`]", "compare with =="),
        ("[?a > 5]", "numbers go in backticks"),
        ("content-type", "double quotes"),
        ("count(a)", "there is no function count()"),
        ("sort_by(a, b)", "write sort_by(array, &expression)"),
        ("[::0]", "step cannot be 0"),
        (&"(".repeat(3000), "limit of 100 brackets"),
        (&("a.".repeat(2000) + "a"), "limit of 64 levels"),
        (&("a|".repeat(2000) + "a"), "limit of 64 levels"),
    ] {
        let message = Selection::parse(source).unwrap_err().to_string();
        assert!(message.contains(advice), "{source}: {message}");
    }
}

#[test]
fn a_literal_in_the_wrong_quotes_is_an_error_that_shows_the_right_ones() {
    let json = r#"[{"state":"open","tags":["a"],"done":true,"runs":[{"n":"x"}]},{"state":"it's","was":"it's","tags":[],"runs":[]}]"#;
    for (source, hint) in [
        (r#"[?state != "open"]"#, "single quotes: 'open'"),
        (r#"[?"open" == state]"#, "single quotes: 'open'"),
        ("[?state == open]", "single quotes: 'open'"),
        (r#"[?state == "it's"]"#, r"single quotes: 'it\'s'"),
        (r#"[?contains(tags, "a")]"#, "single quotes: 'a'"),
        (r#"[?starts_with(state, "op")]"#, "single quotes: 'op'"),
        (r#"length([].runs[?n == "x"])"#, "single quotes: 'x'"),
        ("[?done != true]", "backticks: `true`"),
    ] {
        let error = select(source, json).unwrap_err();
        assert!(
            matches!(error, SelectionError::NoSuchField(_)) && error.to_string().ends_with(hint),
            "{source}: {error}"
        );
    }
    for (source, picked) in [
        (r#"[?state == "was"].was"#, r#"["it's"]"#),
        ("[?done != null].state", r#"["open"]"#),
        (r#"[?"e-mail" == 'x']"#, "[]"),
        (r#"[1].runs[?n == "x"]"#, "[]"),
        ("[0].state == nothing", "false"),
    ] {
        assert_eq!(select(source, json).unwrap(), picked, "{source}");
    }
}

#[test]
fn a_type_error_lists_the_keys_of_the_object_that_was_given() {
    let error = select("sort_by(page, &id)", r#"{"page":{"rows":[{"id":1}],"next":2}}"#).unwrap_err();
    assert_eq!(error.to_string(), "failed: sort_by() takes an array, and was given object {rows: [{id}], next}");
}

#[test]
fn an_explosion_is_stopped() {
    assert_eq!(select(&["[@,@]"; 40].join("|"), "[1]"), Err(SelectionError::Limit("output")));
    let rereading = format!("[{}]", vec!["a"; 1500].join(","));
    assert_eq!(
        select(&rereading, &format!(r#"{{"b":"{}"}}"#, "x".repeat(100_000))),
        Err(SelectionError::Limit("work"))
    );
}

#[test]
fn a_running_selection_stops_when_its_guard_is_dropped() {
    let json = Json::parse(&format!("[{}0]", "0,".repeat(1 << 20))).unwrap();
    let rereading = Selection::parse(&format!("[{}]", vec!["length(@)"; 90].join(","))).unwrap();
    let (selection, guard) = rereading.cancel_on_drop();
    let started = std::sync::Barrier::new(2);
    std::thread::scope(|threads| {
        let running = threads.spawn(|| (started.wait(), selection.pick(&json)).1);
        started.wait();
        drop(guard);
        assert_eq!(running.join().unwrap(), Err(SelectionError::Cancelled));
    });
    assert!(rereading.pick(&Json::parse("[]").unwrap()).is_ok());
}

/// The crate's own conversion turns exact numbers into objects.
fn variable(value: &Value) -> Rcvar {
    Rcvar::new(match value {
        Value::Array(items) => Variable::Array(items.iter().map(variable).collect()),
        Value::Object(members) => {
            Variable::Object(members.iter().map(|(key, value)| (key.clone(), variable(value))).collect())
        }
        scalar => Variable::try_from(scalar).unwrap(),
    })
}

proptest! {
    #![proptest_config(arbitrary::seeded(400))]

    #[test]
    fn paths_pick_what_the_jmespath_crate_picks(
        value in arbitrary::value(),
        source in r"@(\.[ab]|\[-?[12]\]|\[\]|\[\*\]|\[(-?[1-3])?:(-?[1-3])?(:-?[12])?\]|\[\?!?@\]|\.\[@,a\]| \| @| \|\| a){1,4}",
    ) {
        let mut context = jmespath::Context::new(&source, &jmespath::DEFAULT_RUNTIME);
        let theirs = jmespath::interpret(&variable(&value), &jmespath::parse(&source).unwrap(), &mut context);
        let ours = select(&source, &value.to_string()).unwrap().parse().unwrap();
        prop_assert_eq!(variable(&ours), theirs.unwrap());
    }
}
