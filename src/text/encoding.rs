//! Bytes into text. Files, descriptions and replies all go through [`decode`].

use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};

/// How many bytes a guess is based on, counted from the first that is not ASCII.
const SAMPLE_SIZE: usize = 64 << 10;

pub struct Decoded<'a> {
    pub text: Cow<'a, str>,
    pub encoding: &'static Encoding,
    /// Nothing named the encoding, and the bytes are not UTF-8.
    pub is_guessed: bool,
    /// Some bytes were not valid in the encoding, and became U+FFFD.
    pub is_damaged: bool,
}

/// A byte order mark decides the encoding, or else `declared`, or else the bytes. Valid UTF-8 is not copied.
pub fn decode<'a>(bytes: impl Into<Cow<'a, [u8]>>, declared: Option<&'static Encoding>) -> Decoded<'a> {
    let bytes = bytes.into();
    let named = Encoding::for_bom(&bytes).map(|(encoding, _)| encoding).or(declared);
    let encoding = named.unwrap_or_else(|| detect(&bytes));
    let (text, is_damaged) = match bytes {
        Cow::Borrowed(bytes) => encoding.decode_with_bom_removal(bytes),
        Cow::Owned(bytes) => match encoding.decode_with_bom_removal(&bytes) {
            (Cow::Borrowed(text), false) if text.len() == bytes.len() => {
                (String::from_utf8(bytes).unwrap_or_default().into(), false)
            }
            (text, is_damaged) => (text.into_owned().into(), is_damaged),
        },
    };
    Decoded { text, encoding, is_guessed: named.is_none() && encoding != UTF_8, is_damaged }
}

fn detect(bytes: &[u8]) -> &'static Encoding {
    if Encoding::utf8_valid_up_to(bytes) == bytes.len() || is_mostly_utf_8(bytes) {
        return UTF_8;
    }
    let sample = &bytes[..bytes.len().min(Encoding::ascii_valid_up_to(bytes) + SAMPLE_SIZE)];
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(sample, sample.len() == bytes.len());
    detector.guess(None, Utf8Detection::Deny)
}

/// The detector rules UTF-8 out at the first bad byte, which would garble all of a text that was merely cut short.
fn is_mostly_utf_8(bytes: &[u8]) -> bool {
    let (mut whole, mut broken) = (0_usize, 0_usize);
    for chunk in bytes.utf8_chunks() {
        whole += chunk.valid().chars().filter(|character| !character.is_ascii()).count();
        broken += usize::from(!chunk.invalid().is_empty());
    }
    whole >= broken
}

#[cfg(test)]
mod tests {
    use encoding_rs::{GBK, SHIFT_JIS, WINDOWS_1251, WINDOWS_1252};

    use super::*;

    #[test]
    fn a_legacy_encoding_is_detected_and_marked_as_a_guess() {
        for (encoding, text) in [
            (WINDOWS_1252, "summary: Größe ändern"),
            (WINDOWS_1251, "summary: Список всех заказов"),
            (SHIFT_JIS, "summary: すべての注文を表示する"),
            (GBK, "summary: 查询所有订单的详细信息"),
        ] {
            let decoded = decode(encoding.encode(text).0, None);
            assert_eq!((&*decoded.text, decoded.is_guessed, decoded.is_damaged), (text, true, false));
        }
    }

    #[test]
    fn a_byte_order_mark_beats_the_declared_encoding() {
        for bytes in [&b"\xef\xbb\xbf\xc3\xa9"[..], b"\xff\xfe\xe9\0", b"\xfe\xff\0\xe9"] {
            let decoded = decode(bytes.to_vec(), Some(GBK));
            assert_eq!((&*decoded.text, decoded.is_guessed), ("é", false));
        }
    }

    #[test]
    fn utf_8_that_was_cut_short_stays_utf_8() {
        let decoded = decode(&"犬と猫".as_bytes()[..8], None);
        assert_eq!((&*decoded.text, decoded.is_damaged), ("犬と\u{fffd}", true));
    }
}
