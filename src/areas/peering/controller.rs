//! Predicts what the consul-k8s controller does at its next reconcile. It never looks at the stream.

use super::facts::{Resource, Role};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Next {
    Nothing,
    Delete,
    /// It only reports an error.
    Fail,
    /// A dialer spends the token in its Secret, or replays it.
    Establish(Reason),
    /// An acceptor issues a token.
    Generate(Reason),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    NoRecord,
    /// The Secret is not the one that the status describes.
    Drift,
    VersionAhead,
}

/// The status cannot hold more: newer controllers store a higher number as a negative one.
pub const MAX_VERSION: u64 = i64::MAX.cast_unsigned();

/// The annotation: digits only, up to [`MAX_VERSION`].
pub fn version(resource: &Resource) -> Result<Option<u64>, ()> {
    let parse = |text: &String| {
        let is_plain = text.chars().all(|c| c.is_ascii_digit());
        text.parse().ok().filter(|number| is_plain && *number <= MAX_VERSION).ok_or(())
    };
    resource.version.as_ref().map(parse).transpose()
}

pub fn is_ahead(resource: &Resource) -> bool {
    version(resource).is_ok_and(|version| version.is_some() && version > resource.status.latest_version)
}

pub fn next(resource: &Resource, has_record: bool) -> Next {
    let status = &resource.status;
    let by_version = |act: fn(Reason) -> Next| match version(resource) {
        Err(()) => Some(Next::Fail),
        Ok(_) => is_ahead(resource).then(|| act(Reason::VersionAhead)),
    };
    match (resource.role(), resource.secret.found()) {
        _ if resource.deleted.is_some() && resource.has_finalizer => Next::Delete,
        _ if resource.spec.is_none() => Next::Fail,
        (Role::Dialer, None) => Next::Fail,
        (Role::Dialer, Some(_)) if !has_record => Next::Establish(Reason::NoRecord),
        (Role::Dialer, Some(secret))
            if status.secret != resource.spec
                || status.secret_version.as_ref() != Some(&secret.resource_version) =>
        {
            Next::Establish(Reason::Drift)
        }
        (Role::Dialer, Some(_)) => by_version(Next::Establish).unwrap_or(Next::Nothing),
        (Role::Acceptor, _) if !has_record => Next::Generate(Reason::NoRecord),
        (Role::Acceptor, _) if status.secret.is_some() && status.secret != resource.spec => {
            Next::Generate(Reason::Drift)
        }
        // With no status, an acceptor ignores its annotation.
        (Role::Acceptor, secret) => (status.secret.as_ref().and_then(|_| by_version(Next::Generate)))
            .unwrap_or(if secret.is_none() { Next::Generate(Reason::Drift) } else { Next::Nothing }),
    }
}

#[cfg(test)]
mod tests {
    use super::super::fixture::*;
    use super::*;

    #[test]
    fn an_annotation_is_digits_only() {
        let parse =
            |text: &str| version(&Resource { version: Some(text.into()), ..dialer(&mut healthy()).clone() });
        assert_eq!(parse("007"), Ok(Some(7)));
        for text in ["", "-1", "+1", "1.0", "v2", " 1", "9223372036854775808"] {
            assert_eq!(parse(text), Err(()), "{text}");
        }
    }

    #[test]
    fn drift_comes_before_a_bad_annotation_and_only_a_dialer_minds_it() {
        let mut pair = healthy();
        assert_eq!(next(dialer(&mut pair), true), Next::Nothing);
        dialer(&mut pair).version = Some("v2".into());
        assert_eq!(next(dialer(&mut pair), true), Next::Fail);
        touch(dialer(&mut pair));
        touch(acceptor(&mut pair));
        assert_eq!(next(dialer(&mut pair), true), Next::Establish(Reason::Drift));
        assert_eq!(next(acceptor(&mut pair), true), Next::Nothing);
    }

    #[test]
    fn an_acceptor_with_no_status_ignores_a_bump() {
        let mut pair = healthy();
        acceptor(&mut pair).version = Some("1".into());
        assert_eq!(next(acceptor(&mut pair), true), Next::Generate(Reason::VersionAhead));
        acceptor(&mut pair).status = Status::default();
        assert_eq!(next(acceptor(&mut pair), true), Next::Nothing);
    }
}
