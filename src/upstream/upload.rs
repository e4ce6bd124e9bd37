//! A request's body. The files in it are read only while it is sent, a piece at a time.

use std::borrow::Cow;
use std::future::ready;
use std::io;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use futures_util::TryFutureExt;
use futures_util::stream::{self, Stream, StreamExt, TryStreamExt};
use memchr::memmem;
use percent_encoding::percent_encode_byte;
use ring::digest::{Context, Digest, SHA256};
use tokio::sync::OnceCell;

use crate::files::LocalFile;

/// A multiple of three, so that each piece is base64 by itself.
const PIECE_SIZE: usize = 192 << 10;

#[derive(Clone, Debug)]
pub enum RequestBody {
    Whole(Bytes),
    Streamed(Arc<StreamedBody>),
}

#[derive(Debug)]
pub struct StreamedBody {
    pub segments: Vec<Segment>,
    digest: OnceCell<Digest>,
}

#[derive(Clone, Debug)]
pub enum Segment {
    Bytes(Bytes),
    Upload(Upload),
}

/// A file in a body.
#[derive(Clone, Debug)]
pub struct Upload {
    pub source: UploadSource,
    pub encoding: UploadEncoding,
}

#[derive(Clone, Debug)]
pub enum UploadSource {
    File(Arc<LocalFile>),
    Kept { handle: String, data: Bytes },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UploadEncoding {
    Raw,
    Base64,
    /// Base64 in a form. Every character is percent-encoded, so that the length is known beforehand.
    FormBase64,
}

impl<T: Into<Bytes>> From<T> for RequestBody {
    fn from(bytes: T) -> Self {
        Self::Whole(bytes.into())
    }
}

impl RequestBody {
    /// Puts each upload where its placeholder stands. `None` where one of them does not stand there exactly once.
    pub fn with_uploads(&self, uploads: Vec<(String, Upload)>) -> Option<Self> {
        let template = self.as_bytes()?;
        let place = |(placeholder, upload): (String, Upload)| {
            let mut found = memmem::find_iter(template, &placeholder);
            let start = found.next().filter(|_| found.next().is_none())?;
            Some((start..start + placeholder.len(), upload))
        };
        let mut places = uploads.into_iter().map(place).collect::<Option<Vec<_>>>()?;
        places.sort_by_key(|(place, _)| place.start);
        let (mut segments, mut end) = (Vec::new(), 0);
        for (place, upload) in places {
            segments.extend([Segment::Bytes(template.slice(end..place.start)), Segment::Upload(upload)]);
            end = place.end;
        }
        segments.push(Segment::Bytes(template.slice(end..)));
        segments.retain(|segment| !matches!(segment, Segment::Bytes(bytes) if bytes.is_empty()));
        Some(Self::Streamed(StreamedBody { segments, digest: OnceCell::new() }.into()))
    }

    /// `None` where it holds a file.
    pub fn as_bytes(&self) -> Option<&Bytes> {
        if let Self::Whole(bytes) = self { Some(bytes) } else { None }
    }

    pub fn size(&self) -> u64 {
        let size = |segment: &Segment| match segment {
            Segment::Bytes(bytes) => bytes.len() as u64,
            Segment::Upload(Upload { source, encoding }) => encoding.size_of(source.size()),
        };
        match self {
            Self::Whole(bytes) => bytes.len() as u64,
            Self::Streamed(body) => body.segments.iter().map(size).sum(),
        }
    }

    /// For a person: the body with each file's name and size in the place of its content.
    pub fn outline(&self) -> Cow<'_, [u8]> {
        let shown = |segment: &Segment| match segment {
            Segment::Bytes(bytes) => bytes.to_vec(),
            Segment::Upload(upload) => format!("<{}>", upload.source).replace('"', "'").into_bytes(),
        };
        match self {
            Self::Whole(bytes) => Cow::Borrowed(bytes),
            Self::Streamed(body) => body.segments.iter().flat_map(shown).collect(),
        }
    }

