//! The inverted index: for each term, the tools that hold it and how strongly (BM25F).

use foldhash::HashMap;
use http::Method;

use super::lexicon::{self, Concepts};
use super::links::{self, INDIRECT, Links, Shapes};
use super::profile::Profile;
use super::verbs::{Verb, names_a_read};
use super::words::{Term, Vocabulary, words};
use crate::config::ApiId;

/// The weights of a tool's title (name, path, summary), prose, arguments and reply fields.
const FIELD_WEIGHTS: [f32; 4] = [2.0, 1.0, 0.25, 0.3];
/// BM25's `k1` and `b`.
const SATURATION: f32 = 1.2;
const LENGTH_PENALTY: f32 = 0.5;

/// How often each term stands in one field of one tool.
type Field = HashMap<Term, f32>;

/// What ranking asks of a tool besides its terms.
#[expect(clippy::struct_excessive_bools, reason = "each is a separate signal for ranking")]
pub struct IndexedTool {
    pub api: ApiId,
    pub links: Links,
    pub path: Vec<Term>,
    /// The terms of its path and summary: a request for this tool tends to say most of them.
    pub headline: Vec<Term>,
    /// For a deletion, the verb that it goes by, such as `unfollow`.
    pub deletes: Option<Term>,
    /// The verb in its summary or name, such as `list`.
    pub verb: Option<Verb>,
    /// The last noun of its path, and whether the path ends in the identifier of one such thing.
    pub resource: Option<Term>,
    pub is_item: bool,
    /// Its path ends in a plural.
    pub is_plural: bool,
    pub deprecated: bool,
    /// It leads from one thing to things of another kind that can be read in turn.
    pub bridges: bool,
}

/// Tools are known by their place in the list that the index was built from.
pub struct Index {
    pub(super) vocabulary: Vocabulary,
    pub(super) concepts: Concepts,
    pub(super) entries: Vec<IndexedTool>,
    /// By term: each tool that has it, with its saturated frequency.
    pub(super) postings: Vec<Vec<(usize, f32)>>,
    /// By term: its inverse document frequency.
    pub(super) idf: Vec<f32>,
    /// By API and kind: each tool that supplies it, with the strength of the evidence.
    pub(super) suppliers: HashMap<(ApiId, Term), Vec<(usize, f32)>>,
    pub(super) by_name: HashMap<String, usize>,
}

impl Index {
    pub fn of(profiles: &[Profile]) -> Self {
        let mut vocabulary = Vocabulary::default();
        let concepts = Concepts::new(&mut vocabulary);
        let mut entries: Vec<IndexedTool> =
            profiles.iter().map(|profile| entry(profile, &mut vocabulary, &concepts)).collect();
        recognise_shapes(profiles, &mut entries);
        let fields: Vec<_> = profiles
            .iter()
            .zip(&entries)
            .map(|(profile, entry)| fields(profile, entry, &mut vocabulary, &concepts))
            .collect();
        let (postings, idf) = invert(&fields, vocabulary.len());
        let by_name = profiles.iter().enumerate().map(|(tool, profile)| (profile.name.clone(), tool)).collect();
        Self { suppliers: suppliers(&entries), vocabulary, concepts, entries, postings, idf, by_name }
    }
}

fn entry(profile: &Profile, vocabulary: &mut Vocabulary, concepts: &Concepts) -> IndexedTool {
    let own_verb = profile.verb();
    let links = Links::of(profile, own_verb, vocabulary, concepts);
    let mut segments = links::segments(&profile.path);
    // `POST /runs/filter` is about runs: its last segment only stands in for GET.
    if links.reads && profile.method == Some(Method::POST) && segments.len() > 1 {
        segments.pop_if(|last| names_a_read(last));
    }
    let mut path = links::nouns(&segments, vocabulary);
    let resource = path.last().copied();
    if segments.iter().any(|segment| lexicon::is_the_caller(segment)) || lexicon::speaks_of_the_caller(&profile.summary)
    {
        path.push(concepts.my);
    }
    // What follows a summary's first clause is detail that a request leaves out.
    let first_clause = [". ", ", ", "; ", " ("].iter().filter_map(|mark| profile.summary.find(mark)).min();
    let summary = vocabulary.learn(&profile.summary[..first_clause.unwrap_or(profile.summary.len())]);
    let verb = summary.first().copied().unwrap_or(concepts.delete);
    let headline = [path.clone(), summary].concat();
    let distinctive = |mut terms: Vec<Term>| {
        terms.retain(|term| !concepts.reading.contains(term));
        terms.sort_unstable();
        terms.dedup();
        terms
    };
    IndexedTool {
        api: profile.api,
        links,
        path: distinctive(path),
        headline: distinctive(headline),
        deletes: (profile.method == Some(Method::DELETE)).then_some(verb),
        verb: own_verb,
        resource,
        is_plural: segments.last().is_some_and(|last| lexicon::is_plural(last)),
        is_item: profile.path.trim_end_matches('/').ends_with('}'),
        deprecated: profile.deprecated,
        bridges: false,
    }
}

