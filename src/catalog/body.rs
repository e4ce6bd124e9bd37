//! Which of a body's media types are offered, and how each is written.

use foldhash::HashSet;
use http::Method;
use serde_json::{Value, json};

use crate::net::media_type::{self, BYTES, FORM, JSON, MULTIPART, is_json};
use crate::openapi::quirks::{files, json_as_string, json_lines};
use crate::openapi::{Additional, Body, Content, Encoding, Meter, Operation, Quirk, Quirks, Schema, Shape, Types};

const JSON_PATCH: &str = "application/json-patch+json";
const MERGE_PATCH: &str = "application/merge-patch+json";

/// The fields of a file argument.
pub const FILE_FIELDS: [&str; 4] = ["filename", "content_type", "base64", "text"];
/// How far unions and arrays are searched for a file.
const MAX_FILE_DEPTH: usize = 3;

/// How a body's value becomes bytes. Where an operation takes several, the first of these is preferred.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Format {
    Json,
    Form,
    Multipart,
    /// The value is a string.
    Text,
    /// The value is `{filename?, content_type?, base64 | text}`.
    File,
}

/// One way to send a body.
#[derive(Clone)]
pub struct BodyVariant {
    pub content: Content,
    /// With no wildcard.
    pub media_type: String,
    pub format: Format,
    /// The fields of a multipart form that may hold files.
    pub files: Vec<String>,
    /// The types of value that it takes. Empty where any will do.
    pub types: Types,
    /// Whether the description says nothing of its value.
    pub takes_anything: bool,
    /// The fields that it has to have.
    pub required: Vec<String>,
    /// Those of `files` that are described as something else, and still take that too.
    pub files_or_values: Vec<String>,
    /// The names of its fields, where there are other variants to tell it from.
    pub fields: Vec<String>,
    /// It is offered only because of a repair.
    pub is_added: bool,
    pub quirks: Quirks,
}

/// The variants that differ in meaning, the default first.
pub fn variants(body: &Body, operation: &Operation, meter: &Meter) -> Vec<BodyVariant> {
    let mut all: Vec<_> = body.contents.iter().map(|content| BodyVariant::new(content, body, meter)).collect();
    // Stripe gives each GET a form that may hold nothing.
    all.retain(|variant| body.required || !variant.takes_nothing(meter));
    // ASP.NET lists JSON Patch for every body that takes JSON.
    if operation.method != Method::PATCH && all.iter().any(|variant| variant.essence() == JSON) {
        all.retain(|variant| !variant.is_patch());
    }
    all.sort_by_key(BodyVariant::rank);
    let mut kept: Vec<BodyVariant> = Vec::new();
    for mut variant in all {
        variant.is_added = !kept.iter().all(|earlier| variant.differs_from(earlier));
        let is_for_file = variant.format == Format::Multipart && files::is_form_for_file(operation, variant.types);
        variant.quirks.add_if(Quirk::FileAsList, is_for_file);
        if !variant.is_added || is_for_file || kept.iter().all(|earlier| variant.has_more_than(earlier)) {
            kept.push(variant.with_fitting_schema(meter));
        }
    }
    if kept.iter().all(|variant| variant.format <= Format::Form) {
        // It reads again what has been counted, and so must not take a description past the limit.
        let for_files = kept.first().and_then(|first| first.for_files(&Meter::per_operation()));
        kept.extend(for_files);
    }
    kept
}

impl BodyVariant {
    fn new(content: &Content, body: &Body, meter: &Meter) -> Self {
        let shape = content.schema.as_ref().map(|schema| schema.read(meter)).unwrap_or_default();
        let declared = essence(&content.media_type);
        let format = format_of(&declared, &shape);
        let media_type = match format {
            _ if !declared.contains('*') && declared.contains('/') => content.media_type.trim(),
            Format::Json => JSON,
            Format::Multipart => MULTIPART,
            Format::Text => "text/plain",
            Format::Form | Format::File => BYTES,
        };
        let (mut files, mut files_or_values, mut quirks) = (Vec::new(), Vec::new(), Quirks::default());
        if format == Format::Multipart {
            find_files(&shape, content, MAX_FILE_DEPTH, &mut files);
            let is_beside_json = body.contents.iter().any(|other| is_json(&other.media_type));
            for (name, field) in shape.properties.iter().filter(|(name, _)| !files.iter().any(|file| file == *name)) {
                if let Some(quirk) = files::hidden_in_form(name, field, is_beside_json) {
                    files_or_values.push(name.to_string());
                    quirks.add(quirk);
                }
            }
            files.extend_from_slice(&files_or_values);
        }
        quirks.add_if(Quirk::JsonLinesBody, format == Format::Text && json_lines::is_media_type(&declared));
        let is_mistyped = format == Format::Json && json_as_string::applies(&shape, &body.description);
        quirks.add_if(Quirk::JsonAsString, is_mistyped);
        let fields = shape.properties.keys().filter(|_| body.contents.len() > 1).map(ToString::to_string).collect();
        Self {
            content: Content { schema: content.schema.clone().filter(|_| !is_mistyped), ..content.clone() },
            media_type: media_type.to_owned(),
            format,
            files,
            types: shape.types,
            takes_anything: false,
            required: Vec::new(),
            files_or_values,
            fields,
            is_added: false,
            quirks,
        }
    }

