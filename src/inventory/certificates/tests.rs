use proptest::prelude::*;

use super::fixture::*;
use super::*;
use crate::testing::seeded;

fn key_match(pair: &Pair, key: &str) -> KeyMatch {
    match_key(&Bundle::from_pem(&pair.certificate).leaf().unwrap(), key)
}

/// For how many days each chain is valid, or why there is none.
fn chains(presented: &[&Pair], roots: &[&Pair]) -> Result<Vec<i64>, &'static str> {
    let [presented, roots] = [presented, roots].map(|pairs| {
        Bundle::from_pem(&pairs.iter().map(|pair| pair.certificate.as_str()).collect::<String>())
    });
    let days =
        |Validity { not_before, not_after }| (not_after.duration_since(not_before).as_hours() + 12) / 24;
    match verify(&presented.certificates(), &roots.certificates()) {
        Trust::Chains(chains) => Ok(chains.iter().map(|chain| days(chain.validity)).collect()),
        Trust::Untrusted => Err("untrusted"),
        Trust::Unsupported => Err("unsupported"),
    }
}

#[test]
fn a_key_matches_its_own_certificate_alone_in_every_form() {
    let stranger = Pair::root(P256);
    for kind in [RSA, P256, P384, ED25519] {
        let pair = Pair::root(kind);
        let mut forms = vec![
            pair.key.clone(),
            pair.key.replace('\n', "\r\n"),
            format!("Bag Attributes\n{}{}", pair.certificate, pair.key),
        ];
        if kind != ED25519 {
            let traditional = openssl("pkey -traditional -in key", &[("key", &pair.key)]);
            assert!(!traditional.contains("BEGIN PRIVATE KEY"));
            forms.push(openssl("ecparam -name prime256v1", &[]) + &traditional);
            forms.push(traditional.replace("RSA PRIVATE", "PRIVATE").replace("EC PRIVATE", "PRIVATE"));
            forms.push(traditional);
        }
        for key in forms {
            assert_eq!(key_match(&pair, &key), KeyMatch::Matches, "{key}");
            assert_eq!(key_match(&stranger, &key), KeyMatch::Differs, "{key}");
        }
    }
}

#[test]
fn a_key_that_go_cannot_load_is_none() {
    let pair = Pair::root(P256);
    let encrypted =
        |form| openssl(&format!("pkey {form} -aes256 -passout pass:abcd -in key"), &[("key", &pair.key)]);
    let cut: Vec<&str> =
        pair.key.lines().enumerate().filter(|(n, _)| *n != 2).map(|(_, line)| line).collect();
    let indented = format!("  {}", pair.key);
    for key in ["", &pair.certificate, &encrypted(""), &encrypted("-traditional"), &cut.join("\n"), &indented]
    {
        assert_eq!(key_match(&pair, key), KeyMatch::NoKey, "{key}");
    }
}

#[test]
fn what_cannot_be_computed_is_never_called_wrong() {
    for kind in [P521, "-algorithm RSA -pkeyopt rsa_keygen_bits:1024"] {
        let root = Pair::root(kind);
        assert_eq!(key_match(&root, &root.key), KeyMatch::Unsupported);
        assert_eq!(chains(&[&root.issue(&[SERVER])], &[&root]), Err("unsupported"));
    }
}

#[test]
fn a_chain_needs_each_signature_and_may_end_at_any_trusted_certificate() {
    let other = Pair::root(P256);
    for kind in [RSA, P256, P384, ED25519] {
        let root = Pair::root(kind);
        let leaf = root.issue(&[SERVER]);
        assert_eq!(chains(&[&leaf], &[&other, &root]), Ok(vec![30]), "{kind}");
        assert_eq!(chains(&[&leaf, &root], &[&other]).ok(), None, "{kind}");
    }
    let root = Pair::root(P256);
    let middle = root.intermediate();
    let leaf = middle.issue(&[SERVER]);
    assert_eq!(chains(&[&leaf, &middle], &[&root]), Ok(vec![30]));
    assert_eq!(chains(&[&leaf], &[&middle]), Ok(vec![30]));
    assert_eq!(chains(&[&leaf], &[&leaf]), Ok(vec![30]));
    assert_eq!(chains(&[&leaf], &[&root]), Err("untrusted"));
    assert_eq!(chains(&[&leaf, &middle, &root], &[&other]), Err("untrusted"));
    assert_eq!(
        chains(&[&leaf.issue(&[SERVER]), &leaf, &middle], &[&root]),
        Err("untrusted"),
        "a leaf is no CA"
    );
}