fn recognise_shapes(profiles: &[Profile], entries: &mut [IndexedTool]) {
    let mut by_api: HashMap<ApiId, Shapes> = HashMap::default();
    for (profile, entry) in profiles.iter().zip(&*entries) {
        by_api.entry(entry.api).or_default().learn(profile, &entry.links);
    }
    for (profile, entry) in profiles.iter().zip(entries) {
        let (shapes, links) = (by_api.entry(entry.api).or_default(), &mut entry.links);
        shapes.recognise(profile, links);
        entry.bridges =
            links.reads && links.needs.len() == 1 && links.supplies.iter().any(|&(kind, _)| shapes.knows(kind));
    }
}

fn fields(profile: &Profile, entry: &IndexedTool, vocabulary: &mut Vocabulary, concepts: &Concepts) -> [Field; 4] {
    let once = |terms: Vec<Term>| terms.into_iter().map(|term| (term, 1.0)).collect::<Field>();

    let mut title = [entry.headline.clone(), vocabulary.learn(&profile.summary)].concat();
    let starts_with_method = words(&profile.name).first().is_some_and(|word| word == "post" || word == "put");
    title.extend(
        vocabulary
            .learn(&profile.name)
            .into_iter()
            .skip(starts_with_method.into())
            .filter(|&term| !concepts.identifies(term)),
    );
    title.extend(match profile.method {
        Some(Method::POST) if entry.links.reads => None,
        Some(Method::POST) => {
            let action = entry.verb.and_then(|verb| verb.action);
            Some(action.map_or(concepts.create, |action| vocabulary.learn_word(action.usual_verb())))
        }
        Some(Method::PUT | Method::PATCH) => Some(concepts.update),
        Some(Method::DELETE) => Some(concepts.delete),
        _ => None,
    });

    let mut prose = Field::default();
    for term in profile.tags.iter().chain([&profile.description]).flat_map(|text| vocabulary.learn(text)) {
        *prose.entry(term).or_default() += 1.0;
    }

    let argument_words = profile.arguments.iter().flat_map(|argument| argument.choices.iter().chain([&argument.name]));
    let arguments = once(argument_words.flat_map(|text| vocabulary.learn(text)).collect());

    // Nobody calls a write to learn what its reply holds.
    let mut reply = Field::default();
    if entry.links.reads {
        for object in &profile.reply.objects {
            for term in object.fields.iter().flat_map(|field| vocabulary.learn(field)) {
                let weight = reply.entry(term).or_default();
                *weight = weight.max(INDIRECT.powi(object.depth.into()));
            }
        }
    }
    [once(title), prose, arguments, reply]
}

#[expect(clippy::cast_precision_loss, reason = "a count of tools is far below 2^24")]
fn invert(tools: &[[Field; 4]], terms: usize) -> (Vec<Vec<(usize, f32)>>, Vec<f32>) {
    let count = tools.len() as f32;
    let length = |field: &Field| field.values().sum::<f32>();
    let mean_lengths: [f32; 4] =
        std::array::from_fn(|at| tools.iter().map(|tool| length(&tool[at])).sum::<f32>() / count);
    let mut postings = vec![Vec::new(); terms];
    let mut spread = vec![0.0_f32; terms];
    for (tool, fields) in tools.iter().enumerate() {
        let mut frequencies = Field::default();
        for ((field, weight), mean_length) in fields.iter().zip(FIELD_WEIGHTS).zip(mean_lengths) {
            let length_norm = 1.0 - LENGTH_PENALTY + LENGTH_PENALTY * length(field) / mean_length;
            for (&term, times) in field {
                *frequencies.entry(term).or_default() += weight * times / length_norm;
            }
        }
        for (term, frequency) in frequencies {
            postings[term.0].push((tool, frequency / (frequency + SATURATION)));
            // A passing mention counts in part, or a field of every reply would make its word worthless in a title.
            spread[term.0] += frequency.min(1.0);
        }
    }
    (postings, spread.into_iter().map(|spread| ((count - spread + 0.5) / (spread + 0.5)).ln_1p()).collect())
}

fn suppliers(entries: &[IndexedTool]) -> HashMap<(ApiId, Term), Vec<(usize, f32)>> {
    let mut suppliers: HashMap<_, Vec<_>> = HashMap::default();
    for entry in entries {
        for &kind in &entry.links.needs {
            suppliers.entry((entry.api, kind)).or_default();
        }
    }
    for (tool, IndexedTool { api, links, .. }) in entries.iter().enumerate() {
        for &(kind, strength) in &links.supplies {
            if let Some(known) = suppliers.get_mut(&(*api, kind)) {
                known.push((tool, strength));
            }
        }
        if links.finds_anything {
            for (_, known) in suppliers.iter_mut().filter(|((of, _), _)| of == api) {
                if known.last().is_none_or(|&(last, _)| last != tool) {
                    known.push((tool, INDIRECT));
                }
            }
        }
    }
    suppliers
}
