//! Bytes into operations. Nothing above this module knows a description's version or syntax.
//!
//! Real descriptions are often invalid, and their users cannot fix them. So a mistake costs at most the operation
//! that it is in, and becomes a [`Finding`].

mod document;
mod error;
mod expansion;
mod json;
pub mod json_path;
mod keywords;
mod load;
mod model;
mod overlay;
mod pattern;
pub mod quirks;
mod read;
mod references;
mod schema;
mod template;
mod yaml;

pub use self::document::NodeId;
pub use self::error::{BoxError, Finding, LoadError, LoadErrorKind, Severity, SyntaxError};
pub use self::expansion::{Expansion, ExpansionError, Meter};
pub use self::load::{Fetched, Fetcher, load};
pub use self::model::{
    Body, Content, Description, Encoding, Location, OAuthUrls, Operation, Parameter, Requirement, SchemeKind,
    SecurityScheme, Server, Style, Styling, Tag,
};
pub use self::quirks::{Quirk, Quirks};
pub use self::schema::{Additional, Schema, SchemaRef, Shape, Types};
pub use self::template::{PathTemplate, Piece};
