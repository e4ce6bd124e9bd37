//! Reads the file, lays the flags and the environment over it, and checks the whole.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::value::Setting;
use super::{Api, Audit, Config, Credential, FileError, Flags, Limits, Secret, Source, api, file, variables, yaml};

const AUTH: &str = "TOLLBRIDGE_AUTH";

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error("{0}")]
    Invalid(String),
}

impl From<String> for ConfigError {
    fn from(message: String) -> Self {
        Self::Invalid(message)
    }
}

impl Config {
    pub fn load(flags: &Flags) -> Result<Self, ConfigError> {
        let mut config = flags.config.as_deref().map(Self::read).transpose()?.unwrap_or_default();
        config.add_apis(flags)?;
        if let Some(path) = flags.config.as_deref().filter(|_| config.apis.is_empty()) {
            return Err(FileError::new(path, None, "there is nothing to serve, since the file has no `apis`").into());
        }
        config.apply(flags)?;
        config.read_environment()?;
        config.validate()?;
        Ok(config)
    }

    /// The file by itself, with no flag or check applied.
    pub fn read(path: &Path) -> Result<Self, FileError> {
        let text = file::read_text(path)?;
        let mut config = yaml::parse::<Option<Self>>(&text, path)?.unwrap_or_default();
        let folder = path.parent().unwrap_or(Path::new(""));
        for file in config.paths() {
            *file = folder.join(&file);
        }
        config.variables = variables::names_in(&text).map(str::to_owned).collect();
        config.sources = variables::names_in(&text).filter_map(variables::file_of).chain([path.to_owned()]).collect();
        Ok(config)
    }

    fn paths(&mut self) -> Vec<&mut PathBuf> {
        let mut paths: Vec<_> = self.audit.iter_mut().map(|audit| &mut audit.file).collect();
        let mut credentials: Vec<_> = self.callers.values_mut().flat_map(|caller| caller.auth.values_mut()).collect();
        for api in self.apis.values_mut() {
            if let Some(Source::File(path)) = &mut api.spec {
                paths.push(path);
            }
            paths.extend(api.overlays.iter_mut().chain(&mut api.mappings));
            paths.extend([&mut api.socket, &mut api.tls.ca, &mut api.tls.cert, &mut api.tls.key].into_iter().flatten());
            credentials.extend(api.auth.values_mut());
        }
        paths.extend(credentials.into_iter().filter_map(|credential| match credential {
            Credential::File { path, .. } => Some(path),
            _ => None,
        }));
        paths
    }

    /// One description on the command line stands in for that of the file's only API. Otherwise each is an API.
    fn add_apis(&mut self, flags: &Flags) -> Result<(), String> {
        match (flags.specs.as_slice(), self.apis.len(), self.apis.first_mut()) {
            ([spec], 1, Some((_, only))) => only.spec = Some(spec.clone()),
            ([], 0, _) if !flags.mappings.is_empty() => drop(self.apis.insert(Api::default().name, Api::default())),
            (specs, ..) => {
                for spec in specs {
                    let name = name_of(spec);
                    if self.apis.insert(name.clone(), Api { spec: Some(spec.clone()), ..Api::default() }).is_some() {
                        return Err(format!(
                            "two APIs would be called `{name}`; name them under `apis` in a file (-c)"
                        ));
                    }
                }
            }
        }
        for (name, api) in &mut self.apis {
            api.name.clone_from(name);
        }
        Ok(())
    }

    fn apply(&mut self, flags: &Flags) -> Result<(), String> {
        let of_one_service = [
            ("--base-url", flags.base_url.is_some()),
            ("--header", !flags.headers.is_empty()),
            ("--socket", flags.socket.is_some()),
            ("--mapping", !flags.mappings.is_empty()),
            ("--overlay", !flags.overlays.is_empty()),
        ];
        if let Some((flag, _)) = of_one_service.iter().find(|(_, given)| *given && self.apis.len() > 1) {
            return Err(format!(
                "with several APIs, {flag} could mean any of them; set it under `apis` in a file (-c)"
            ));
        }
        for api in self.apis.values_mut() {
            api.apply(flags)?;
        }
        self.include.clone_from(&flags.include);
        self.exclude.clone_from(&flags.exclude);
        self.confirm.extend_from_slice(&flags.confirm);
        self.mode = flags.mode.unwrap_or(self.mode);
        self.tools.dialect = flags.dialect.unwrap_or(self.tools.dialect);
        self.structured |= flags.structured;
        if let Some(file) = &flags.audit {
            self.audit.get_or_insert_with(|| Audit::to(PathBuf::new())).file.clone_from(file);
        }
        self.http.listen = flags.http.http.flatten().unwrap_or(self.http.listen);
        self.http.allow_anonymous |= flags.http.allow_anonymous;
        let prefix = self.http.prefix.trim_matches('/');
        self.http.prefix = if prefix.is_empty() { String::new() } else { format!("/{prefix}") };
        Ok(())
    }

