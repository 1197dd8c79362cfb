//! The certificates that the servers really present, by the handshake alone.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;

use super::names;
use crate::areas::consul::facts::RaftCluster;
use crate::areas::consul::repairs::ReloadCertificate;
use crate::areas::shared::SOUND_CERTIFICATE;
use crate::audit::{Check, Code, Finding, Findings, Remedy, Severity};
use crate::client::clock::elapsed;
use crate::consul::{ServedCertificate, Server};
use crate::inventory::certificates::{Summary, Validity};
use crate::model::text::{some_of, span};
use crate::model::{Problem, Reading};

pub const CHECK: Check<RaftCluster> =
    Check::new(&[&EXPIRED, &MISMATCH, &EXPIRING], super::SUBJECTS, run).may_take_away(&[SOUND_CERTIFICATE]);

const REPAIR: &str = "Opt-in where the servers' Secret has a good certificate: reload one server at a time, and check what it serves. \
                      No token goes over TLS that fails verification, so such a server is reloaded by an exec of `kill -HUP`. \
                      Otherwise manual: renew it first.";

const EXPIRED: Code = Code {
    name: "consul/certificate-expired",
    meaning: "The certificate that a server presents, or its CA, has expired or is not valid yet. Connections that are open \
              carry on, and every new one fails.",
    symptom: "x509: certificate has expired or is not yet valid",
    repair: REPAIR,
};

const EXPIRING: Code = Code {
    name: "consul/certificate-expiring",
    meaning: "The certificate that a server presents, or its CA, is in its last 30 days or the last tenth of its life, whichever \
              is shorter. A new one in the Secret does not count until the server has loaded it.",
    symptom: "",
    repair: REPAIR,
};

const MISMATCH: Code = Code {
    name: "consul/certificate-mismatch",
    meaning: "A server presents a certificate that the installation's CA has not signed, or that lacks the name \
              `server.DATACENTER.DOMAIN`. The usual cause: the CA's Secrets were deleted, and an upgrade made new ones.",
    symptom: "x509: certificate signed by unknown authority\nx509: certificate is valid for",
    repair: REPAIR,
};

const NOTICE: Duration = Duration::from_secs(30 * 86_400);

/// From best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Flaw {
    Expiring,
    Mismatch,
    Expired,
}

fn expiry(validity: Validity, now: Timestamp) -> Option<(Flaw, String)> {
    let (Validity { not_before, not_after }, left) = (validity, elapsed(now, validity.not_after));
    let is_late = left <= NOTICE.min(elapsed(not_before, not_after) / 10);
    let late = || is_late.then(|| (Flaw::Expiring, format!("expires in {}, at {not_after}", span(left))));
    validity.fault(now).map(|text| (Flaw::Expired, text)).or_else(late)
}

/// The flaws of a served certificate, each with its line of evidence.
fn flaws(facts: &RaftCluster, served: &ServedCertificate) -> Vec<(Flaw, String)> {
    let ServedCertificate { leaf, authority, .. } = served;
    let dated = |what: String, certificate: &Summary| {
        let (flaw, text) = expiry(certificate.validity, facts.read_at)?;
        Some((flaw, format!("{what} {text}; it was valid from {}", certificate.validity.not_before)))
    };
    let is_chart_certificate = !facts.tls.is_api_separate;
    let issuer = (served.has_wrong_issuer && is_chart_certificate).then(|| {
        let source = facts.tls.ca_source.as_deref().unwrap_or_default();
        format!("its issuer, {}, is not the CA in {source}", leaf.issuer)
    });
    let name = (served.lacks_name && is_chart_certificate).then(|| {
        let listed = if leaf.dns_names.is_empty() { "no name".to_owned() } else { some_of(&leaf.dns_names) };
        format!("it is for {listed}, and not for {}", facts.installation.settings.tls_name())
    });
    let of_ca = authority.as_ref().and_then(|ca| dated(format!("its CA, {},", ca.subject), ca));
    let misfits = issuer.into_iter().chain(name).map(|text| (Flaw::Mismatch, text));
    dated("the certificate".to_owned(), leaf).into_iter().chain(of_ca).chain(misfits).collect()
}

fn all_served(facts: &RaftCluster) -> impl Iterator<Item = &ServedCertificate> {
    facts.servers.iter().filter_map(|server| server.certificate.found())
}

/// The servers whose certificate has a flaw, and that a reload would give another.
pub fn stale_servers(facts: &RaftCluster) -> Vec<&Server> {
    let is_stale = |served: &ServedCertificate| {
        !flaws(facts, served).is_empty()
            && facts.tls.stored.as_ref().is_some_and(|stored| stored.leaf != served.leaf)
    };
    facts.servers.iter().filter(|server| server.certificate.found().is_some_and(is_stale)).collect()
}

