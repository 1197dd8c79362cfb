//! Certificates and keys made by OpenSSL, so that the tests do not depend on the parser that they test.

use std::process::Command;

pub const P256: &str = "-algorithm EC -pkeyopt ec_paramgen_curve:P-256";
pub const P384: &str = "-algorithm EC -pkeyopt ec_paramgen_curve:P-384";
pub const P521: &str = "-algorithm EC -pkeyopt ec_paramgen_curve:P-521";
pub const RSA: &str = "-algorithm RSA -pkeyopt rsa_keygen_bits:2048";
pub const ED25519: &str = "-algorithm ED25519";

pub const CA: &str = "basicConstraints=critical,CA:TRUE";
pub const SERVER: &str = "subjectAltName=DNS:server.dc1.consul,DNS:localhost";

/// Both are PEM, and the key is PKCS #8.
#[derive(Clone)]
pub struct Pair {
    pub certificate: String,
    pub key: String,
}

/// Runs it in a folder with these files.
pub fn openssl(line: &str, files: &[(&str, &str)]) -> String {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let mut command = Command::new("openssl");
    command.args(line.split_whitespace()).current_dir(&folder).env("OPENSSL_CONF", "/dev/null");
    let output = command.output().expect("these tests need openssl");
    assert!(output.status.success(), "openssl {line}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

pub fn new_key(kind: &str) -> String {
    openssl(&format!("genpkey {kind}"), &[])
}

impl Pair {
    /// Valid from now. With no issuer, it signs itself.
    pub fn new(name: &str, key: String, issuer: Option<&Self>, extensions: &[&str], days: u32) -> Self {
        let mut line = format!("req -x509 -new -key key -subj /CN={name} -days {days}");
        let mut files = vec![("key", key.as_str())];
        if let Some(issuer) = issuer {
            line.push_str(" -CA ca -CAkey ca-key");
            files.extend([("ca", issuer.certificate.as_str()), ("ca-key", issuer.key.as_str())]);
        }
        line.extend(extensions.iter().flat_map(|extension| [" -addext ", extension]));
        Self { certificate: openssl(&line, &files), key }
    }

    /// All have one name, so only the signature tells them apart.
    pub fn root(kind: &str) -> Self {
        Self::new("root", new_key(kind), None, &[CA], 365)
    }

    pub fn issue(&self, extensions: &[&str]) -> Self {
        Self::new("leaf", new_key(P256), Some(self), extensions, 30)
    }

    pub fn intermediate(&self) -> Self {
        Self::new("intermediate", new_key(P256), Some(self), &[CA], 90)
    }
}
