//! The optional parts of a Rails or Grape route, which GitLab leaves in its paths: `/groups/{id}/(-/)epics`.

/// The path without such brackets, if it has any. A part with a variable is kept, since that variable is required, and
/// any other is dropped. OData's brackets, as in `Users({id})` or `delta()`, are part of the path.
pub(in crate::openapi) fn resolve(path: &str) -> Option<String> {
    let mut resolved: Option<String> = None;
    // From the right, so that inner brackets come before those around them.
    for (open, _) in path.rmatch_indices('(').take(16) {
        let (before, rest) = resolved.as_deref().unwrap_or(path).split_at_checked(open)?;
        let Some((part, after)) = rest.get(1..)?.split_once(')') else { continue };
        let is_in_variable = before.matches('{').count() > before.matches('}').count();
        let is_optional = part.starts_with(['/', '.']) || part.ends_with('/');
        if is_optional && !is_in_variable && !part.contains(['\'', '=']) {
            resolved = Some([before, if part.contains('{') { part } else { "" }, after].concat());
        }
    }
    resolved
}
