//! Whether a new Consul server could load its config and certificates. Only verdicts are kept, never keys.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::inventory::certificates::{Chain, Summary, Usage, Validity};
use crate::model::{ObjectRef, Problem};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Preflight {
    pub errors: Vec<LoadError>,
    /// The servers verify each other's certificates.
    pub verifies_peers: bool,
    pub certificate: Option<RpcCertificate>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub https_certificate: Option<HttpsCertificate>,
    /// What cannot be proved from outside the pod, whatever the caller's rights.
    pub unproved: BTreeSet<String>,
    pub unread: BTreeSet<Problem>,
}

/// The certificate that a server shows to the others.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RpcCertificate {
    pub file: File,
    pub validity: Validity,
    pub ca: Option<File>,
    pub chains: Vec<Chain>,
}

/// The certificate that a server's API would present.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HttpsCertificate {
    pub source: ObjectRef,
    pub leaf: Summary,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct File {
    /// Its path, or a description if it is not a file.
    pub name: String,
    pub source: Option<ObjectRef>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LoadError {
    pub file: File,
    pub defect: Defect,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Defect {
    InvalidJson {
        line: usize,
    },
    InvalidHcl {
        line: usize,
    },
    InvalidGossipKey,
    NoCa,
    NoCertificate,
    NoKey,
    WrongKey(File),
    /// It is not signed by this CA.
    Untrusted(File),
    NameMissing(String),
    UsageMissing(Usage),
}

impl Preflight {
    /// Skips duplicates, since Consul's three listeners mostly share their files.
    pub fn add(&mut self, error: LoadError) {
        if !self.errors.contains(&error) {
            self.errors.push(error);
        }
    }
}

impl fmt::Display for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.source {
            Some(source) => write!(f, "{} ({source})", self.name),
            None => f.write_str(&self.name),
        }
    }
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ", self.file)?;
        match &self.defect {
            Defect::InvalidJson { line } => write!(f, "is not valid JSON at line {line}"),
            Defect::InvalidHcl { line } => write!(f, "is not valid HCL at line {line}"),
            Defect::InvalidGossipKey => f.write_str("is not base64"),
            Defect::NoCa => f.write_str("has the servers verify certificates, and names no CA"),
            Defect::NoCertificate => f.write_str("holds no certificate in PEM form"),
            Defect::NoKey => f.write_str("holds no unencrypted private key in PEM form"),
            Defect::WrongKey(key) => write!(f, "does not fit the key in {key}"),
            Defect::Untrusted(ca) => write!(f, "is not signed by a CA in {ca}"),
            Defect::NameMissing(name) => write!(f, "lacks {name} among its subject alternative names"),
            Defect::UsageMissing(Usage::ServerAuth) => f.write_str("lacks the extended key usage serverAuth"),
            Defect::UsageMissing(Usage::ClientAuth) => f.write_str("lacks the extended key usage clientAuth"),
        }
    }
}