/// Why a reload is no cure.
pub fn reload_objection(facts: &RaftCluster) -> Option<String> {
    let Some(stored) = &facts.tls.stored else {
        return Some("the certificate's file cannot be seen from outside the pod".to_owned());
    };
    let (source, name) = (&stored.source, facts.installation.settings.tls_name());
    let validity = Validity { not_after: stored.lasts_until, ..stored.leaf.validity };
    if all_served(facts).any(|served| served.leaf == stored.leaf && !flaws(facts, served).is_empty()) {
        Some(format!("{source} holds that same certificate"))
    } else if let Some((_, text)) = expiry(validity, facts.read_at) {
        Some(format!("the one in {source}, or its CA, {text}"))
    } else if all_served(facts).any(|served| served.lacks_name) && !stored.leaf.dns_names.contains(&name) {
        Some(format!("the one in {source} is not for {name} either"))
    } else if facts.tls.shares_processes && all_served(facts).any(|served| served.is_rejected) {
        Some("the pods share their processes, so this tool cannot signal Consul".to_owned())
    } else if facts.tls.loses_token {
        Some("a reload would wipe each server's agent token, which is not persisted".to_owned())
    } else {
        stored.objection.clone()
    }
}

#[expect(clippy::unnecessary_wraps, reason = "the signature of every check")]
fn run(facts: &RaftCluster, out: &mut Findings) -> Result<(), Problem> {
    let mut by_text = BTreeMap::<(Flaw, String), Vec<&Server>>::new();
    for server in &facts.servers {
        let pod = facts.name_of(server);
        match &server.certificate {
            Reading::Unreadable(problem) if server.leader.known().is_ok() => {
                out.unchecked(Some(pod), problem.clone());
            }
            Reading::Found(served) => match flaws(facts, served) {
                none if none.is_empty() && served.is_rejected && facts.tls.is_api_separate => {
                    let hint = "pass its CA with --consul-ca-file, and its name in CONSUL_TLS_SERVER_NAME";
                    out.unchecked(
                        Some(pod),
                        Problem::new("the API has a certificate of its own, which cannot be verified", hint),
                    );
                }
                none if none.is_empty() => out.pass(&pod),
                some => some.into_iter().for_each(|flaw| by_text.entry(flaw).or_default().push(server)),
            },
            // `consul/split` lists the servers that cannot be reached.
            _ => {}
        }
    }
    let Some((worst, _)) = by_text.keys().next_back() else { return Ok(()) };
    // Servers that do not verify each other keep working with a wrong name.
    let is_tolerated = !facts.tls.verifies_peers && all_served(facts).all(|served| !served.has_wrong_issuer);
    let (code, severity, message) = match worst {
        Flaw::Expired => (
            &EXPIRED,
            Severity::Error,
            "The servers present a certificate that is not valid now, so every new TLS connection to them fails.",
        ),
        Flaw::Mismatch => (
            &MISMATCH,
            if is_tolerated { Severity::Warning } else { Severity::Error },
            "The servers present a certificate that does not fit the installation, so whoever verifies it refuses them.",
        ),
        Flaw::Expiring => {
            (&EXPIRING, Severity::Warning, "The servers present a certificate that will soon be refused.")
        }
    };
    let evidence = by_text
        .iter()
        .rev()
        .map(|((_, text), servers)| format!("{text} ({})", names(servers.iter().copied())));
    let finding = code.at(severity, facts.set(), message).evidence(evidence).repair(remedy(facts));
    let also_about = by_text.values().flatten().map(|server| facts.name_of(server)).collect();
    out.find(Finding { also_about, ..finding.takes_away(SOUND_CERTIFICATE, &facts.set()) });
    Ok(())
}

