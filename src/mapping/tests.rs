use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use super::condition::{Case, ConditionError};
use super::scope::{Names, ReferenceError};
use super::template::{Template, TemplateError, Usage};
use super::*;
use crate::config::ApiId;

fn scope(arguments: Value) -> Scope {
    let Value::Object(arguments) = arguments else { panic!("not an object") };
    Scope::new(arguments)
}

fn condition(text: &str) -> Result<Condition, ConditionError<ReferenceError>> {
    Condition::parse(text, Case::Sensitive, &Reference::parse)
}

fn leaf(text: &str) -> Result<ValueTemplate, TemplateError> {
    Template::leaf(text, &Names::of_arguments(["v".to_owned()]), Usage::Sent)
}

/// As a mapping's result would.
pub fn render_template(text: &str, scope: &Scope) -> String {
    let template = Template::parse(text, &Names::default().with(&Scope::REPLY), Usage::Shown).unwrap();
    template.render(scope).unwrap_or_else(|error| error.to_string())
}

#[test]
fn conditions_compare_as_the_manual_says() {
    let values =
        r#"{"n": 2, "text": "It's", "digits": "10", "empty": [], "list": [{"a.b": true}], "id": 9007199254740993}"#;
    let scope = scope(serde_json::from_str(values).unwrap());
    for (text, expected) in [
        ("args.n == 2.0 && args.n >= 2 && args.n < 3", true),
        ("args.text == 'It''s' && args.text != \"it's\"", true),
        ("args.digits > 9", true),
        ("args.digits > '9'", false),
        ("args.id == 9007199254740992", false),
        ("args.none == null && !args.none && !args.empty", true),
        ("args.none < 1 || args.none >= 1", false),
        ("args.list[0].[a.b]", true),
        ("args.n in [1, '2'] && true in [args.list[0].[a.b],] && !(args.n in args.list) && !(1 in [])", true),
        ("args.text matches 'I?*s' && !(args.n matches '*')", true),
        ("true || false && false", true),
        ("(true || false) && false", false),
    ] {
        assert_eq!(condition(text).unwrap().holds(&scope), expected, "{text}");
    }
}

#[test]
fn nesting_past_a_limit_is_refused_and_just_within_it_works() {
    let scope = scope(json!({"v": 1}));
    let nested = |depth| format!("{}true{}", "(".repeat(depth), ")".repeat(depth));
    let blocks = |depth| format!("{}x{}", "{{#if args.v}}".repeat(depth), "{{/if}}".repeat(depth));
    let calls = |depth| format!("{{{{not {}args.v{}}}}}", "(not ".repeat(depth), ")".repeat(depth));
    assert!(condition(&nested(31)).unwrap().holds(&scope));
    assert_eq!(leaf(&blocks(100)).unwrap().fill(&scope), Ok(Some(json!("x"))));
    assert_eq!(leaf(&calls(24)).unwrap().fill(&scope), Ok(Some(json!(false))));
    let hidden = format!(r#"{{{{and "}}}}" {}1{}}}}}"#, "(not ".repeat(3000), ")".repeat(3000));
    assert!(matches!(leaf(&hidden), Err(TemplateError::Unclosed(_))));
    assert_eq!(
        leaf(r#"{{! it's }}{{default args.v.[a b] "it's \" ["}}!"#).unwrap().fill(&scope),
        Ok(Some(json!("it's \" [!")))
    );
    for depth in [101, 100_000] {
        for text in [nested(depth), "!".repeat(depth)] {
            assert_eq!(condition(&text).unwrap_err(), ConditionError::TooDeep);
        }
        assert_eq!(leaf(&calls(depth)).unwrap_err(), TemplateError::TooManyBrackets);
        let chained = ["{{#if 1}}", &"{{else\nif 1}}".repeat(depth), "{{/if}}"].concat();
        for text in [blocks(depth), chained, "{{args.v}}".repeat(depth * 10)] {
            assert_eq!(leaf(&text).unwrap_err(), TemplateError::TooLarge);
        }
    }
}

#[test]
fn a_template_that_multiplies_its_values_is_stopped() {
    let multiplying = leaf("{{#each args.v.list}}{{@root.args.v.text}}{{/each}}").unwrap();
    let scope = scope(json!({"v": {"list": vec![0; 65], "text": "x".repeat(1 << 20)}}));
    assert_eq!(multiplying.fill(&scope), Err(FillError::TooLong));
}

#[test]
fn the_closest_uri_template_is_the_least_loose() {
    let [exact, one, many] = ["n://a/b", "n://a/{x}", "n://a/{+x}"].map(|text| Uri::parse(text).unwrap());
    assert!(exact.looseness() < one.looseness() && one.looseness() < many.looseness());
    assert_eq!(one.capture("n://a/b/c"), None);
    assert_eq!(json!(many.capture("n://a/b/c%20d")), json!({"x": "b/c d"}));
}

/// Texts made of the pieces, which are separated by `|`.
fn pieces(pieces: &'static str) -> impl Strategy<Value = String> {
    let pieces: Vec<_> = pieces.split('|').collect();
    prop::collection::vec(prop::sample::select(pieces), 0..12).prop_map(|chosen| chosen.concat())
}

const TEMPLATE_PIECES: &str = "{{|}}|{{args.v}}|{{#if args.v}}|{{/if}}|{{#each args.v}}|{{/each}}|{{else}}|{{this}}|\
    {{else if args.v}}|{{../args}}|{{@index}}|{{@root}}|{{(args.v)}}|{{> a}}|len |lookup |args.v|(|)|[|]|'|~|\\| |.|0|é|\n";
const EXPRESSION_PIECES: &str = "$inputs|$steps|$response|$request|$outputs|$workflows|$components|$sourceDescriptions|\
    $statusCode|.parameters|.outputs|.body|.header|.v|.s|.w|.|#|/|~1|%|{|}|[0]|==|&&|!|(|)|'|\"| |é";

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_text_comes_through_a_template_unchanged(text in prop_oneof![any::<String>(), pieces(TEMPLATE_PIECES)]) {
        let scope = scope(json!({"v": text}));
        prop_assert_eq!(leaf("<{{args.v}}>").unwrap().fill(&scope), Ok(Some(json!(format!("<{text}>")))));
    }

    #[test]
    fn any_template_is_compiled_or_refused_with_a_reason(text in pieces(TEMPLATE_PIECES)) {
        let filled = leaf(&text).map_err(|error| error.to_string()).and_then(|leaf| leaf.fill(&scope(json!({"v": [{"a": 1}]}))).map_err(|error| error.to_string()));
        prop_assert_ne!(filled, Err(String::new()));
    }

    #[test]
    fn any_arazzo_expression_is_compiled_or_refused_with_its_line(text in pieces(EXPRESSION_PIECES)) {
        let step = json!({"stepId": "s", "workflowId": "w", "outputs": {"v": text}, "successCriteria": [{"condition": text}]});
        let workflow = json!({"workflowId": "w", "inputs": {"properties": {"v": {}}}, "steps": [step]});
        let document = json!({"arazzo": "1.0.0", "sourceDescriptions": [], "workflows": [workflow]});
        let source = source::SourceFile { path: "w.json".into(), text: document.to_string() };
        match arazzo::compile(source, &LoadContext { api: ApiId::default(), apis: &[], find: &|name| Err(OperationLookupError::NoDescription(name.into())) }) {
            Ok(mapping) => prop_assert_eq!(mapping.tools.len(), 1),
            Err(error) => prop_assert!(error.message.contains("w.json:1:"), "{}", error),
        }
    }
}
