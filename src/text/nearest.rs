//! Finds the name that a misspelt one was meant to be.

/// Longer input is no typo, and comparing it would take quadratic time.
const MAX_NAME_LENGTH: usize = 200;
const MIN_SIMILARITY: f64 = 0.7;

pub fn nearest<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    if given.len() > MAX_NAME_LENGTH {
        return None;
    }
    let given = given.to_lowercase();
    let similarity = |name: &str| {
        let name = name.to_lowercase();
        let start = strsim::jaro_winkler(&given, &name);
        // Jaro-Winkler forgives much after a shared prefix, so edit distance settles between such names.
        (start >= MIN_SIMILARITY).then(|| start + strsim::normalized_damerau_levenshtein(&given, &name))
    };
    known
        .into_iter()
        .filter_map(|name| Some((similarity(name)?, name)))
        .max_by(|(one, _), (other, _)| one.total_cmp(other))
        .map(|(_, name)| name)
}

/// ``" (did you mean `name`?)"``, or nothing where no name is near.
pub fn did_you_mean<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    nearest(given, known).map(|name| format!(" (did you mean `{name}`?)")).unwrap_or_default()
}

/// "unknown `what`", with the nearest of the known names, or else all of them where they are few.
pub fn unknown<'a>(what: &str, given: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const MAX_LISTED: usize = 20;
    let known: Vec<&str> = known.into_iter().collect();
    let hint = match nearest(given, known.iter().copied()) {
        Some(near) => format!(" (did you mean `{near}`?)"),
        None if known.is_empty() => "; there is none here".to_owned(),
        None if known.len() <= MAX_LISTED => format!("; it can be one of: {}", known.join(", ")),
        None => String::new(),
    };
    format!("unknown {what} `{given:.MAX_NAME_LENGTH$}`{hint}")
}

/// A name that is none of the known ones, as an error. It is worded by [`unknown`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct UnknownName {
    pub given: String,
    message: String,
}

impl UnknownName {
    pub fn new<'a>(what: &str, given: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        Self { given: given.to_owned(), message: unknown(what, given, known) }
    }
}

#[cfg(test)]
mod tests {
    use super::nearest;

    #[test]
    fn the_closest_of_several_similar_names_wins() {
        assert_eq!(nearest("readonly", ["reads", "read_only", "base_url"]), Some("read_only"));
        assert_eq!(nearest("perpages", ["page", "per_page"]), Some("per_page"));
    }

    #[test]
    fn an_unrelated_name_is_not_offered() {
        assert_eq!(nearest("colour", ["id", "per_page"]), None);
    }
}
