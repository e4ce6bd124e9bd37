//! Which tools need the identifiers of a kind of thing, and which supply them.
//!
//! A kind is a noun: `/shelves/{id}` and `shelf_id` both need a `shelf`. Descriptions almost never say where an
//! identifier comes from, so that is read from paths and from the shapes of replies.

use foldhash::HashMap;
use http::Method;

use super::lexicon::{self, Concepts};
use super::profile::{ArgumentProfile, Profile, ReplyObject};
use super::verbs::{Verb, names_a_read};
use super::words::{Term, Vocabulary, words};

/// How far a supplier is trusted where the evidence is indirect. Each level of nesting in a reply costs as much.
pub const INDIRECT: f32 = 0.5;

/// A tool's place among the others.
#[derive(Default)]
pub struct Links {
    /// The kinds whose identifiers it takes, outermost first.
    pub needs: Vec<Term>,
    /// The kinds whose identifiers it returns, each with the strength of the evidence.
    pub supplies: Vec<(Term, f32)>,
    /// It looks things up by their words.
    pub finds: bool,
    /// It finds things, and its path does not say of what kind.
    pub finds_anything: bool,
    /// It changes nothing, which is so of many a POST that searches or lists.
    pub reads: bool,
}

/// The segments of a path, without those that only say that this is an API.
pub fn segments(path: &str) -> Vec<&str> {
    let is_version = |segment: &str| {
        let number = segment.strip_prefix('v').unwrap_or(segment);
        number.starts_with(|c: char| c.is_ascii_digit())
            && (segment.starts_with('v') || !number.contains(char::is_alphabetic))
    };
    path.split('/').filter(|&segment| !(matches!(segment, "" | "api" | "rest") || is_version(segment))).collect()
}

/// The terms of the segments' fixed parts.
pub fn nouns(segments: &[&str], vocabulary: &mut Vocabulary) -> Vec<Term> {
    let fixed = segments.iter().map(|segment| segment.rsplit('}').next().unwrap_or(segment));
    fixed.flat_map(|text| vocabulary.learn(text.trim_end_matches(".json"))).collect()
}

impl Links {
    pub fn of(profile: &Profile, verb: Option<Verb>, vocabulary: &mut Vocabulary, concepts: &Concepts) -> Self {
        let segments = segments(&profile.path);
        let all_nouns = nouns(&segments, vocabulary);
        let title = [vocabulary.learn(&profile.name), vocabulary.learn(&profile.summary)].concat();
        let is_post = profile.method == Some(Method::POST);
        let says_search = title.contains(&concepts.search) || all_nouns.contains(&concepts.search);
        let takes_words = profile.arguments.iter().any(|argument| lexicon::is_search_argument(&argument.name));
        let may_list = profile.reply.is_list || profile.reply.objects.is_empty();
        let finds = if profile.reads {
            may_list && (takes_words || says_search)
        } else {
            is_post && profile.reply.is_list && says_search
        };

        // `POST /messages/{id}/read` marks a message, and `POST /filter` may make a filter.
        let ends_in_a_read = matches!(segments[..], [.., "list"])
            || matches!(segments[..], [.., before, last] if !before.contains('{') && names_a_read(last));
        let reads_by_name = verb.map_or(ends_in_a_read, |verb| {
            let opens = |text: &str| words(text).first().is_some_and(|first| first.starts_with(verb.word));
            verb.reads && (ends_in_a_read || opens(&profile.name) || opens(&profile.summary))
        });

        let mut links = Self {
            finds,
            finds_anything: finds && all_nouns == [concepts.search],
            reads: profile.reads || finds || (is_post && reads_by_name),
            ..Self::default()
        };
        for argument in &profile.arguments {
            let kind = needed_kind(argument, profile.reads, &segments, vocabulary, concepts);
            links.needs.extend(kind.filter(|kind| !links.needs.contains(kind)));
        }
        if links.reads || is_post {
            // What follows the last identifier in a path is what the operation lists or creates.
            let is_choice = |segment: &str| profile.arguments.iter().any(|a| !a.choices.is_empty() && a.fills(segment));
            let tail = segments.rsplit(|segment| segment.contains('{') && !is_choice(segment)).next().unwrap_or(&[]);
            links.supply(nouns(tail, vocabulary), 1.0);
        }
        if links.reads {
            links.supply_what_is_read(profile, vocabulary);
            if segments.last().is_some_and(|last| lexicon::is_the_caller(last)) {
                links.supply([concepts.user], 1.0);
            }
        }
        links.supplies.retain(|(kind, _)| !concepts.reading.contains(kind));
        links
    }