    /// A way to send the files that this variant describes, or may mean, and cannot carry.
    fn for_files(&self, meter: &Meter) -> Option<Self> {
        let mut added = Self { is_added: true, ..self.clone() };
        if self.takes_anything && matches!(essence(&self.content.media_type).as_str(), "*/*" | "application/*") {
            added.quirks.add(Quirk::UntypedFile);
            return Some(Self { media_type: BYTES.to_owned(), format: Format::File, types: Types::OBJECT, ..added });
        }
        let files = Some(files::binary_fields(&self.declared(meter))).filter(|files| !files.is_empty())?;
        added.quirks.add(Quirk::FileInJson);
        Some(Self {
            media_type: MULTIPART.to_owned(),
            format: Format::Multipart,
            files_or_values: files.clone(),
            files,
            ..added
        })
    }

    /// Descriptions give one schema for all their media types, or none, and it need not fit each.
    fn with_fitting_schema(mut self, meter: &Meter) -> Self {
        let replacement = match self.format {
            Format::Json
                if self.essence() == JSON_PATCH
                    && self.types == Types::OBJECT
                    && self.declared(meter).properties.is_empty() =>
            {
                Some(json_patch())
            }
            Format::Multipart if !self.types.is_empty() && !self.types.has(Types::OBJECT) => {
                self.files = vec!["file".to_owned()];
                Some(json!({"properties": {"file": {"type": "file"}}, "additionalProperties": true}))
            }
            _ => None,
        };
        if let Some(schema) = replacement {
            self.content.schema = Schema::from_value(&schema).ok();
        }
        let Shape { types, unions, required, .. } = self.shape(meter);
        let (takes_anything, required) =
            (types.is_empty() && unions.is_empty(), required.into_iter().map(Into::into).collect());
        Self { types, takes_anything, required, ..self }
    }

    fn takes_nothing(&self, meter: &Meter) -> bool {
        let shape = self.declared(meter);
        shape.types == Types::OBJECT && shape.properties.is_empty() && matches!(shape.additional, Additional::Nothing)
    }

    fn declared<'a>(&'a self, meter: &'a Meter) -> Shape<'a> {
        self.content.schema.as_ref().map(|schema| schema.read(meter)).unwrap_or_default()
    }

    /// The schema of the value that the model gives.
    pub fn shape<'a>(&'a self, meter: &'a Meter) -> Shape<'a> {
        let shape = self.declared(meter);
        match self.format {
            Format::Json => shape,
            Format::Form | Format::Multipart => Shape { types: Types::OBJECT, nullable: false, ..shape },
            Format::Text if self.quirks.has(Quirk::JsonLinesBody) => {
                json_lines::shape(self.content.schema.as_ref(), meter)
            }
            Format::Text if shape.types == Types::STRING => shape,
            Format::Text => Shape { types: Types::STRING, description: shape.description, ..Shape::default() },
            Format::File => {
                Shape { types: Types::OBJECT, binary: true, description: shape.description, ..Shape::default() }
            }
        }
    }

    pub fn essence(&self) -> String {
        essence(&self.media_type)
    }

    fn is_patch(&self) -> bool {
        self.format == Format::Json && self.media_type.contains("patch")
    }

    /// In these, null removes a field.
    pub fn is_merge_patch(&self) -> bool {
        self.media_type.contains("merge-patch")
    }

    fn rank(&self) -> (Format, u8) {
        let within_format = match essence(&self.content.media_type).as_str() {
            JSON => 0,
            MERGE_PATCH => 1,
            JSON_PATCH => 5,
            _ if self.is_patch() => 4,
            declared if declared.contains('*') => 3,
            _ => 2,
        };
        (self.format, within_format)
    }