    fn read_environment(&mut self) -> Result<(), String> {
        let mut audit_key = None;
        let secrets = [
            ("TOLLBRIDGE_TOKEN", &mut self.token),
            ("TOLLBRIDGE_ADMIN_TOKEN", &mut self.http.admin_token),
            ("TOLLBRIDGE_STATE_KEY", &mut self.state_key),
            ("TOLLBRIDGE_REDIS", &mut self.limits.redis),
            ("TOLLBRIDGE_AUDIT_KEY", &mut audit_key),
        ];
        for (name, setting) in secrets {
            // An empty token is refused, since it would otherwise leave the door open unnoticed.
            if let Some(text) = variables::variable(name)? {
                *setting = Some(Secret::parse(&text).map_err(|error| format!("{name}: {error}"))?);
                self.sources.extend(variables::file_of(name));
            }
        }
        if let (Some(audit), Some(key)) = (&mut self.audit, audit_key) {
            audit.key = Some(key);
        }
        let variables = auth_variables()?;
        if let (Some(suffix), 2..) = (variables.keys().next(), self.apis.len()) {
            let name = format!("{AUTH}_{suffix}");
            let name = name.trim_end_matches('_');
            return Err(format!(
                "with several APIs, {name} could belong to any of them; unset it, and use `auth` in the file"
            ));
        }
        if let Some((_, only)) = self.apis.first_mut() {
            only.auth_variables = variables;
        }
        Ok(())
    }

    fn validate(&self) -> Result<(), String> {
        let plain = |text: &str, also: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || also.contains(c));
        let rules = [
            (self.version == 1, "`version` is 1 in this release; the file needs a newer tollbridge"),
            (
                !self.apis.is_empty(),
                "there is nothing to serve; name a description (a file or a URL), or a file with -c",
            ),
            ((16..=64).contains(&self.tools.max_name_length), "`tools.max_name_length` is from 16 to 64"),
            (
                self.jwt.iter().flat_map(|jwt| &jwt.resource).all(|url| url.fragment().is_none()),
                "`jwt.resource` has no #fragment",
            ),
            (self.result_budget >= 1000, "`result_budget` is at least 1000"),
            (self.limits.nesting <= Limits::DEEPEST_NESTING, "`limits.nesting` is at most 128"),
            (plain(&self.http.prefix, "/-_.~"), "`http.prefix` holds only letters, digits and / - _ . ~"),
        ];
        if let Some((_, rule)) = rules.iter().find(|(holds, _)| !holds) {
            return Err((*rule).to_owned());
        }
        for (name, api) in &self.apis {
            let url_holds = |part: fn(&url::Url) -> bool| api.base_url.as_ref().is_some_and(part);
            let rules = [
                (!name.is_empty() && plain(name, "-_"), "its name holds only letters, digits, - and _"),
                (api.spec.is_some() || !api.mappings.is_empty(), "it needs `spec` or `mappings`"),
                (api.spec.is_some() || api.overlays.is_empty(), "`overlays` need a `spec` to apply to"),
                (api.tls.key.is_none() || api.tls.cert.is_some(), "`tls.key` needs `tls.cert`"),
                (
                    !url_holds(|url| !url.username().is_empty() || url.password().is_some()),
                    "the base URL holds a password; give it as a credential, such as TOLLBRIDGE_AUTH=user:password",
                ),
                (!url_holds(|url| url.fragment().is_some()), "the base URL has a #fragment, which no service sees"),
            ];
            if let Some((_, rule)) = rules.iter().find(|(holds, _)| !holds) {
                return Err(format!("API `{name}`: {rule}"));
            }
        }
        Ok(())
    }
}

impl Api {
    fn apply(&mut self, flags: &Flags) -> Result<(), String> {
        self.base_url = flags.base_url.clone().or(self.base_url.take());
        self.socket = flags.socket.clone().or(self.socket.take());
        self.tls.ca = flags.ca_cert.clone().or(self.tls.ca.take());
        self.timeout = flags.timeout.unwrap_or(self.timeout);
        self.rate_limit = flags.rate_limit.or(self.rate_limit);
        self.read_only |= flags.read_only;
        self.mappings.extend_from_slice(&flags.mappings);
        self.overlays.extend_from_slice(&flags.overlays);
        if !flags.include.is_empty() {
            self.include.clear();
        }
        for line in flags.header_lines()? {
            // The line is not repeated in the error, since it may be a bare secret.
            let (name, value) = line.expose().split_once(':').ok_or("a --header is written 'Name: value'")?;
            let (name, value) = api::header(name, value)?;
            self.headers.try_insert(name, value).map_err(|error| error.to_string())?;
        }
        Ok(())
    }
}

/// `specs/github.v3.json` is `github`, and `https://api.stripe.com/spec` is `stripe`.
fn name_of(spec: &Source) -> String {
    let telling = |word: &&str| !["api", "www", "openapi", "swagger", ""].contains(word);
    let name = match spec {
        Source::Url(url) => url.domain().and_then(|domain| domain.split('.').find(telling)),
        Source::File(path) => {
            path.iter().rev().take(2).filter_map(|part| part.to_str()?.split('.').next()).find(telling)
        }
    };
    name.unwrap_or("api").replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}

fn auth_variables() -> Result<IndexMap<String, Credential>, String> {
    let mut found = IndexMap::new();
    for (name, text) in std::env::vars_os() {
        let Some(rest) = name.to_str().and_then(|name| name.strip_prefix(AUTH)) else { continue };
        let text = text.to_str().ok_or_else(|| format!("{AUTH}{rest} is not valid UTF-8"))?;
        // Clients and compose files write an empty value for a variable that they were not given.
        if !(rest.is_empty() || rest.starts_with('_')) || text.trim().is_empty() {
            continue;
        }
        let (suffix, credential) = match rest.strip_suffix("_FILE") {
            Some(suffix) => (suffix, Credential::File { path: text.into(), prefix: None }),
            None => (rest, Credential::Value { secret: Secret::new(text), prefix: None }),
        };
        if found.insert(suffix.strip_prefix('_').unwrap_or(suffix).to_owned(), credential).is_some() {
            return Err(format!("{AUTH}{suffix} and {AUTH}{suffix}_FILE are both set; keep one"));
        }
    }
    found.sort_keys();
    Ok(found)
}