    fn supply_what_is_read(&mut self, profile: &Profile, vocabulary: &mut Vocabulary) {
        for object in profile.reply.objects.iter().filter(|object| object.has_id()) {
            self.supply(vocabulary.learn(&object.name).pop(), INDIRECT.powi(object.depth.into()));
        }
        if profile.reply.is_list {
            self.supply(vocabulary.learn(&profile.summary), INDIRECT);
        }
        if self.finds {
            // One search for everything names its kinds in an argument such as `type`.
            let kinds = profile.arguments.iter().filter(|argument| argument.name.to_lowercase().contains("type"));
            for choice in kinds.flat_map(|argument| &argument.choices) {
                self.supply(vocabulary.learn(choice).pop(), 1.0);
            }
        }
    }

    fn supply(&mut self, kinds: impl IntoIterator<Item = Term>, strength: f32) {
        for kind in kinds.into_iter().filter(|kind| !self.needs.contains(kind)) {
            match self.supplies.iter_mut().find(|(known, _)| *known == kind) {
                Some((_, known)) => *known = known.max(strength),
                None => self.supplies.push((kind, strength)),
            }
        }
    }
}

fn needed_kind(
    argument: &ArgumentProfile,
    reads: bool,
    segments: &[&str],
    vocabulary: &mut Vocabulary,
    concepts: &Concepts,
) -> Option<Term> {
    if !argument.choices.is_empty() {
        return None;
    }
    let terms = vocabulary.learn(&argument.name);
    let own_noun = terms.iter().rev().copied().find(|&term| !concepts.identifies(term));
    let place = segments.iter().position(|segment| argument.fills(segment));
    // In `/repos/{owner}/{repo}`, whatever supplies the last part of the key supplies it all.
    if place.and_then(|place| segments.get(place + 1)).is_some_and(|next| next.starts_with('{')) {
        return None;
    }
    // A write's bare `ids` is often marked optional only because it may come in the query or in the body.
    let is_needed = argument.required || (!reads && own_noun.is_none());
    if place.is_none() && !(is_needed && concepts.identifiers.contains(terms.last()?)) {
        return None;
    }
    own_noun.or_else(|| nouns(segments.get(..place.unwrap_or(segments.len()))?, vocabulary).pop())
}

/// The fields of each kind of thing, as the tool that reads one such thing by its identifier returns them.
#[derive(Default)]
pub struct Shapes<'a> {
    kinds: Vec<(Term, usize)>,
    /// For a field's name, the places in `kinds` of those that have it.
    by_field: HashMap<&'a str, Vec<usize>>,
}

impl<'a> Shapes<'a> {
    pub fn learn(&mut self, profile: &'a Profile, links: &Links) {
        let (&[kind], Some(object)) = (links.needs.as_slice(), profile.reply.objects.first()) else { return };
        if profile.reads && profile.path.ends_with('}') && object.has_id() && !self.knows(kind) {
            for field in &object.fields {
                self.by_field.entry(field).or_default().push(self.kinds.len());
            }
            self.kinds.push((kind, object.fields.len()));
        }
    }

    pub fn knows(&self, kind: Term) -> bool {
        self.kinds.iter().any(|&(known, _)| known == kind)
    }

    /// Adds the kinds that a reply holds under other names, as `reviewers` holds users.
    pub fn recognise(&self, profile: &Profile, links: &mut Links) {
        if links.reads {
            let near_the_top = profile.reply.objects.iter().filter(|object| object.depth <= 1 && object.has_id());
            links.supply(near_the_top.filter_map(|object| self.most_like(object)), INDIRECT);
        }
    }

    fn most_like(&self, object: &ReplyObject) -> Option<Term> {
        let mut shared = vec![0_usize; self.kinds.len()];
        for &place in object.fields.iter().filter_map(|field| self.by_field.get(field.as_str())).flatten() {
            shared[place] += 1;
        }
        // Nearly everything has an `id` and a `name`, so two fields in common prove nothing.
        let alike = self.kinds.iter().zip(shared).filter(|&(_, shared)| shared >= 3);
        alike.max_by_key(|&(&(_, size), shared)| shared * shared * 1000 / size).map(|(&(kind, _), _)| kind)
    }
}
