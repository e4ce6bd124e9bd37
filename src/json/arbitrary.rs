//! Generated JSON for property tests.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::Value;

pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

pub fn value() -> impl Strategy<Value = Value> {
    let text = |longest| {
        let letters = prop::sample::select(&['a', 'b', ' ', '"', '\\', '\n', '\u{1}', ']', '}', ',', 'é', '犬', '😀']);
        prop::collection::vec(letters, 0..longest).prop_map(String::from_iter)
    };
    let scalar = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<u128>().prop_map(|digits| format!("{digits}.50").parse().unwrap()),
        text(8).prop_map(Value::from),
        text(200).prop_map(Value::from),
    ];
    scalar.prop_recursive(4, 100, 12, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..12).prop_map(Value::from),
            prop::collection::vec((text(6), inner), 0..12).prop_map(Value::from_iter),
        ]
    })
}
