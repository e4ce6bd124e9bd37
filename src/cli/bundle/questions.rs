//! What a client asks of the person who opens a bundle, and how the answers reach `serve`.

use indexmap::IndexMap;
use serde::Serialize;

use crate::call::{self, Generation};
use crate::config::{Config, Credential, Flags, variables};
use crate::credentials;
use crate::openapi::{Description, SchemeKind};

const USERNAME: &str = "TOLLBRIDGE_USERNAME";
const PASSWORD: &str = "TOLLBRIDGE_PASSWORD";
const MAX_HELP_LENGTH: usize = 300;

#[derive(Default)]
pub struct Questions {
    pub fields: IndexMap<String, Field>,
    pub env: IndexMap<String, String>,
    pub args: Vec<String>,
}

/// An item of the manifest's `user_config`.
#[derive(Serialize)]
pub struct Field {
    r#type: &'static str,
    pub title: String,
    description: String,
    required: bool,
    sensitive: bool,
    /// Without one, a field that is left empty arrives as its placeholder.
    #[serde(skip_serializing_if = "Option::is_none")]
    default: Option<&'static str>,
}

impl Field {
    fn secret(title: &str, description: &str) -> Self {
        let (title, description) = (title.to_owned(), description.chars().take(MAX_HELP_LENGTH).collect());
        Self { r#type: "string", title, description, required: true, sensitive: true, default: None }
    }

    fn folder(title: &str, description: &str) -> Self {
        Self { r#type: "directory", sensitive: false, ..Self::secret(title, description) }
    }

    fn optional(self) -> Self {
        Self { required: false, default: Some(""), ..self }
    }
}

impl Questions {
    pub fn of(flags: &Flags, config: &Config, generation: &Generation) -> Self {
        let mut questions = Self::default();
        // Several APIs take their credentials only from the file.
        if let [api] = generation.apis() {
            questions.ask_for_credentials(api, flags);
        }
        let of_headers = flags.headers.iter().flat_map(|header| variables::names_in(header));
        // One that is not set stands only in a comment, or the configuration would not have loaded.
        let is_set = |name: &&str| std::env::var_os(name).is_some() || variables::file_of(name).is_some();
        for name in config.variables.iter().map(String::as_str).chain(of_headers).filter(is_set) {
            let field = Field::secret(name, "Whoever gave you this file can say what belongs here.");
            questions.ask(name, if variables::is_blank(name) { field.optional() } else { field });
        }
        if config.apis.values().flat_map(|api| api.auth.values()).any(|it| matches!(it, Credential::Aws(_))) {
            for name in ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"] {
                questions.ask(name, Field::secret(name, "Leave it empty to use your AWS profile.").optional());
            }
        }
        if config.files.is_some() {
            let field =
                Field::folder("Folder for files", "The model can upload what is in it, and save replies there.");
            questions.fields.insert("files".to_owned(), field);
            questions.args.extend(["--files", "${user_config.files}"].map(str::to_owned));
        }
        if let Some(audit) = &config.audit {
            let field = Field::folder("Folder for the audit file", "Each call is recorded there.");
            let name = audit.file.file_name().unwrap_or_default().display();
            questions.fields.insert("audit".to_owned(), field);
            questions.args.extend(["--audit".to_owned(), format!("${{user_config.audit}}/{name}")]);
        }
        questions
    }

    /// Asks for those that are set now, or else for those that the description calls for.
    fn ask_for_credentials(&mut self, call::Api { settings, description, .. }: &call::Api, flags: &Flags) {
        let usual = credentials::variables_for(description);
        let key = |variable: &str| {
            let scheme = usual.iter().find(|(name, _)| name == variable).and_then(|(_, scheme)| *scheme);
            let help = scheme.map(|scheme| scheme.description.trim()).filter(|text| !text.is_empty());
            let title = variable.strip_prefix("TOLLBRIDGE_AUTH_").map_or("API key".into(), |it| format!("Key ({it})"));
            Field::secret(&title, help.unwrap_or("Your key or token for the service."))
        };
        if settings.user_variables.is_some() {
            self.ask_for_user();
        }
        for suffix in settings.auth_variables.keys() {
            let variable = format!("TOLLBRIDGE_AUTH_{suffix}");
            let variable = variable.trim_end_matches('_');
            self.ask(variable, key(variable));
        }
        let has_header_for_it = flags.headers.iter().any(|header| is_credential_header(header));
        if !self.fields.is_empty() || !settings.auth.is_empty() || has_header_for_it {
            return;
        }
        let is_required = usual.len() == 1 && needs_credential(description);
        for (variable, scheme) in &usual {
            match scheme.map(|scheme| &scheme.kind) {
                Some(SchemeKind::Basic) if is_required => self.ask_for_user(),
                _ if is_required => self.ask(variable, key(variable)),
                _ => self.ask(variable, key(variable).optional()),
            }
        }
    }

    fn ask_for_user(&mut self) {
        self.ask(USERNAME, Field { sensitive: false, ..Field::secret("User name", "The name that you log in with.") });
        self.ask(PASSWORD, Field::secret("Password", "The password that you log in with."));
    }

    fn ask(&mut self, variable: &str, field: Field) {
        self.fields.entry(variable.to_owned()).or_insert(field);
        self.env.insert(variable.to_owned(), format!("${{user_config.{variable}}}"));
    }
}

fn is_credential_header(line: &str) -> bool {
    line.split_once(':').is_some_and(|(name, _)| crate::secrets::suggests_secret(name.trim()))
}

fn needs_credential(description: &Description) -> bool {
    let mut choices = description.operations.iter().filter_map(|operation| operation.security.as_deref());
    choices.any(|choice| !choice.is_empty() && choice.iter().all(|requirement| !requirement.schemes.is_empty()))
}
