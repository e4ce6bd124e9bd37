//! An OpenID provider on loopback. It lets in whoever a browser says it is, and each code and refresh token is good once.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};
use url::Url;

use super::visitors::{challenge_of, encode};
use crate::support::{Hold, Reply, Seen, Service};

pub struct Provider {
    pub service: Service,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub struct State {
    /// What the user endpoint says of each person. It refuses the tokens of anyone else.
    pub people: HashMap<&'static str, Value>,
    /// These replace the usual claims of an ID token.
    pub id_claims: Value,
    pub lifetime: u64,
    pub is_down: bool,
    pub gives_no_refresh_token: bool,
    pub renewals_wait_for: Option<Hold>,
    /// Whose each one is.
    pub refresh_tokens: HashMap<String, String>,
    codes: HashMap<String, Seen>,
    issued: usize,
    url: String,
}

impl Provider {
    pub fn start() -> Self {
        let person = |name, groups| {
            let email = format!("{name}@example.invalid");
            (name, json!({"sub": format!("id-{name}"), "preferred_username": name, "email": email, "groups": groups}))
        };
        let people = HashMap::from([person("ann", ["staff", "sales"]), person("bob", ["guests", "sales"])]);
        let state = Arc::new(Mutex::new(State { people, id_claims: json!({}), lifetime: 3600, ..State::default() }));
        let shared = state.clone();
        let service = Service::answering(move |seen| shared.lock().unwrap().answer(seen));
        state.lock().unwrap().url.clone_from(&service.url);
        Self { service, state }
    }

    pub fn url(&self) -> &str {
        &self.service.url
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn renewals(&self) -> usize {
        self.service.seen().iter().filter(|seen| seen.form("refresh_token").is_some()).count()
    }
}

impl State {
    fn answer(&mut self, seen: &Seen) -> Reply {
        let url = &self.url;
        match seen.path() {
            _ if self.is_down => Reply::empty(503),
            "/.well-known/openid-configuration" => Reply::json(&json!({
                "issuer": url,
                "authorization_endpoint": format!("{url}/authorize"),
                "token_endpoint": format!("{url}/token"),
                "userinfo_endpoint": format!("{url}/user"),
                "authorization_response_iss_parameter_supported": true,
            })),
            "/authorize" => self.authorize(seen),
            "/token" => self.token(seen).unwrap_or_else(|| Reply::json(&json!({"error": "invalid_grant"})).status(400)),
            "/user" => {
                let user = seen.header("authorization").and_then(|token| token.split('-').nth(2));
                user.and_then(|user| self.people.get(user)).map_or(Reply::empty(401), Reply::json)
            }
            _ => Reply::empty(404),
        }
    }

    fn authorize(&mut self, seen: &Seen) -> Reply {
        self.issued += 1;
        let code = format!("provider-code-{}", self.issued);
        self.codes.insert(code.clone(), seen.clone());
        let answer =
            if seen.header("x-user") == Some("nobody") { ("error", "access_denied") } else { ("code", &*code) };
        let mut back = Url::parse(&seen.query("redirect_uri").unwrap()).unwrap();
        back.query_pairs_mut().extend_pairs([answer, ("state", &seen.query("state").unwrap()), ("iss", &self.url)]);
        Reply::empty(302).header("location", back.as_str())
    }

    fn token(&mut self, seen: &Seen) -> Option<Reply> {
        let (user, nonce, hold) = if let Some(refresh) = seen.form("refresh_token") {
            (self.refresh_tokens.remove(&refresh)?, None, self.renewals_wait_for.as_ref())
        } else {
            let asked = self.codes.remove(&seen.form("code")?)?;
            (asked.query("code_challenge")? == challenge_of(&seen.form("code_verifier")?)).then_some(())?;
            (asked.header("x-user")?.to_owned(), asked.query("nonce"), None)
        };
        self.issued += 1;
        let token = |kind| format!("provider-{kind}-{user}-{}", self.issued);
        let refresh = Some(token("refresh")).filter(|_| !self.gives_no_refresh_token);
        self.refresh_tokens.extend(refresh.clone().map(|refresh| (refresh, user.clone())));
        let mut claims =
            json!({"iss": self.url, "aud": "bridge", "sub": format!("id-{user}"), "exp": u32::MAX, "nonce": nonce});
        claims.as_object_mut()?.extend(self.id_claims.as_object()?.clone());
        let reply = Reply::json(&json!({
            "access_token": token("access"),
            "refresh_token": refresh,
            "id_token": format!("e30.{}.c2lnbmVk", encode(claims.to_string())),
            "expires_in": self.lifetime,
        }));
        Some(hold.into_iter().fold(reply, Reply::held))
    }
}
