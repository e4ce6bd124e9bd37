//! Names for files and folders, made from text that others chose.

use std::fmt::Write;
use std::sync::LazyLock;

use http::HeaderMap;
use http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use percent_encoding::percent_decode;
use regex::bytes::{Regex, RegexBuilder};
use ring::digest::{SHA256, digest};
use url::Url;

use crate::net::media_type;
use crate::secrets::Secrets;
use crate::text::encoding::decode;
use crate::text::escape::misleads;
use crate::text::utf8::prefix;

/// In bytes. File systems take 255, and a number may yet be added.
const MAX_STEM_LENGTH: usize = 150;
const MAX_EXTENSION_LENGTH: usize = 10;
const MAX_CALLER_LENGTH: usize = 64;

/// One parameter of a `Content-Disposition`: its name, and its value with or without quotes.
static PARAMETER: LazyLock<Option<Regex>> = LazyLock::new(|| {
    RegexBuilder::new(r#"([\w*]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^;]*))"#).unicode(false).build().ok()
});

/// The name that a reply gives itself, or else the end of its URL, as one part of a path that every system takes.
pub fn download_name(headers: &HeaderMap, url: &Url, secrets: &Secrets) -> String {
    let of_url = || percent_decoded(url.path().trim_end_matches('/').rsplit('/').next().unwrap_or_default().as_bytes());
    let given = headers.get(CONTENT_DISPOSITION).and_then(|value| disposition_name(value.as_bytes()));
    let given = secrets.scrub(&given.unwrap_or_else(of_url)).replace("\\\"", "\"");
    let last = given.rsplit(['/', '\\']).next().unwrap_or_default();
    let name = last.replace(|c| misleads(c) || r#"<>:"|?*~"#.contains(c), "_");
    let (stem, extension) = split(name.trim_matches(|c: char| c == '.' || c.is_whitespace()));
    let stem = if stem.is_empty() { "download" } else { prefix(stem, MAX_STEM_LENGTH) };
    let of_type = || usual_extension(headers.get(CONTENT_TYPE)?.to_str().ok()?);
    extension.or_else(of_type).map_or_else(|| stem.to_owned(), |it| format!("{stem}.{it}"))
}

/// `filename*` (RFC 8187) beats `filename`.
fn disposition_name(header: &[u8]) -> Option<String> {
    let value = |name: &str| {
        let mut all = PARAMETER.as_ref()?.captures_iter(header);
        let found = all.find(|found| found[1].eq_ignore_ascii_case(name.as_bytes()))?;
        Some(found.get(2).or(found.get(3))?.as_bytes()).filter(|value| !value.is_empty())
    };
    let encoded = value("filename*").and_then(|value| value.splitn(3, |&byte| byte == b'\'').last());
    encoded.or_else(|| value("filename")).map(percent_decoded)
}

fn percent_decoded(bytes: &[u8]) -> String {
    decode(percent_decode(bytes).collect::<Vec<_>>(), None).text.into_owned()
}

pub fn usual_extension(media_type: &str) -> Option<&'static str> {
    let essence = media_type::essence(media_type);
    let known = mime_guess::get_mime_extensions_str(essence).filter(|_| essence != media_type::BYTES)?;
    // They are in alphabetical order, and the usual one is mostly the subtype.
    known
        .iter()
        .find(|extension| **extension == "txt" || essence.ends_with(&format!("/{extension}")))
        .or(known.first())
        .copied()
}

fn split(name: &str) -> (&str, Option<&str>) {
    let parts = name.rsplit_once('.').filter(|(_, extension)| extension.len() <= MAX_EXTENSION_LENGTH);
    parts.map_or((name, None), |(stem, extension)| (stem, Some(extension)))
}

/// `report.tar.gz`, `report-2.tar.gz`, and so on.
pub(super) fn numbered(name: &str, copy: usize) -> String {
    let end = name.rfind(".tar.").unwrap_or(split(name).0.len());
    if copy == 1 { name.to_owned() } else { format!("{}-{copy}{}", &name[..end], &name[end..]) }
}

/// The name of a caller's folder. Unless the name is plain and `is_unique`, a digest of `id` follows it.
pub fn caller_folder(name: &str, is_unique: bool, id: &str) -> String {
    // Some file systems do not tell capitals from small letters.
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || matches!(c, '-' | '_');
    let mut folder = prefix(&name.to_ascii_lowercase().replace(|c| !is_plain(c), "_"), MAX_CALLER_LENGTH).to_owned();
    if !is_unique || folder != name || name.is_empty() {
        folder.push('+');
        digest(&SHA256, id.as_bytes()).as_ref().iter().take(16).for_each(|byte| _ = write!(folder, "{byte:02x}"));
    }
    folder
}

#[cfg(test)]
mod tests {
    use http::HeaderValue;

    use super::*;

    #[test]
    fn a_download_gets_the_name_that_the_service_gives_as_one_plain_part() {
        let url = Url::parse("http://a.test/files/annual%20report/").unwrap();
        for (disposition, name) in [
            ("inline", "annual report.pdf"),
            ("attachment; filename=\"\"", "annual report.pdf"),
            ("attachment; FileName=my notes.txt; size=5", "my notes.txt"),
            (r#"attachment; name="filename=x"; filename="a;\"b\".pdf""#, "a;_b_.pdf"),
            ("attachment; filename=e.pdf; filename*=UTF-8''%E2%82%AC.pdf", "€.pdf"),
            ("attachment; filename=\"Größe.pdf\"", "Größe.pdf"),
            ("attachment; filename=\"../../.bashrc\"", "bashrc.pdf"),
            ("attachment; filename=C:\\temp\\a%0Ab.exe", "a_b.exe"),
            ("attachment; filename=..", "download.pdf"),
        ] {
            let headers = [(CONTENT_DISPOSITION, disposition), (CONTENT_TYPE, "application/pdf")];
            let headers = headers.map(|(name, text)| (name, HeaderValue::from_bytes(text.as_bytes()).unwrap()));
            assert_eq!(download_name(&HeaderMap::from_iter(headers), &url, &Secrets::default()), name, "{disposition}");
        }
    }

    #[test]
    fn callers_whose_names_look_alike_get_different_folders() {
        assert_eq!(caller_folder("ann", true, "1"), "ann");
        assert!(caller_folder("../Ann", true, "2").starts_with("___ann+"));
        let folders = [("ann", true, "1"), ("Ann", true, "2"), ("ann", false, "3"), ("ann", false, "4")];
        let folders = folders.map(|(name, is_unique, id)| caller_folder(name, is_unique, id));
        assert_eq!(std::collections::HashSet::from(folders).len(), 4);
    }
}
