//! Reads the file, lays the flags and the environment over it, and checks the whole.

use std::time::Duration;

use indexmap::IndexMap;

use super::api::{self, ApiSection};
use super::variables::{self, AUTH};
use super::{
    Api, ApiId, Audit, Config, ConfigFile, Credential, FileError, Flags, Http, Limits, Login, Mode, Secret, Setting,
    SettingError, Source, Tools, User, VariableError, file, setting,
};

const FORMAT_VERSION: u32 = 1;
const DEFAULT_SHUTDOWN_GRACE: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Variable(#[from] VariableError),
    #[error(transparent)]
    Setting(#[from] SettingError),
    #[error("`version` is {FORMAT_VERSION} in this release; the file needs a newer tollbridge")]
    Version,
    #[error("there is nothing to serve; name a description (a file or a URL), or a file with -c")]
    NoApi,
    #[error("two APIs would be called `{0}`; name them under `apis` in a file (-c)")]
    DuplicateApi(String),
    #[error("with several APIs, {0} could mean any of them; set it under `apis` in a file (-c)")]
    AmbiguousFlag(&'static str),
    #[error("with several APIs, {0} could belong to any of them; unset it, and use `auth` in the file")]
    AmbiguousVariable(String),
    #[error("TOLLBRIDGE_TOKEN: the value is empty, which would let anyone in; give it a value, or unset it")]
    BlankToken,
    #[error("--header: {0}")]
    HeaderFile(FileError),
    /// The line is left out, since it may be a bare secret.
    #[error("a --header is written 'Name: value'")]
    HeaderSyntax,
    #[error("there are too many headers")]
    TooManyHeaders,
    /// Settings break the rule that this states.
    #[error("{0}")]
    Rule(&'static str),
    #[error("API `{api}`: {rule}")]
    ApiRule { api: String, rule: &'static str },
}

impl Config {
    pub fn load(flags: &Flags) -> Result<Self, ConfigError> {
        let (text, mut written) = (flags.config.as_deref().map(file::read_text).transpose()?, ConfigFile::default());
        if let Some((text, path)) = text.as_ref().zip(flags.config.as_ref()) {
            written = ConfigFile::parse(text, path)?;
        }
        if written.version.is_some_and(|version| version != FORMAT_VERSION) {
            return Err(ConfigError::Version);
        }
        add_apis(&mut written.apis, flags)?;
        let mut config = Self::new(written, flags);
        config.variables = text.iter().flat_map(|text| variables::names_in(text)).map(str::to_owned).collect();
        config.sources = config.variables.iter().filter_map(|name| variables::file_of(name)).collect();
        config.sources.extend(flags.config.clone());
        config.sources.extend(config.lock.clone());
        config.add_headers(flags)?;
        config.read_environment(flags)?;
        config.read_user(flags)?;
        config.validate()?;
        Ok(config)
    }

    /// A flag beats the file, or adds to its list.
    fn new(written: ConfigFile, flags: &Flags) -> Self {
        let api =
            |(index, (name, section)): (_, (String, _))| (name.clone(), Api::new(ApiId(index), name, section, flags));
        let audit = match (written.audit, flags.audit.clone()) {
            (Some(audit), Some(file)) => Some(Audit { file, ..audit }),
            (audit, file) => audit.or(file.map(Audit::to)),
        };
        let prefix = written.http.prefix.trim_matches('/');
        Self {
            apis: written.apis.into_iter().enumerate().map(api).collect(),
            callers: written.callers,
            jwt: written.jwt,
            sign_in: written.sign_in.map(|sign_in| sign_in.completed(prefix)),
            limits: written.limits,
            confirm: [written.confirm, flags.confirm.clone()].concat(),
            rules: written.rules,
            mask: written.mask,
            lock: flags.lock.clone().or(written.lock),
            state_key: written.state_key,
            old_state_keys: written.old_state_keys,
            store: written.store,
            audit,
            mode: flags.mode.or(written.mode).unwrap_or(Mode::Auto),
            structured: written.structured || flags.structured,
            scripts: written.scripts || flags.scripts,
            script_engine: flags.script_engine.clone(),
            tools: Tools { dialect: flags.dialect.unwrap_or(written.tools.dialect), ..written.tools },
            result_budget: flags.result_budget.or(written.result_budget),
            summarize: written.summarize,
            files: flags.files.clone().or(written.files),
            http: Http {
                listen: flags.http.http.flatten().unwrap_or(written.http.listen),
                prefix: if prefix.is_empty() { String::new() } else { format!("/{prefix}") },
                allow_anonymous: written.http.allow_anonymous || flags.http.allow_anonymous,
                // A process that will not listen may have no right to read the key.
                tls: written.http.tls.clone().filter(|_| !flags.is_local),
                ..written.http
            },
            shutdown_grace: written.shutdown_grace.unwrap_or(DEFAULT_SHUTDOWN_GRACE),
            token: None,
            include: flags.include.clone(),
            exclude: flags.exclude.clone(),
            file: flags.config.clone().unwrap_or_default(),
            sources: Vec::new(),
            variables: Vec::new(),
        }
    }

    fn add_headers(&mut self, flags: &Flags) -> Result<(), ConfigError> {
        let Some((_, only)) = self.apis.first_mut() else { return Ok(()) };
        for line in flags.header_lines()? {
            let (name, value) = line.expose().split_once(':').ok_or(ConfigError::HeaderSyntax)?;
            let (name, value) = setting::header(name, value)?;
            only.headers.try_insert(name, value).map_err(|_| ConfigError::TooManyHeaders)?;
        }
        Ok(())
    }

    fn read_environment(&mut self, flags: &Flags) -> Result<(), ConfigError> {
        let (mut audit_key, mut old_state_key, mut store) = (None, None, None);
        let secrets = [
            ("TOLLBRIDGE_TOKEN", &mut self.token),
            ("TOLLBRIDGE_ADMIN_TOKEN", &mut self.http.admin_token),
            ("TOLLBRIDGE_STATE_KEY", &mut self.state_key),
            ("TOLLBRIDGE_OLD_STATE_KEY", &mut old_state_key),
            ("TOLLBRIDGE_STORE", &mut store),
            ("TOLLBRIDGE_REDIS", &mut self.limits.redis),
            ("TOLLBRIDGE_AUDIT_KEY", &mut audit_key),
        ];
        for (name, setting) in secrets {
            if let Some(text) = variables::variable(name)? {
                *setting = Some(Secret::new(&text));
                self.sources.extend(variables::file_of(name));
            }
        }
        self.old_state_keys.extend(old_state_key);
        if let Some(store) = store {
            self.store = Some(Setting::parse(store.expose())?);
        }
        if variables::is_blank("TOLLBRIDGE_TOKEN") && !self.has_identity() && !flags.is_local {
            return Err(ConfigError::BlankToken);
        }
        if let (Some(audit), Some(key)) = (&mut self.audit, audit_key) {
            audit.key = Some(key);
        }
        let credentials = variables::credentials()?;
        if let (Some(suffix), 2..) = (credentials.keys().next(), self.apis.len()) {
            return Err(ConfigError::AmbiguousVariable(format!("{AUTH}_{suffix}").trim_end_matches('_').to_owned()));
        }
        if let Some((_, only)) = self.apis.first_mut() {
            only.auth_variables = credentials;
        }
        Ok(())
    }

    fn read_user(&mut self, flags: &Flags) -> Result<(), ConfigError> {
        let names = ["TOLLBRIDGE_USERNAME", "TOLLBRIDGE_PASSWORD"];
        let user = match (variables::variable(names[0])?, variables::variable(names[1])?) {
            (Some(name), Some(password)) => User { name: name.trim().to_owned(), password: Secret::new(&password) },
            (None, None) if flags.login.is_none() => return Ok(()),
            (None, None) => return Err(ConfigError::Rule("--login needs TOLLBRIDGE_USERNAME and TOLLBRIDGE_PASSWORD")),
            _ => return Err(ConfigError::Rule("TOLLBRIDGE_USERNAME and TOLLBRIDGE_PASSWORD go together; set both")),
        };
        self.sources.extend(names.into_iter().filter_map(variables::file_of));
        let (1, Some((_, only))) = (self.apis.len(), self.apis.first_mut()) else {
            return Err(ConfigError::AmbiguousVariable(names[1].to_owned()));
        };
        let login = match (&flags.login, only.auth.get("default").cloned()) {
            (Some(flag), _) => Some(Login::from_flag(flag)),
            // The file may name the operation, and leave the password to the variables.
            (None, Some(Credential::Login(login))) => only.auth.shift_remove("default").map(|_| *login),
            (None, _) => None,
        };
        only.user_variables = Some(match login {
            Some(login) => Credential::Login(Login { user: Some(user), ..login }.into()),
            None => Credential::Password(user),
        });
        Ok(())
    }

    fn validate(&self) -> Result<(), ConfigError> {
        let plain = |text: &str, also: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || also.contains(c));
        let rules = [
            ((16..=64).contains(&self.tools.max_name_length), "`tools.max_name_length` is from 16 to 64"),
            (
                self.jwt.iter().flat_map(|jwt| &jwt.resource).all(|url| url.fragment().is_none()),
                "`jwt.resource` has no #fragment",
            ),
            (
                self.jwt.iter().all(|jwt| self.jwt.iter().filter(|other| other.issuer == jwt.issuer).count() == 1),
                "`jwt` names each issuer once; its `audience` can be a list",
            ),
            (self.result_budget.is_none_or(|budget| budget >= 1000), "`result_budget` is at least 1000"),
            (self.limits.nesting <= Limits::MAX_NESTING, "`limits.nesting` is at most 128"),
            (plain(&self.http.prefix, "/-_.~"), "`http.prefix` holds only letters, digits and / - _ . ~"),
        ];
        if let Some((_, rule)) = rules.iter().find(|(holds, _)| !holds) {
            return Err(ConfigError::Rule(rule));
        }
        self.broken_sign_in_rule().map_or(Ok(()), |rule| Err(ConfigError::Rule(rule)))?;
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
                return Err(ConfigError::ApiRule { api: name.clone(), rule });
            }
        }
        Ok(())
    }
}

impl Default for Config {
    fn default() -> Self {
        Self::new(ConfigFile::default(), &Flags::default())
    }
}

/// One description on the command line stands in for that of the file's only API. Otherwise each is an API.
fn add_apis(apis: &mut IndexMap<String, ApiSection>, flags: &Flags) -> Result<(), ConfigError> {
    match (flags.specs.as_slice(), apis.len(), apis.first_mut()) {
        ([spec], 1, Some((_, only))) => only.spec = Some(spec.clone()),
        ([], 0, _) if !flags.mappings.is_empty() => {
            _ = apis.insert(api::DEFAULT_NAME.to_owned(), ApiSection::default());
        }
        ([], 0, _) => {
            let Some(path) = &flags.config else { return Err(ConfigError::NoApi) };
            return Err(FileError::new(path, None, "there is nothing to serve, since the file has no `apis`").into());
        }
        (specs, ..) => {
            for spec in specs {
                let section = ApiSection { spec: Some(spec.clone()), ..ApiSection::default() };
                if apis.insert(name_of(spec), section).is_some() {
                    return Err(ConfigError::DuplicateApi(name_of(spec)));
                }
            }
        }
    }
    let of_one_api = [
        ("--base-url", flags.base_url.is_some()),
        ("--header", !flags.headers.is_empty()),
        ("--login", flags.login.is_some()),
        ("--socket", flags.socket.is_some()),
        ("--mapping", !flags.mappings.is_empty()),
        ("--overlay", !flags.overlays.is_empty()),
    ];
    let ambiguous = of_one_api.into_iter().find(|(_, is_given)| *is_given && apis.len() > 1);
    ambiguous.map_or(Ok(()), |(flag, _)| Err(ConfigError::AmbiguousFlag(flag)))
}

/// `specs/github.v3.json` is `github`, and `https://api.stripe.com/spec` is `stripe`.
fn name_of(spec: &Source) -> String {
    let is_specific = |word: &&str| !["api", "www", "openapi", "swagger", ""].contains(word);
    let name = match spec {
        Source::Url(url) => url.domain().and_then(|domain| domain.split('.').find(is_specific)),
        Source::File(path) => {
            path.iter().rev().take(2).filter_map(|part| part.to_str()?.split('.').next()).find(is_specific)
        }
    };
    name.unwrap_or(api::DEFAULT_NAME).replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}