    /// Whether it has a field that `earlier` lacks, or one that may be a file.
    fn has_more_than(&self, earlier: &Self) -> bool {
        let has_other_fields = || {
            let known: HashSet<_> = earlier.fields.iter().collect();
            !known.is_empty() && self.fields.iter().any(|field| !known.contains(field))
        };
        self.format <= Format::Multipart
            && self.essence() != earlier.essence()
            && (!self.files_or_values.is_empty() || has_other_fields())
    }

    /// Whether it can carry something that `earlier` cannot.
    fn differs_from(&self, earlier: &Self) -> bool {
        let declared = essence(&self.content.media_type);
        match self.format {
            _ if self.essence() == earlier.essence() || declared == "*/*" => false,
            Format::Json => self.is_patch() || earlier.is_patch() && declared == JSON,
            Format::Form => false,
            Format::Multipart => self.files.len() > self.files_or_values.len(),
            Format::Text | Format::File if earlier.format >= Format::Text => true,
            // With the same schema, it is only another syntax for the same value.
            Format::Text | Format::File => self.types == Types::STRING && earlier.types != Types::STRING,
        }
    }
}

/// Whether its fields can be top-level arguments.
pub fn is_flat(shape: &Shape<'_>) -> bool {
    shape.types == Types::OBJECT
        && !shape.binary
        && !shape.properties.is_empty()
        && shape.unions.is_empty()
        && matches!(shape.additional, Additional::Unstated | Additional::Nothing)
}

/// In lower case, to be compared.
pub fn essence(media_type: &str) -> String {
    media_type::essence(media_type).to_ascii_lowercase()
}

fn is_text(essence: &str) -> bool {
    const TEXTUAL: [&str; 10] = ["xml", "yaml", "json", "graphql", "sql", "jwt", "javascript", "toml", "csv", "sparql"];
    let is_office_file = essence.contains("openxmlformats");
    essence.starts_with("text/") || (!is_office_file && TEXTUAL.iter().any(|word| essence.contains(word)))
}

fn format_of(essence: &str, shape: &Shape<'_>) -> Format {
    const OPAQUE: [&str; 8] = ["image/", "audio/", "video/", "octet-stream", "pdf", "zip", "x-tar", "openxmlformats"];
    let is_string = shape.types == Types::STRING;
    match essence {
        FORM if is_string || shape.types == Types::ARRAY => Format::Text,
        FORM => Format::Form,
        _ if essence.starts_with("multipart/") => Format::Multipart,
        _ if shape.binary => Format::File,
        // YAML holds JSON, and Kubernetes takes it so.
        "*/*" | "application/*" | "" | "json" | "application/apply-patch+yaml" => Format::Json,
        _ if is_json(essence) => Format::Json,
        _ if is_text(essence) => Format::Text,
        _ if is_string && !OPAQUE.iter().any(|kind| essence.contains(kind)) => Format::Text,
        _ => Format::File,
    }
}

fn find_files(form: &Shape<'_>, content: &Content, depth: usize, files: &mut Vec<String>) {
    for (name, field) in &form.properties {
        if holds_file(&field.read(), is_declared_file(content, name), MAX_FILE_DEPTH) {
            files.push(name.to_string());
        }
    }
    for branch in form.unions.iter().flatten().filter(|_| depth > 0) {
        find_files(&branch.read(), content, depth - 1, files);
    }
}

/// Whether the form gives this field the media type of a file, as OpenAPI 3.1 does in place of `format: binary`.
pub fn is_declared_file(content: &Content, field: &str) -> bool {
    content.fields.iter().any(|(name, encoding)| {
        name == field && matches!(encoding, Encoding::Media(media_type) if !is_text(&essence(media_type)))
    })
}

pub fn is_file(shape: &Shape<'_>, declared: bool) -> bool {
    let is_plain = shape.unions.is_empty() && Types::STRING.has(shape.types);
    shape.binary || (declared && is_plain && !matches!(shape.format.as_deref(), Some("byte" | "base64")))
}

fn holds_file(shape: &Shape<'_>, declared: bool, depth: usize) -> bool {
    let mut parts = shape.items.iter().chain(shape.unions.iter().flatten());
    is_file(shape, declared) || (depth > 0 && parts.any(|part| holds_file(&part.read(), declared, depth - 1)))
}

fn json_patch() -> Value {
    let step = json!({
        "op": {"enum": ["add", "remove", "replace", "move", "copy", "test"], "type": "string"},
        "path": {"type": "string"},
        "from": {"type": "string"},
        "value": {},
    });
    json!({"type": "array", "description": "JSON Patch", "items": {"required": ["op", "path"], "properties": step}})
}