#[test]
fn a_chain_ends_with_its_first_certificate_and_a_renewed_ca_gives_another() {
    let old = Pair::new("root", new_key(P256), None, &[CA], 2);
    let renewed = Pair::new("root", old.key.clone(), None, &[CA], 365);
    assert_eq!(chains(&[&old.issue(&[SERVER])], &[&old, &renewed]), Ok(vec![2, 30]));
}

#[test]
fn certificates_that_sign_each_other_end_the_search() {
    let root = Pair::root(P256);
    let leaf = root.issue(&[SERVER]);
    let presented: Vec<&Pair> = [&leaf].into_iter().chain([&root; 20]).collect();
    assert_eq!(chains(&presented, &[]), Err("unsupported"));
}

#[test]
fn names_and_usages_are_read_as_go_reads_them() {
    let root = Pair::root(P256);
    let of = |extension| Bundle::from_pem(&root.issue(&[extension]).certificate);
    let wildcard = of("subjectAltName=DNS:*.DC1.consul,IP:127.0.0.1");
    let wildcard = wildcard.leaf().unwrap();
    let hosts = ["server.dc1.consul", "a.server.dc1.consul", "dc1.consul", "leaf"];
    assert_eq!(hosts.map(|host| wildcard.is_valid_for(host)), [true, false, false, false]);
    for (extension, expected) in [
        (SERVER, [true, true]),
        ("extendedKeyUsage=serverAuth", [true, false]),
        ("extendedKeyUsage=clientAuth", [false, true]),
        ("extendedKeyUsage=anyExtendedKeyUsage", [true, true]),
    ] {
        let allowed =
            [Usage::ServerAuth, Usage::ClientAuth].map(|usage| of(extension).leaf().unwrap().allows(usage));
        assert_eq!(allowed, expected, "{extension}");
    }
}

proptest! {
    #![proptest_config(seeded())]
    #[test]
    fn no_damage_to_a_certificate_causes_a_panic_or_hides_the_next(at in 0..300_usize, byte: u8) {
        static ROOT: std::sync::LazyLock<Pair> = std::sync::LazyLock::new(|| Pair::root(P256));
        let mut der = pem::parse(&ROOT.certificate).unwrap().into_contents();
        der[at] = byte;
        let damaged = pem::encode(&pem::Pem::new("CERTIFICATE", der));
        let bundle = Bundle::from_pem(&format!("{damaged}{}\n{}", damaged.get(..at).unwrap(), ROOT.certificate));
        let all = bundle.certificates();
        verify(&all, all.get(1..).unwrap());
        prop_assert_eq!(match_key(all.last().unwrap(), &ROOT.key), KeyMatch::Matches);
    }
}

#[test]
fn a_summary_has_the_names_the_issuer_and_the_fingerprint_that_openssl_prints() {
    let leaf = Pair::root(P256).issue(&[SERVER]).certificate;
    let summary = Bundle::from_pem(&leaf).leaf().unwrap().summary();
    assert_eq!((summary.subject.as_str(), summary.issuer.as_str()), ("CN=leaf", "CN=root"));
    assert_eq!(summary.dns_names, ["server.dc1.consul", "localhost"]);
    let printed = openssl("x509 -in leaf -noout -fingerprint -sha256", &[("leaf", &leaf)]);
    assert_eq!(printed.trim().split_once('=').unwrap().1, summary.fingerprint);
}
