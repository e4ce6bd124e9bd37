//! The habits by which generators misstate a service, one file for each.
//!
//! A repair never renames a tool or an argument. What it touched is marked with a [`Quirk`], which `check` counts.

mod any_value;
pub mod body_parameters;
pub mod discriminator;
pub mod empty_body;
pub mod files;
mod filled_fields;
pub mod html;
pub mod json_as_string;
pub mod json_lines;
pub mod nulls;
pub mod optional_segments;
pub mod path_values;
pub mod read_posts;
pub mod reply_headers;
pub mod version_header;
pub mod xml;

use super::schema::{SchemaRef, Shape};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quirk {
    NullInText,
    BareObject,
    JsonFormat,
    JsonAsString,
    FilledField,
    Discriminator,
    FileInJson,
    FileInQuery,
    FileAsString,
    UntypedFile,
    FileAsList,
    EmptyBody,
    VersionHeader,
    EncodedPath,
    TwiceEncodedPath,
    SpanningPath,
    ODataString,
    FolderPath,
    OptionalSegment,
    SeveralBodies,
    XmlBody,
    JsonLinesBody,
    FieldsByMediaType,
    ReplyHeaders,
    Html,
}

impl Quirk {
    /// Each with how `check` reports it.
    pub const ALL: [(Self, &str); 25] = [
        (Self::NullInText, "a field whose text says what null does takes null"),
        (Self::BareObject, "a nested schema that says only `type: object` takes any value"),
        (Self::JsonFormat, "a field with `format: json` takes any value"),
        (Self::JsonAsString, "a string body whose text says that it is a JSON object or list takes one"),
        (Self::FilledField, "a field that has a default, or that the service fills, is not required"),
        (Self::Discriminator, "each branch of a discriminator shows its value"),
        (Self::FileInJson, "a file that is described under JSON or a plain form is sent as multipart"),
        (Self::FileInQuery, "a file that is described as a query parameter is sent as multipart"),
        (Self::FileAsString, "a multipart field that is described as a URL or another string also takes a file"),
        (Self::UntypedFile, "a multipart field or a `*/*` body with an empty schema also takes a file"),
        (Self::FileAsList, "a multipart form that is described as a list takes a file"),
        (Self::EmptyBody, "an optional JSON body is sent as {} when it is not given"),
        (Self::VersionHeader, "the default of a version header is sent"),
        (Self::EncodedPath, "a path value that is said to be URL-encoded is encoded only once"),
        (Self::TwiceEncodedPath, "a path value that is said to be encoded twice is sent that way"),
        (Self::SpanningPath, "a path value that spans segments keeps its slashes, and may start with one"),
        (Self::ODataString, "an apostrophe in an OData string is doubled"),
        (Self::FolderPath, "a folder's path may be empty in a read"),
        (Self::OptionalSegment, "the brackets around an optional part of the path are resolved"),
        (Self::SeveralBodies, "several `in: body` parameters make one object"),
        (Self::XmlBody, "an XML body shows its elements"),
        (Self::JsonLinesBody, "a JSON Lines body shows its lines, and takes a list"),
        (Self::FieldsByMediaType, "media types with different fields say which go together"),
        (Self::ReplyHeaders, "the declared headers of a reply are shown"),
        (Self::Html, "HTML is stripped from the texts"),
    ];
}

/// A set of quirks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Quirks(u32);

impl Quirks {
    pub fn has(self, quirk: Quirk) -> bool {
        self.0 & (1 << quirk as u32) != 0
    }

    pub fn add(&mut self, quirk: Quirk) {
        self.add_if(quirk, true);
    }

    pub fn add_if(&mut self, quirk: Quirk, applies: bool) {
        self.0 |= u32::from(applies) << quirk as u32;
    }

    pub fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// Repairs one level of a request body's schema.
pub(super) fn repair_schema(shape: &mut Shape<'_>, schema: &SchemaRef<'_>) {
    any_value::repair(shape, schema);
    filled_fields::repair(shape, schema.usage);
    nulls::repair(shape, schema.usage);
}

/// The words of a sentence or an identifier, in lower case.
fn words(text: &str) -> Vec<String> {
    let camel_case =
        text.as_bytes().chunk_by(|before, next| !(before.is_ascii_lowercase() && next.is_ascii_uppercase()));
    let words = camel_case.flat_map(|run| run.split(|byte| !byte.is_ascii_alphanumeric()));
    words.filter(|word| !word.is_empty()).map(|word| String::from_utf8_lossy(word).to_ascii_lowercase()).collect()
}

fn sentences(text: &str) -> impl Iterator<Item = &str> {
    text.split("\n\n").flat_map(|paragraph| paragraph.split(". ")).flat_map(|part| part.split(".\n"))
}

/// Whether `word` is among the space-separated words of `list`.
fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}