    /// Whether `test` finds a few bytes anywhere in it. Files over `max_file_size` are not read.
    pub fn any_part(&self, max_file_size: u64, test: &dyn Fn(&[u8]) -> bool) -> bool {
        const OVERLAP: usize = 64;
        let is_in = |segment: &Segment| match segment {
            Segment::Bytes(data) | Segment::Upload(Upload { source: UploadSource::Kept { data, .. }, .. }) => {
                test(data)
            }
            Segment::Upload(Upload { source, .. }) => {
                let mut offsets = (0..source.size()).step_by(PIECE_SIZE - OVERLAP);
                source.size() <= max_file_size
                    && offsets.any(|offset| source.read(offset).is_ok_and(|piece| test(&piece)))
            }
        };
        match self {
            Self::Whole(bytes) => test(bytes),
            Self::Streamed(body) => body.segments.iter().any(is_in),
        }
    }

    /// The bytes to send.
    pub fn pieces(&self) -> impl Stream<Item = io::Result<Bytes>> + Send + use<> {
        pieces(match self {
            Self::Whole(bytes) => vec![Segment::Bytes(bytes.clone())],
            Self::Streamed(body) => body.segments.clone(),
        })
    }
}

impl StreamedBody {
    /// A signature covers the body and is sent before it, so the files are read once more.
    pub(super) async fn compute_digest(&self) -> io::Result<()> {
        let add = |mut context: Context, piece: Bytes| {
            context.update(&piece);
            ready(Ok(context))
        };
        let compute = || pieces(self.segments.clone()).try_fold(Context::new(&SHA256), add).map_ok(Context::finish);
        self.digest.get_or_try_init(compute).await.map(drop)
    }

    /// Its SHA-256, once that is computed.
    pub fn digest(&self) -> Option<&[u8]> {
        self.digest.get().map(Digest::as_ref)
    }
}

fn pieces(segments: Vec<Segment>) -> impl Stream<Item = io::Result<Bytes>> + Send {
    stream::iter(segments).flat_map(|segment| match segment {
        Segment::Bytes(bytes) => stream::iter([Ok(bytes)]).boxed(),
        Segment::Upload(upload) => {
            let offsets = (0..upload.source.size()).step_by(PIECE_SIZE);
            stream::iter(offsets).then(move |offset| upload.clone().piece(offset)).boxed()
        }
    })
}

impl Upload {
    async fn piece(self, offset: u64) -> io::Result<Bytes> {
        let read = move || Ok(self.encoding.apply(self.source.read(offset)?));
        tokio::task::spawn_blocking(read).await?
    }
}

impl UploadSource {
    pub fn size(&self) -> u64 {
        match self {
            Self::File(file) => file.size,
            Self::Kept { data, .. } => data.len() as u64,
        }
    }

    fn read(&self, offset: u64) -> io::Result<Bytes> {
        match self {
            Self::File(file) => file.read(offset, PIECE_SIZE).map(Bytes::from),
            Self::Kept { data, .. } => {
                let start = usize::try_from(offset).map_err(io::Error::other)?;
                Ok(data.slice(start..data.len().min(start + PIECE_SIZE)))
            }
        }
    }
}

impl std::fmt::Display for UploadSource {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::File(file) => write!(formatter, "the file {}, {} bytes", file.path, file.size),
            Self::Kept { handle, data } => write!(formatter, "the kept result {handle}, {} bytes", data.len()),
        }
    }
}

impl UploadEncoding {
    fn size_of(self, size: u64) -> u64 {
        match self {
            Self::Raw => size,
            Self::Base64 => size.div_ceil(3) * 4,
            Self::FormBase64 => Self::Base64.size_of(size) * 3,
        }
    }

    fn apply(self, piece: Bytes) -> Bytes {
        match self {
            Self::Raw => piece,
            Self::Base64 => STANDARD.encode(piece).into(),
            Self::FormBase64 => STANDARD.encode(piece).bytes().map(percent_encode_byte).collect::<String>().into(),
        }
    }
}
