//! Keeps a model from writing back what it was shown in the place of a value, which would destroy the real one.

use memchr::memmem;

use super::{CallError, Context};
use crate::upstream::Request;

/// Each placeholder as it is, in a URL or a form, and at the three offsets that it can have in base64.
const MASKED: [&str; 5] = ["[masked]", "%5Bmasked%5D", "W21hc2tlZF", "ttYXNrZWRd", "bbWFza2VkX"];
const REDACTED: [&str; 5] = ["[redacted]", "%5Bredacted%5D", "W3JlZGFjdGVkX", "tyZWRhY3RlZF", "bcmVkYWN0ZWRd"];

pub fn refuse_in_write(request: &Request, context: &Context) -> Result<(), CallError> {
    // Only a caller with a mask is shown `[masked]`, and only a reply that was read whole can be saved with it.
    let has_mask = !context.masks().is_empty();
    let max_file_size = context.generation.config().limits.reply_size as u64;
    let carries = |spellings: &[&str], max_file_size| {
        let test = |bytes: &[u8]| is_in(bytes, spellings);
        test(request.url.as_str().as_bytes())
            || request.headers.values().any(|value| test(value.as_bytes()))
            || request.body.as_ref().is_some_and(|body| body.any_part(max_file_size, &test))
    };
    if has_mask && carries(&MASKED, max_file_size) {
        Err(CallError::Placeholder(MASKED[0]))
    } else if carries(&REDACTED, 0) {
        Err(CallError::Placeholder(REDACTED[0]))
    } else {
        Ok(())
    }
}

pub fn is_masked(query: &str) -> bool {
    is_in(query.as_bytes(), &MASKED)
}

fn is_in(bytes: &[u8], spellings: &[&str]) -> bool {
    spellings.iter().any(|spelling| memmem::find(bytes, spelling.as_bytes()).is_some())
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_STANDARD, Engine};

    use super::*;

    #[test]
    fn a_placeholder_is_found_wherever_it_stands_in_base64() {
        for spellings in [MASKED, REDACTED] {
            for (before, after) in [("", ""), ("é", "~"), ("a", "\n\n"), ("abc", "z")] {
                let encoded = |middle: &str| BASE64_STANDARD.encode([before, middle, after].concat());
                assert!(is_in(encoded(spellings[0]).as_bytes(), &spellings));
                assert!(!is_in(encoded(spellings[0].trim_matches(['[', ']'])).as_bytes(), &spellings));
            }
        }
    }
}
