//! Redirects to a login page, which is how many sites say 401.

use url::Url;

const LOGIN_WORDS: [&str; 8] = ["login", "logon", "signin", "sso", "auth", "authorize", "authenticate", "saml"];
const RETURN_PARAMETERS: [&str; 8] =
    ["next", "returnto", "returnurl", "redirect", "redirectto", "redirecturi", "rd", "samlrequest"];

/// Whether the path gains a word for logging in.
pub fn names_login(from: &Url, to: &Url) -> bool {
    let has_word = |url: &Url, word: &str| plain(url.path()).split(['/', '.', ';']).any(|segment| segment == word);
    LOGIN_WORDS.iter().any(|word| has_word(to, word) && !has_word(from, word))
}

/// Whether the query gains an address to return to.
pub fn names_way_back(from: &Url, to: &Url) -> bool {
    let returns = |url: &Url| url.query_pairs().any(|(key, _)| RETURN_PARAMETERS.contains(&plain(&key).as_str()));
    returns(to) && !returns(from)
}

fn plain(text: &str) -> String {
    text.to_ascii_lowercase().replace(['-', '_'], "")
}
