//! What both formats need to know of HTTP.

use http::HeaderName;

use crate::config::Setting;
use crate::net::header::belongs_to_the_connection;
use crate::net::media_type;

/// The name of a header that a step may set.
pub fn own_header(name: &str) -> Result<HeaderName, String> {
    let header = HeaderName::parse(name).map_err(|error| error.to_string())?;
    if belongs_to_the_connection(header.as_str()) {
        return Err(format!("the header `{name}` belongs to the connection"));
    }
    Ok(header)
}

/// What a media type means for the way in which values enter a body.
#[derive(Clone, Copy, PartialEq)]
pub enum Syntax {
    Json,
    Form,
    Xml,
    Other,
}

impl Syntax {
    pub fn of(media_type: &str) -> Self {
        match media_type::essence(media_type).to_ascii_lowercase().rsplit(['/', '+']).next() {
            _ if media_type::is_json(media_type) => Self::Json,
            _ if media_type::is_form(media_type) => Self::Form,
            Some("xml" | "html") => Self::Xml,
            _ => Self::Other,
        }
    }
}
