//! W3C trace context, which ties a client's request, its audit record and the service's logs together.

use std::fmt;

use http::{HeaderMap, HeaderName, HeaderValue};

const TRACEPARENT: HeaderName = HeaderName::from_static("traceparent");
const TRACESTATE: HeaderName = HeaderName::from_static("tracestate");
/// The standard allows 32 entries of about 512 bytes, and lets a longer state be dropped. Servers take far less.
const MAX_STATE_LENGTH: usize = 2048;

/// The caller has sampled this trace. No other flag is passed on, as the standard asks for those one does not know.
const SAMPLED: u8 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trace {
    id: TraceId,
    flags: u8,
    span: Option<SpanId>,
}

/// The span that work happens within.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum SpanId {
    Callers(u64),
    /// One that we export.
    Own(u64),
}

/// Shown as 32 hexadecimal digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TraceId(u128);

impl Trace {
    /// Starts a trace. It is marked as sampled, since a service that follows its parent would otherwise record nothing.
    pub fn new() -> Self {
        Self { id: TraceId(fastrand::u128(1..)), flags: SAMPLED, span: None }
    }

    /// Continues the trace that a `traceparent` header names, if that is valid.
    pub fn following(traceparent: &str) -> Option<Self> {
        let mut fields = traceparent.trim().split('-');
        let mut field = |digits| fields.next().and_then(|field| hexadecimal(field, digits));
        let (version, id, parent, flags) = (field(2)?, field(32)?, field(16)?, field(2)?);
        // Later versions may add fields.
        let well_formed = version != 0xff && (version > 0 || fields.next().is_none());
        let flags = u8::try_from(flags).ok()? & SAMPLED;
        let span = Some(SpanId::Callers(parent.try_into().ok()?));
        (well_formed && id != 0 && parent != 0).then_some(Self { id: TraceId(id), flags, span })
    }

    pub fn id(self) -> TraceId {
        self.id
    }

    pub fn is_sampled(self) -> bool {
        self.flags & SAMPLED != 0
    }

    /// The id of the span that work happens within, and whether that is the caller's.
    pub fn span(self) -> Option<(u64, bool)> {
        self.span.map(|span| match span {
            SpanId::Callers(id) => (id, true),
            SpanId::Own(id) => (id, false),
        })
    }

    /// The same trace, within a span of ours.
    pub fn within(self, span: u64, is_sampled: bool) -> Self {
        Self { flags: if is_sampled { SAMPLED } else { 0 }, span: Some(SpanId::Own(span)), ..self }
    }

    /// The `tracestate` among a caller's headers, if the `traceparent` beside it is this trace's.
    pub fn state_in(self, headers: &HeaderMap) -> Option<(HeaderName, HeaderValue)> {
        headers.get(TRACESTATE)?;
        Self::following(headers.get(TRACEPARENT)?.to_str().ok()?).filter(|named| named.id == self.id)?;
        let state = headers.get_all(TRACESTATE).iter().map(HeaderValue::as_bytes).collect::<Vec<_>>().join(&b',');
        Some((TRACESTATE, state.try_into().ok().filter(|state: &HeaderValue| state.len() <= MAX_STATE_LENGTH)?))
    }

    pub(super) fn add_to(self, headers: &mut HeaderMap) {
        if let Some(traceparent) = self.child() {
            headers.entry(TRACEPARENT).or_insert(traceparent);
        }
    }

    /// The `traceparent` of one request, which is a span of its own, exported or not.
    fn child(self) -> Option<HeaderValue> {
        let mut text = [b'-'; 55];
        write_hexadecimal(0, &mut text[..2]);
        write_hexadecimal(self.id.0, &mut text[3..35]);
        let span = if let Some(SpanId::Own(span)) = self.span { span } else { fastrand::u64(1..) };
        write_hexadecimal(span.into(), &mut text[36..52]);
        write_hexadecimal(self.flags.into(), &mut text[53..]);
        HeaderValue::from_bytes(&text).ok()
    }
}

impl Default for Trace {
    fn default() -> Self {
        Self::new()
    }
}

impl TraceId {
    pub fn number(self) -> u128 {
        self.0
    }
}

impl fmt::Display for TraceId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut digits = [0; 32];
        write_hexadecimal(self.0, &mut digits);
        formatter.write_str(str::from_utf8(&digits).map_err(|_| fmt::Error)?)
    }
}

fn hexadecimal(field: &str, digits: usize) -> Option<u128> {
    let lower_case = field.len() == digits && field.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
    u128::from_str_radix(field, 16).ok().filter(|_| lower_case)
}

/// Every call writes an id three times, and the formatting machinery pads a number one character at a time.
fn write_hexadecimal(mut number: u128, digits: &mut [u8]) {
    for digit in digits.iter_mut().rev() {
        *digit = b"0123456789abcdef"[(number & 0xf) as usize];
        number >>= 4;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ID: &str = "0af7651916cd43dd8448eb211c80319c";

    #[test]
    fn a_request_keeps_the_trace_and_gets_a_span_of_its_own() {
        let trace = Trace::following(&format!("00-{ID}-b7ad6b7169203331-00")).unwrap();
        let child = trace.child().unwrap();
        let child = child.to_str().unwrap();
        assert_eq!(trace.id().to_string(), ID);
        assert_eq!(Trace::following(child).map(Trace::id), Some(trace.id()));
        assert!(!child.contains("b7ad6b7169203331") && child.ends_with("-00"), "{child}");
    }

    #[test]
    fn a_state_goes_only_with_its_own_trace() {
        let parent = format!("00-{ID}-b7ad6b7169203331-01");
        let lines = [(TRACEPARENT, parent.as_str()), (TRACESTATE, "a=1"), (TRACESTATE, "b=2")];
        let headers = lines.into_iter().map(|(name, value)| (name, value.parse().unwrap())).collect();
        assert_eq!(Trace::following(&parent).unwrap().state_in(&headers).unwrap().1, "a=1,b=2");
        assert_eq!(Trace::new().state_in(&headers), None);
    }

    #[test]
    fn a_later_version_may_have_more_fields() {
        assert!(Trace::following(&format!("01-{ID}-b7ad6b7169203331-09-more")).is_some());
    }

    #[test]
    fn a_malformed_header_names_no_trace() {
        for header in [
            String::new(),
            format!("ff-{ID}-b7ad6b7169203331-01"),
            format!("00-{ID}-b7ad6b7169203331-01-more"),
            format!("00-{ID}-0000000000000000-01"),
            format!("00-{}-b7ad6b7169203331-01", "0".repeat(32)),
            format!("00-{}-b7ad6b7169203331-01", ID.to_uppercase()),
            format!("00-+{}-b7ad6b7169203331-01", &ID[1..]),
        ] {
            assert_eq!(Trace::following(&header), None, "{header}");
        }
    }
}
