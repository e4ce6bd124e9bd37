//! Bytes into operations. Nothing above this module knows a description's version or syntax.
//!
//! Real descriptions are often invalid, and their users cannot fix them. So a fault costs at most the operation that
//! it is in, and becomes a [`Finding`].

mod document;
mod effort;
mod error;
mod expansion;
mod files;
mod finding;
mod json;
pub mod json_path;
mod keywords;
mod landmarks;
mod load;
mod model;
mod overlay;
mod pattern;
mod read;
mod schema;
mod template;
mod yaml;

pub use self::document::Place;
pub use self::effort::metered;
pub use self::error::{Fault, LoadError, SyntaxError};
pub use self::expansion::{Expansion, Multiplied};
pub use self::finding::{Finding, Severity};
pub use self::load::{Fetched, Fetcher, load};
pub use self::model::{
    Body, Content, Description, Encoding, Location, Operation, Parameter, Requirement, SchemeKind, SecurityScheme,
    Server, Style, Styling, Tag,
};
pub use self::schema::{Additional, Schema, SchemaRef, Shape, Types};
pub use self::template::{Piece, Template};
