//! Removes known secrets from what a provider says.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use undrift_core::Environment;
use undrift_core::schema::{Block, Type};

const MASK: &str = "(sensitive)";
/// A shorter secret is masked only as a whole word, or it would riddle every message.
const DISTINCTIVE_BYTES: usize = 8;

/// How the names of variables and attributes that hold credentials end.
const SECRET_ENDINGS: &str = "secret token password passphrase _pass credentials authorization \
    secret_key access_key access_key_id private_key client_key key_data client_certificate api_key \
    app_key apikey keyfile_json connection_string";

/// The credentials that a URL can carry, whether or not we know them.
static IN_URL: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let user = r"(://)[\w.~%!$&*+,;=:-]+(@)";
    let query = r"([?&][\w-]*(?:sig|token|key|secret|credential|password)[\w-]*=)[\w.~%+/=-]+";
    Regex::new(&format!("(?i-u){user}|{query}")).ok()
});

#[derive(Clone, Default)]
pub(crate) struct Secrets(BTreeSet<String>);

impl Secrets {
    pub(crate) fn from_environment(env: &Environment) -> Self {
        let mut secrets = Self::default();
        env.iter()
            .filter(|(name, _)| sounds_secret(name))
            .for_each(|(_, value)| secrets.add(value));
        secrets
    }

    /// Adds what the schema marks sensitive. Names count as well, since providers leave some
    /// credentials unmarked, such as the `secret_key` of AWS.
    pub(crate) fn add_marked(&mut self, value: &Value, block: &Block) {
        for (name, item) in value.as_object().into_iter().flatten() {
            match block.attributes.get(name) {
                Some(known) if known.sensitive || known.write_only => self.add_all(item),
                _ if item.is_string() && sounds_secret(name) => self.add_all(item),
                Some(known) => self.add_within(item, &known.ty),
                None => {}
            }
        }
    }

    /// The same for an entry of a flat state, whose key is a path such as `user.0.password`.
    pub(crate) fn add_flat(&mut self, key: &str, value: &str, mut block: &Block) {
        for step in key.split('.').filter(|_| !key.ends_with(['#', '%'])) {
            let known = block.attributes.get(step);
            if sounds_secret(step) || known.is_some_and(|it| it.sensitive) {
                return self.add(value);
            }
            if let Some(Type::List(element) | Type::Set(element)) = known.map(|it| &it.ty)
                && let Type::Object(inner) = &**element
            {
                block = inner;
            }
        }
    }

    pub(crate) fn scrub(&self, text: &str) -> String {
        let in_word = |c: char| c.is_alphanumeric() || "-_".contains(c);
        // Marked first and replaced after, so that secrets which overlap leave nothing behind.
        let mut hidden = vec![false; text.len()];
        for secret in &self.0 {
            for (start, _) in text.match_indices(secret) {
                let end = start + secret.len();
                let alone = !text[..start].ends_with(in_word) && !text[end..].starts_with(in_word);
                if alone || secret.len() >= DISTINCTIVE_BYTES {
                    hidden[start..end].fill(true);
                }
            }
        }
        let mut scrubbed = String::new();
        for (at, c) in text.char_indices() {
            if !hidden[at] {
                scrubbed.push(c);
            } else if at == 0 || !hidden[at - 1] {
                scrubbed.push_str(MASK);
            }
        }
        match &*IN_URL {
            Some(in_url) => {
                in_url.replace_all(&scrubbed, format!("${{1}}${{3}}{MASK}${{2}}")).into_owned()
            }
            None => scrubbed,
        }
    }

    fn add_within(&mut self, value: &Value, ty: &Type) {
        match (ty, value) {
            (Type::Object(block), _) => self.add_marked(value, block),
            (Type::List(element) | Type::Set(element), Value::Array(items)) => {
                items.iter().for_each(|item| self.add_within(item, element));
            }
            (Type::Map(element), Value::Object(entries)) if **element != Type::String => {
                entries.values().for_each(|item| self.add_within(item, element));
            }
            // The keys of a map of headers or variables tell which of its values are secret.
            (_, Value::Object(_)) => self.add_marked(value, &Block::default()),
            _ => {}
        }
    }

    fn add_all(&mut self, value: &Value) {
        match value {
            Value::String(text) => self.add(text),
            Value::Number(number) => self.add(&number.to_string()),
            Value::Array(items) => items.iter().for_each(|item| self.add_all(item)),
            Value::Object(entries) => entries.values().for_each(|item| self.add_all(item)),
            Value::Null | Value::Bool(_) => {}
        }
    }

    /// Adds a secret in the forms that an error may give it: plain, quoted, in a URL, one line of
    /// it, or one field of it.
    fn add(&mut self, secret: &str) {
        let quoted = Value::from(secret).to_string();
        let in_url = percent_encoding::utf8_percent_encode(secret, URL_ESCAPES).to_string();
        let lines = secret.lines().map(str::trim).filter(|line| line.len() >= DISTINCTIVE_BYTES);
        let forms = [secret.trim(), &quoted[1..quoted.len() - 1], &in_url].into_iter().chain(lines);
        self.0.extend(forms.filter(|form| !form.is_empty()).map(str::to_owned));
        if let Ok(fields @ Value::Object(_)) = serde_json::from_str(secret) {
            self.add_all(&fields);
        }
    }
}

const URL_ESCAPES: &percent_encoding::AsciiSet =
    &percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

fn sounds_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    name.starts_with("tf_token_")
        || (SECRET_ENDINGS.split(' ').any(|ending| name.ends_with(ending))
            && name != "google_application_credentials")
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use undrift_core::schema::Attribute;

    use super::*;

    fn users() -> Block {
        let block =
            |name: &str, attribute| Block { attributes: [(name.to_owned(), attribute)].into() };
        let user = block("pin", Attribute { sensitive: true, ..Attribute::default() });
        let ty = Type::List(Box::new(Type::Object(user)));
        block("user", Attribute { ty, ..Attribute::default() })
    }

    #[test]
    fn marked_values_are_masked_in_each_form() {
        let mut secrets = Secrets::default();
        let state = json!({"id": "kept", "secret_key": "un/marked+key",
            "user": [{"pin": "say \"friend\"\nand enter"}, {"pin": r#"{"db": "inner-value"}"#}]});
        secrets.add_marked(&state, &users());
        secrets.add_flat("user.0.pin", "flat-value", &users());
        let said = concat!(
            r#"kept: "say \"friend\"\nand enter", and enter, "#,
            "un%2Fmarked%2Bkey, inner-value, flat-value"
        );
        assert_eq!(secrets.scrub(said).replace(MASK, "*"), r#"kept: "*", *, *, *, *"#);
    }

    #[test]
    fn a_short_secret_is_masked_only_as_a_word() {
        let env = [("AWS_SECRET_ACCESS_KEY", "test"), ("AWS_REGION", "us-east-1")];
        let secrets = Secrets::from_environment(&env.map(|(k, v)| (k.into(), v.into())).into());
        let scrubbed = secrets.scrub("key test, latest test-bucket in us-east-1");
        assert_eq!(scrubbed, "key (sensitive), latest test-bucket in us-east-1");
    }

    #[test]
    fn credentials_in_urls_are_masked() {
        let scrubbed = Secrets::default().scrub(r#"Get "https://me:pw@host/a?sv=1&sig=b%2F": EOF"#);
        assert_eq!(scrubbed, r#"Get "https://(sensitive)@host/a?sv=1&sig=(sensitive)": EOF"#);
    }
}
