//! One program for every target, so that the crate is linked once. `FUZZ_TARGET` chooses.
#![no_main]

use std::sync::LazyLock;

use tollbridge::fuzz;

static TARGET: LazyLock<fn(&[u8])> = LazyLock::new(|| match std::env::var("FUZZ_TARGET").as_deref() {
    Ok("description") => fuzz::description,
    Ok("mapping") => fuzz::mapping,
    Ok("message") => fuzz::message,
    Ok("selector") => fuzz::selector,
    Ok("audit") => fuzz::audit,
    Ok("login") => fuzz::login,
    Ok("sign_in") => fuzz::sign_in,
    Ok("store") => fuzz::store,
    Ok("script") => fuzz::script,
    Ok("rule") => fuzz::rule,
    Ok("mask") => fuzz::mask,
    _ => panic!("FUZZ_TARGET is description, mapping, message, selector, audit, login, sign_in, store, script, rule or mask"),
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| TARGET(bytes));
