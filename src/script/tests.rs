//! The server's side, against engines that do not keep to the protocol.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;

/// Counts calls, and answers none.
#[derive(Default)]
struct Silent(AtomicUsize);

impl Host for Silent {
    async fn call(&self, _: Request) -> Result<Box<RawValue>, CallFailure> {
        self.0.fetch_add(1, Ordering::Relaxed);
        std::future::pending().await
    }

    async fn stop(&self) {}
}

async fn error_after(output: impl AsyncBufRead + Unpin, host: &Silent) -> ScriptError {
    let limits = Limits { message_size: 1000, ..Limits::default() };
    serve(output, tokio::io::sink(), async { ScriptError::Version }, "", &limits, host).await.result.unwrap_err()
}

#[tokio::test]
async fn a_line_that_is_no_message_ends_the_script() {
    let forged_link = r#"{"call":{"id":1,"request":{"next_page":{"cursor":1,"link":"?admin=1"}}}}"#;
    for line in [&b"\xff\xfe"[..], b"", b"[]", br#"{"log":7}"#, br#"{"exec":"sh"}"#, forged_link.as_bytes()] {
        let error = error_after(&[line, b"\n"].concat()[..], &Silent::default()).await;
        assert!(matches!(error, ScriptError::Protocol), "{line:?}: {error}");
    }
}

#[tokio::test]
async fn an_engine_that_stops_in_the_middle_of_a_line_is_judged_by_its_exit() {
    assert!(matches!(error_after(&br#"{"returned":"1"#[..], &Silent::default()).await, ScriptError::Version));
}

#[tokio::test]
async fn an_endless_line_is_read_only_up_to_the_limit() {
    let error = error_after(BufReader::new(tokio::io::repeat(b' ')), &Silent::default()).await;
    assert!(matches!(error, ScriptError::MessageSize(1000)));
}

#[tokio::test]
async fn an_engine_cannot_have_more_calls_under_way_than_its_share() {
    let (calls, host) =
        ("{\"call\":{\"id\":1,\"request\":{\"kept\":{\"handle\":\"a\"}}}}\n".repeat(50), Silent::default());
    assert!(matches!(error_after(calls.as_bytes(), &host).await, ScriptError::Protocol));
    assert!(host.0.into_inner() <= MAX_CONCURRENT_CALLS);
}

#[tokio::test(start_paused = true)]
async fn an_engine_that_says_nothing_is_given_up_at_the_time_limit() {
    let (_engine, output) = tokio::io::duplex(1);
    assert!(matches!(error_after(BufReader::new(output), &Silent::default()).await, ScriptError::Time(_)));
}
