//! Path templates, with the extensions that real descriptions use.

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PathTemplate {
    pub pieces: Vec<Piece>,
    /// Pairs that the path itself carries after a `?`, as they are written.
    pub fixed_query: Vec<String>,
    /// Query parameters that the path names, as in `?q={text}` or `{?q}`: the name on the wire, and the variable.
    pub query_variables: Vec<(String, String)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Piece {
    Literal(String),
    Variable { name: String, spans_segments: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PathError {
    #[error("a `{{` in the path is never closed")]
    Unclosed,
    #[error("a `}}` in the path was never opened")]
    Unopened,
    #[error("a variable in the path has no name")]
    Unnamed,
}

impl PathTemplate {
    pub fn parse(path: &str) -> Result<Self, PathError> {
        let mut template = Self::default();
        let mut rest = path.trim();
        if !rest.starts_with(['/', '?', '#']) && !rest.is_empty() {
            template.literal("/");
        }
        // A fragment only tells two operations on one path apart.
        while let Some((literal, marked)) = rest.find(['{', '}', '?', '#']).map(|at| rest.split_at(at)) {
            template.literal(literal);
            rest = match marked.split_at(1) {
                ("{", inside) => {
                    let (expression, after) = split_at_closing_brace(inside).ok_or(PathError::Unclosed)?;
                    template.expression(expression)?;
                    after
                }
                ("}", _) => return Err(PathError::Unopened),
                ("?", query) => {
                    template.query(query.split('#').next().unwrap_or_default());
                    ""
                }
                _ => "",
            };
        }
        template.literal(rest);
        Ok(template)
    }

    pub fn variables(&self) -> impl Iterator<Item = (&str, bool)> {
        self.pieces.iter().filter_map(|piece| match piece {
            Piece::Variable { name, spans_segments } => Some((name.as_str(), *spans_segments)),
            Piece::Literal(_) => None,
        })
    }

    fn literal(&mut self, text: &str) {
        match self.pieces.last_mut() {
            _ if text.is_empty() => {}
            Some(Piece::Literal(before)) => before.push_str(text),
            _ => self.pieces.push(Piece::Literal(text.to_owned())),
        }
    }

    fn expression(&mut self, expression: &str) -> Result<(), PathError> {
        if let Some(names) = expression.strip_prefix(['?', '&']) {
            let names = names.split(',').map(|name| name.trim().trim_end_matches('*').to_owned());
            self.query_variables.extend(names.map(|name| (name.clone(), name)));
            return Ok(());
        }
        // `{name=shelves/*}` is Google's, `{name:.+}` is Java's, and `{name:path}` is Python's.
        let (marked, rule) = expression.split_once(['=', ':']).unwrap_or((expression, ""));
        let name = marked.trim().trim_matches(['+', '*']);
        let spans_segments = name != marked.trim()
            || matches!(rule.trim(), "path" | ".+" | ".*")
            || (expression.contains('=') && (rule.contains('/') || rule.contains("**")));
        if name.is_empty() {
            return Err(PathError::Unnamed);
        }
        self.pieces.push(Piece::Variable { name: name.to_owned(), spans_segments });
        Ok(())
    }

    fn query(&mut self, query: &str) {
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            match pair.strip_suffix('}').and_then(|pair| pair.split_once("={")) {
                Some((name, variable)) => self.query_variables.push((name.to_owned(), variable.to_owned())),
                None => self.fixed_query.push(pair.to_owned()),
            }
        }
    }
}

/// A regular expression inside the braces may have braces of its own.
fn split_at_closing_brace(text: &str) -> Option<(&str, &str)> {
    let mut depth = 1_usize;
    let end = text.find(|character| {
        depth = depth + usize::from(character == '{') - usize::from(character == '}');
        depth == 0
    })?;
    Some((text.get(..end)?, text.get(end + 1..)?))
}
