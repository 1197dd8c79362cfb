//! Consul's tokens and certificates, from flags and from Consul's own environment variables.

use std::path::Path;

use base64::Engine;
use secrecy::SecretString;

use super::input::{name_of, read_text};
use crate::client::{Credentials, Supplied};
use crate::model::{Hidden, Problem, Quote, Speaker, contains_uuid};

/// Flags come before variables, and a file before a value, as in Consul's own CLI.
pub fn read(token_files: &[String], ca_files: &[String]) -> Result<Credentials, Problem> {
    let mut tokens = from_flags("--consul-token-file", token_files, token_in)?;
    if token_files.is_empty() {
        tokens.extend(token_from_environment()?);
    }
    let mut cas = from_flags("--consul-ca-file", ca_files, |path| pem(path).map(String::into_bytes))?;
    if ca_files.is_empty() {
        cas.extend(ca_from_environment()?);
    }
    Ok(Credentials {
        tokens,
        cas,
        identity: identity()?,
        server_name: variable("CONSUL_TLS_SERVER_NAME"),
        force_tls: switch("CONSUL_HTTP_SSL")? == Some(true),
        skip_verify: switch("CONSUL_HTTP_SSL_VERIFY")? == Some(false),
        ..Credentials::default()
    })
}

/// Reads a peering token. Consul accepts line breaks in one, and nothing else that is not base64.
pub fn peering_token(path: &Path) -> Result<SecretString, Problem> {
    let token: SecretString = read_text(path)?.trim().lines().map(str::trim).collect::<String>().into();
    match crate::areas::peering::defect_of(&token) {
        Some(defect) => {
            let source =
                if path == Path::new("-") { "on stdin".to_owned() } else { format!("in {}", path.display()) };
            Err(Problem::new(format!("the peering token {source} {defect}"), "ask for it again"))
        }
        None => Ok(token),
    }
}

fn from_flags<T>(
    flag: &str,
    values: &[String],
    load: fn(&Path) -> Result<T, Problem>,
) -> Result<Vec<Supplied<T>>, Problem> {
    let mut all: Vec<Supplied<T>> = Vec::new();
    for value in values {
        let (address, file) = split_address(value);
        if all.iter().any(|earlier| earlier.address == address) {
            return Err(Problem::new(
                format!("{flag} is given twice for one place"),
                "address each as CONTEXT/NAMESPACE=FILE",
            ));
        }
        // If the user passed the token itself, the error must not repeat it.
        if !Path::new(file).exists()
            && (contains_uuid(file) || decoded(file).is_some_and(|text| is_uuid(&text)))
        {
            return Err(Problem::new(
                format!("{flag} takes a file, not a token, as FILE or CONTEXT/NAMESPACE=FILE"),
                "save it to a file, or pass - and pipe it in",
            ));
        }
        all.push(Supplied { value: load(Path::new(file))?, source: format!("{flag} {file}"), address });
    }
    Ok(all)
}

/// `CONTEXT/NAMESPACE=FILE`. A context's name may hold slashes, and a file's name may hold anything.
pub(super) fn split_address(value: &str) -> (Option<(String, String)>, &str) {
    let addressed =
        value.split_once('=').filter(|_| !Path::new(value).exists()).and_then(|(address, file)| {
            let (context, namespace) = address.rsplit_once('/')?;
            Some((Some((context.to_owned(), namespace.to_owned())), file))
        });
    addressed.unwrap_or((None, value))
}

fn token_from_environment() -> Result<Option<Supplied<SecretString>>, Problem> {
    let (source, value) = match (variable("CONSUL_HTTP_TOKEN_FILE"), variable("CONSUL_HTTP_TOKEN")) {
        (Some(file), _) => {
            ("CONSUL_HTTP_TOKEN_FILE", token_in(Path::new(&file)).map_err(named("CONSUL_HTTP_TOKEN_FILE"))?)
        }
        (None, Some(text)) => ("CONSUL_HTTP_TOKEN", token(&text, "CONSUL_HTTP_TOKEN")?),
        (None, None) => return Ok(None),
    };
    Ok(Some(Supplied { value, source: source.to_owned(), address: None }))
}

fn token_in(path: &Path) -> Result<SecretString, Problem> {
    token(&read_text(path)?, &name_of(path))
}

/// The token alone, or in base64 as a Secret holds it. White space around it is dropped.
fn token(text: &str, origin: &str) -> Result<SecretString, Problem> {
    let text = text.trim();
    // Sent as it is, JSON or a shell assignment would be reported as a token that Consul refuses.
    let is_token = text.trim_end_matches('=').chars().all(|c| c.is_ascii_graphic() && !"\"'=".contains(c));
    if text.is_empty() || !is_token {
        let fault = if text.is_empty() { "is empty" } else { "holds more than a token" };
        return Err(Problem::new(
            format!("{origin} {fault}"),
            "put only the token's SecretID there, with no quotes",
        ));
    }
    Ok(decoded(text).filter(|plain| is_uuid(plain)).map_or_else(|| text.into(), |plain| plain.trim().into()))
}

/// `kubectl get secret -o jsonpath` gives base64.
fn decoded(text: &str) -> Option<String> {
    String::from_utf8(base64::engine::general_purpose::STANDARD.decode(text.trim()).ok()?).ok()
}