fn remedy(facts: &RaftCluster) -> Remedy {
    if let Some(objection) = reload_objection(facts) {
        return Remedy::manual(format!("renew it first, since {objection}")).steps([
            "Store a good certificate. If the chart made this one, any `helm upgrade` issues another; to get a new CA too, first delete the Secrets PREFIX-ca-cert and PREFIX-ca-key.",
            "Run this again, and it offers the reload. Where it cannot, restart the servers one at a time.",
        ]);
    }
    let (stale, source) =
        (stale_servers(facts), facts.tls.stored.iter().map(|stored| stored.source.to_string()));
    let any = |test: fn(&ServedCertificate) -> bool| {
        stale.iter().filter_map(|server| server.certificate.found()).any(test)
    };
    let costs = [
        any(|served| served.is_rejected).then_some("No token is sent over TLS that fails verification, so this execs `kill -HUP 1` in the pods."),
        any(|served| served.has_wrong_issuer).then_some("The CA is new. Clients and components that still trust only the old one must be restarted afterwards."),
    ];
    let summary = format!(
        "reload one server at a time, for the good certificate in {}, and check what it serves",
        source.collect::<String>()
    );
    let remedy = Remedy::opt_in(
        summary,
        ReloadCertificate(facts.set()),
        format!(
            "It reloads {}, which applies every change to their files. No pod is restarted.",
            names(stale.iter().copied())
        ),
    );
    costs.into_iter().flatten().fold(remedy, Remedy::costing)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::areas::consul::facts::{StoredCertificate, TlsFiles};
    use crate::areas::consul::fixture::*;
    use crate::model::Kind;

    const DAY: i64 = 86_400;

    /// Valid between these numbers of seconds from now.
    fn certificate(from: i64, to: i64) -> Summary {
        let [not_before, not_after] =
            [from, to].map(|seconds| ago(0) + jiff::SignedDuration::from_secs(seconds));
        Summary {
            fingerprint: format!("{from}-{to}"),
            validity: Validity { not_before, not_after },
            dns_names: vec!["server.dc1.consul".into()],
            subject: "CN=own".into(),
            issuer: "CN=ca".into(),
        }
    }

    fn good() -> Summary {
        certificate(-DAY, 700 * DAY)
    }

    fn serving(leaf: Summary, stored: Summary, change: fn(&mut ServedCertificate)) -> RaftCluster {
        let mut served = ServedCertificate {
            leaf,
            authority: Some(good()),
            is_rejected: false,
            has_wrong_issuer: false,
            lacks_name: false,
        };
        change(&mut served);
        let source = Kind::Secret.named("a", "server-cert");
        let stored = StoredCertificate {
            source,
            lasts_until: stored.validity.not_after,
            leaf: stored,
            objection: None,
        };
        let mut cluster = RaftCluster {
            tls: TlsFiles { stored: Some(stored), verifies_peers: true, ..TlsFiles::default() },
            ..healthy(3)
        };
        cluster.servers.iter_mut().for_each(|server| server.certificate = Reading::Found(served.clone()));
        cluster
    }

    fn verdict(cluster: &RaftCluster) -> String {
        findings(cluster)
            .concat()
            .replace(" consul/certificate", " ")
            .replace(" statefulset/server", "")
            .replace(" -", " ")
    }

    #[test]
    fn the_warning_starts_30_days_or_a_tenth_of_the_life_before_the_end_whichever_is_shorter() {
        for (from, to, expected) in [
            (-700 * DAY, 31 * DAY, ""),
            (-700 * DAY, 29 * DAY, "warning expiring opt-in"),
            (-8 * DAY, DAY, ""),
            (-10 * DAY, DAY, "warning expiring opt-in"),
            (-DAY, -1, "error expired opt-in"),
            (30, DAY, ""),
            (3_600, DAY, "error expired opt-in"),
        ] {
            assert_eq!(verdict(&serving(certificate(from, to), good(), |_| {})), expected, "{from} {to}");
        }
    }

    #[test]
    fn no_reload_is_offered_unless_the_secret_has_a_good_one() {
        let old = || certificate(-700 * DAY, DAY);
        assert_eq!(verdict(&serving(old(), old(), |_| {})), "warning expiring manual");
        assert_eq!(
            verdict(&serving(old(), certificate(-700 * DAY, 2 * DAY), |_| {})),
            "warning expiring manual"
        );
        let faults: [fn(&mut TlsFiles); 2] =
            [|tls| tls.stored = None, |tls| tls.stored.as_mut().unwrap().objection = Some("no key".into())];
        for fault in faults {
            let mut cluster = serving(old(), good(), |_| {});
            fault(&mut cluster.tls);
            assert_eq!(verdict(&cluster), "warning expiring manual");
        }
    }

    #[test]
    fn the_ca_has_dates_too() {
        let cluster =
            serving(good(), good(), |served| served.authority = Some(certificate(-700 * DAY, -DAY)));
        assert_eq!(verdict(&cluster), "error expired manual");
        assert!(report(&cluster).findings[0].evidence[0].starts_with("its CA, CN=own, expired 24 h ago"));
    }

    #[test]
    fn another_issuer_is_a_fault_unless_the_api_has_a_certificate_of_its_own() {
        let mut cluster = serving(certificate(-DAY, 300 * DAY), good(), |served| {
            (served.has_wrong_issuer, served.is_rejected) = (true, true);
        });
        assert_eq!(verdict(&cluster), "error mismatch opt-in");
        cluster.tls.shares_processes = true;
        assert_eq!(verdict(&cluster), "error mismatch manual");
        cluster.tls.is_api_separate = true;
        assert_eq!((verdict(&cluster).as_str(), unchecked(&cluster).len()), ("", 3));
    }

    #[test]
    fn each_date_is_a_gauge() {
        let metrics = crate::render::prometheus(&report(&serving(good(), good(), |_| {})), ago(0));
        let end = good().validity.not_after.as_second();
        let series = format!(
            r#"aclctl_certificate_expiry_timestamp_seconds{{context="",namespace="a",name="server-0",role="ca"}} {end}"#
        );
        assert!(metrics.contains(&series), "{metrics}");
    }
}
