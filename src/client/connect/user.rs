//! The kubeconfig's user, with the flags laid over it. An error continues a sentence about the context.

use std::path::Path;

use http::{HeaderName, HeaderValue};
use kube::config::AuthInfo;
use secrecy::{ExposeSecret, SecretString};

use super::flags::{Connection, given};
use super::kubeconfig::read_text;

pub fn apply_flags(user: &mut AuthInfo, flags: &Connection) -> Result<(), String> {
    let secret =
        |value: &Option<SecretString>| value.clone().filter(|value| !value.expose_secret().is_empty());
    if let Some(token) = secret(&flags.token) {
        (user.token, user.token_file, user.auth_provider, user.username) = (Some(token), None, None, None);
    }
    if let Some(file) = given(flags.client_certificate.as_ref()) {
        (user.client_certificate, user.client_certificate_data) = (Some(file), None);
    }
    if let Some(file) = given(flags.client_key.as_ref()) {
        (user.client_key, user.client_key_data) = (Some(file), None);
    }
    user.username = given(flags.username.as_ref()).or(user.username.take());
    user.password = secret(&flags.password).or(user.password.take());
    user.impersonate = given(flags.as_user.as_ref()).or(user.impersonate.take());
    user.impersonate_uid = given(flags.as_uid.as_ref()).or(user.impersonate_uid.take());
    if !flags.as_group.is_empty() {
        user.impersonate_groups = Some(flags.as_group.clone());
    }
    if !flags.as_user_extra.is_empty() {
        let extras = user.impersonate_user_extra.insert(std::collections::HashMap::new());
        for pair in &flags.as_user_extra {
            let (key, value) = pair.split_once('=').ok_or("has an --as-user-extra that is not KEY=VALUE")?;
            extras.entry(key.to_owned()).or_default().push(value.to_owned());
        }
    }
    Ok(())
}

/// Leaves only credentials that kube can send: it panics on a token that no header can carry.
pub fn check_credentials(user: &mut AuthInfo) -> Result<(), String> {
    if let Some(provider) = user.auth_provider.as_ref().filter(|provider| provider.name != "oidc") {
        return Err(format!(
            "has the auth provider \"{}\", where kubectl needs a credential plugin",
            provider.name
        ));
    }
    if user.username.is_some() {
        if user.token.is_some() {
            return Err("has both a token and a username".to_owned());
        }
        user.password.get_or_insert_default();
    }
    match (has_certificate(user), user.client_key.is_some() || user.client_key_data.is_some()) {
        (true, false) => return Err("has a client certificate without its key".to_owned()),
        (false, true) => (user.client_key, user.client_key_data) = (None, None),
        _ => {}
    }
    if let Some(file) = user.token_file.clone() {
        // The file outranks the token beside it, since it may have been renewed.
        match read_text(Path::new(&file)) {
            Ok(text) if !text.trim().is_empty() => {
                bearer(&text)
                    .ok_or_else(|| format!("has a tokenFile, {file}, that holds more than a token"))?;
                // kube reloads the file when it changes, but does not trim it. So it gets the file only if that is
                // the bare token.
                let is_bare =
                    std::fs::metadata(&file).is_ok_and(|file| file.len() == text.trim().len() as u64);
                user.token = (!is_bare).then(|| text.into());
            }
            _ if user.token.is_some() => {}
            Ok(_) => return Err(format!("has a tokenFile, {file}, that is empty")),
            Err(cause) => return Err(format!("has a tokenFile, {file}, that cannot be read: {cause}")),
        }
    }
    if let Some(token) = &mut user.token {
        bearer(token.expose_secret()).ok_or("has a token that is not one line of ASCII")?;
        *token = token.expose_secret().trim().into();
    }
    Ok(())
}

pub fn has_certificate(user: &AuthInfo) -> bool {
    user.client_certificate.is_some() || user.client_certificate_data.is_some()
}

/// The `Authorization` header for a token, without the space around it, if a header can carry it.
pub fn bearer(token: &str) -> Option<HeaderValue> {
    let token = Some(token.trim()).filter(|token| !token.is_empty() && token.is_ascii())?;
    let mut header = HeaderValue::from_str(&format!("Bearer {token}")).ok()?;
    header.set_sensitive(true);
    Some(header)
}

/// Moves the impersonation settings into headers, since kube would refuse a name that is not ASCII.
pub fn take_impersonation(user: &mut AuthInfo) -> Result<Vec<(HeaderName, HeaderValue)>, String> {
    let (name, uid) = (user.impersonate.take(), user.impersonate_uid.take());
    let groups = user.impersonate_groups.take().unwrap_or_default();
    let has_extras = user.impersonate_user_extra.as_ref().is_some_and(|extras| !extras.is_empty());
    if name.is_none() && (uid.is_some() || !groups.is_empty() || has_extras) {
        return Err("impersonates a group or a UID without --as".to_owned());
    }
    let single = [("impersonate-user", name), ("impersonate-uid", uid)];
    let single = single.into_iter().filter_map(|(header, value)| Some((header, value?)));
    single
        .chain(groups.into_iter().map(|group| ("impersonate-group", group)))
        .map(|(header, value)| match HeaderValue::from_bytes(value.as_bytes()) {
            Ok(value) => Ok((HeaderName::from_static(header), value)),
            Err(_) => Err(format!("impersonates \"{value}\", which no header can carry")),
        })
        .collect()
}