fn is_uuid(text: &str) -> bool {
    uuid::Uuid::try_parse(text.trim()).is_ok()
}

fn ca_from_environment() -> Result<Option<Supplied<Vec<u8>>>, Problem> {
    let (source, bundle) = match (variable("CONSUL_CACERT"), variable("CONSUL_CAPATH")) {
        (Some(file), _) => ("CONSUL_CACERT", pem(Path::new(&file))),
        (None, Some(folder)) => ("CONSUL_CAPATH", pem_files_in(Path::new(&folder))),
        (None, None) => return Ok(None),
    };
    Ok(Some(Supplied {
        value: bundle.map_err(named(source))?.into_bytes(),
        source: source.to_owned(),
        address: None,
    }))
}

fn pem_files_in(folder: &Path) -> Result<String, Problem> {
    let unusable = |why: &dyn std::fmt::Display| {
        Problem::new(format!("{}: {why}", folder.display()), "check the folder")
    };
    let entries = std::fs::read_dir(folder).map_err(|error| unusable(&error))?;
    let bundle: String = entries.flatten().filter_map(|entry| pem(&entry.path()).ok()).collect();
    if bundle.is_empty() { Err(unusable(&"it holds no PEM file")) } else { Ok(bundle) }
}

fn pem(path: &Path) -> Result<String, Problem> {
    let text = read_text(path)?;
    let text = decoded(&text).unwrap_or(text);
    if !text.contains("-----BEGIN ") {
        return Err(Problem::new(format!("{} is not in PEM form", path.display()), "check the file"));
    }
    // Text pasted from a YAML file is indented.
    Ok(text.lines().flat_map(|line| [line.trim(), "\n"]).collect())
}

fn identity() -> Result<Option<SecretString>, Problem> {
    match (variable("CONSUL_CLIENT_CERT"), variable("CONSUL_CLIENT_KEY")) {
        (Some(certificate), Some(key)) => {
            let certificate = pem(Path::new(&certificate)).map_err(named("CONSUL_CLIENT_CERT"))?;
            Ok(Some((certificate + &pem(Path::new(&key)).map_err(named("CONSUL_CLIENT_KEY"))?).into()))
        }
        (None, None) => Ok(None),
        _ => Err(Problem::new(
            "only one of CONSUL_CLIENT_CERT and CONSUL_CLIENT_KEY is set",
            "set both or neither",
        )),
    }
}

/// Reads a variable as Go reads a boolean.
fn switch(name: &str) -> Result<Option<bool>, Problem> {
    match variable(name).map(|value| value.to_lowercase()).as_deref() {
        None => Ok(None),
        Some("1" | "t" | "true") => Ok(Some(true)),
        Some("0" | "f" | "false") => Ok(Some(false)),
        Some(_) => Err(Problem::new(format!("{name} is neither true nor false"), "correct it or unset it")),
    }
}

/// This stands in for clap's `env`, which would print the value in `--help`. An empty variable counts as unset.
fn variable(name: &str) -> Option<String> {
    std::env::var_os(name).map(|value| value.to_string_lossy().into_owned()).filter(|value| !value.is_empty())
}

fn named(variable: &str) -> impl Fn(Problem) -> Problem {
    move |problem| {
        // The reason names a file, and the variable may hold a token in that name's place.
        let reason = Quote::new(Speaker::Reply, &problem.reason, &Hidden::nothing());
        Problem { reason: format!("{variable}: {reason}"), ..problem }
    }
}

#[cfg(test)]
mod tests {
    use secrecy::ExposeSecret;

    use super::*;

    #[test]
    fn a_context_may_hold_slashes_and_a_file_an_equals_sign() {
        let address = Some(("arn:aws:eks:cluster/prod".to_owned(), "consul".to_owned()));
        assert_eq!(split_address("arn:aws:eks:cluster/prod/consul=/tmp/a=b"), (address, "/tmp/a=b"));
        assert_eq!(split_address("a=b"), (None, "a=b"));
    }

    #[test]
    fn a_token_file_may_be_saved_by_windows() {
        let utf16: Vec<u8> = "\u{feff}abc-1\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in ["\u{feff}abc-1\r\n".as_bytes(), &utf16] {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, bytes).unwrap();
            assert_eq!(token_in(file.path()).unwrap().expose_secret(), "abc-1");
        }
    }

    #[test]
    fn a_token_is_taken_alone_or_in_base64() {
        for text in ["abc-1", "abc-1\r\n", "\n  abc-1 \n\n"] {
            assert_eq!(token(text, "file").unwrap().expose_secret(), "abc-1");
        }
        for text in [
            "SecretID: abc-1\nLocal: false",
            r#"{"SecretID":"abc-1"}"#,
            "abc-1\nabc-2",
            "'abc-1'",
            "CONSUL_HTTP_TOKEN=abc-1",
        ] {
            assert_eq!(token(text, "file").unwrap_err().reason, "file holds more than a token");
        }
        let encoded = token("M2YxYzlhNTItN2IxZS00YzdkLTlkNTUtMGE2YjJmOWU4YzEx\n", "file").unwrap();
        assert_eq!(encoded.expose_secret(), "3f1c9a52-7b1e-4c7d-9d55-0a6b2f9e8c11");
        assert_eq!(token(" \n", "file").unwrap_err().reason, "file is empty");
    }
}
