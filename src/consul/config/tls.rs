//! Loads the servers' certificates, keys and CAs as Consul would, and keeps only the verdicts.

use super::effective::Effective;
use super::preflight::{Defect, File, HttpsCertificate, LoadError, Preflight, RpcCertificate};
use crate::consul::CONTAINER;
use crate::inventory::certificates::{self, Bundle, Certificate, KeyMatch, Trust, Usage};
use crate::inventory::volumes::{Contents, Gap, Layout, place};

const RPC: &str = "internal_rpc";
const HTTPS: &str = "https";

pub struct Loader<'a> {
    pub config: &'a Effective<'a>,
    pub layout: &'a Layout,
    pub contents: &'a Contents,
    pub preflight: &'a mut Preflight,
}

impl<'a> Loader<'a> {
    pub fn load_all(&mut self) {
        self.preflight.verifies_peers = self.verifies_servers() || self.is_on(RPC, "verify_incoming");
        for section in [RPC, HTTPS, "grpc"] {
            let roots = self.load_roots(section);
            let Some((file, bundle)) = self.load_pair(section) else { continue };
            // Only the RPC certificate must be trusted by the other servers. HTTPS and gRPC may use a public CA.
            if section == RPC {
                self.judge_as_peer(file, &bundle, roots);
            } else if section == HTTPS {
                let leaf = bundle.leaf().map(|leaf| leaf.summary());
                self.preflight.https_certificate =
                    file.source.zip(leaf).map(|(source, leaf)| HttpsCertificate { source, leaf });
            }
        }
    }

    /// Looks in the section, then in `tls.defaults`, then in the top-level keys of Consul before 1.12.
    fn setting(&self, section: &str, name: &str) -> Option<&'a str> {
        let legacy = format!("{name}_{}", if section == RPC { "rpc" } else { section });
        let keys = [format!("tls.{section}.{name}"), legacy, format!("tls.defaults.{name}"), name.to_owned()];
        self.config.value_or_text(keys.iter().find_map(|key| self.config.get(key))?)
    }

    fn is_on(&self, section: &str, name: &str) -> bool {
        self.setting(section, name) == Some("true")
    }

    fn verifies_servers(&self) -> bool {
        self.is_on(RPC, "verify_outgoing") || self.is_on(RPC, "verify_server_hostname")
    }

    /// The files at or below a path. What is missing is another check's finding.
    fn read(&mut self, path: &str) -> Vec<(File, &'a str)> {
        let Some(place) = place(path, false) else {
            self.preflight.unproved.insert("a TLS file has no absolute path".to_owned());
            return Vec::new();
        };
        let texts = match self.layout.texts_at(CONTAINER, &place.path, self.contents) {
            Ok(texts) => texts,
            Err(Gap::Opaque(path)) => {
                self.preflight.unproved.insert(format!("{path} cannot be seen from outside the pod"));
                Vec::new()
            }
            Err(Gap::Unreadable(problem)) => {
                self.preflight.unread.insert(problem);
                Vec::new()
            }
            Err(Gap::Gone(_)) => Vec::new(),
        };
        texts
            .into_iter()
            .map(|text| (File { name: text.path, source: Some(text.source.clone()) }, text.content))
            .collect()
    }

    fn fail(&mut self, file: &File, defect: Defect) {
        self.preflight.add(LoadError { file: file.clone(), defect });
    }

    fn load_roots(&mut self, section: &str) -> Option<(File, Bundle)> {
        let Some(path) = self.setting(section, "ca_file").or_else(|| self.setting(section, "ca_path")) else {
            if section == RPC && self.preflight.verifies_peers && !self.config.is_partial() {
                self.fail(&File { name: "the config".to_owned(), source: None }, Defect::NoCa);
            }
            return None;
        };
        let files = self.read(path);
        let mut is_whole = true;
        for (file, text) in &files {
            if Bundle::from_pem(text).certificates().is_empty() {
                self.fail(file, Defect::NoCertificate);
                is_whole = false;
            }
        }
        let texts: Vec<&str> = files.iter().map(|(_, text)| *text).collect();
        let (file, _) = files.into_iter().next().filter(|_| is_whole)?;
        Some((File { name: path.to_owned(), ..file }, Bundle::from_pem(&texts.join("\n"))))
    }

    /// Consul loads neither the certificate nor the key unless both are named.
    fn load_pair(&mut self, section: &str) -> Option<(File, Bundle)> {
        let paths = [self.setting(section, "cert_file")?, self.setting(section, "key_file")?];
        let [certificate, key] = paths.map(|path| self.read(path).into_iter().next());
        let (file, text) = certificate?;
        let bundle = Bundle::from_pem(text);
        let Some(leaf) = bundle.leaf() else {
            self.fail(&file, Defect::NoCertificate);
            return None;
        };
        if let Some((key_file, key)) = key {
            match certificates::match_key(&leaf, key) {
                KeyMatch::Matches => {}
                KeyMatch::Differs => self.fail(&file, Defect::WrongKey(key_file)),
                KeyMatch::NoKey => self.fail(&key_file, Defect::NoKey),
                KeyMatch::Unsupported => {
                    self.preflight
                        .unproved
                        .insert(format!("this tool cannot load the kind of key in {key_file}"));
                }
            }
        }
        Some((file, bundle))
    }

    fn judge_as_peer(&mut self, file: File, bundle: &Bundle, roots: Option<(File, Bundle)>) {
        let presented = bundle.certificates();
        let Some(leaf) = presented.first() else { return };
        self.judge_name(&file, leaf);
        let usages = [
            (Usage::ServerAuth, self.verifies_servers()),
            (Usage::ClientAuth, self.is_on(RPC, "verify_incoming")),
        ];
        for (usage, _) in usages.into_iter().filter(|(usage, is_needed)| *is_needed && !leaf.allows(*usage)) {
            self.fail(&file, Defect::UsageMissing(usage));
        }
        let mut certificate =
            RpcCertificate { file, validity: leaf.validity(), ca: None, chains: Vec::new() };
        if let Some((ca, roots)) = roots {
            match certificates::verify(&presented, &roots.certificates()) {
                Trust::Chains(chains) => certificate.chains = chains,
                Trust::Untrusted => self.fail(&certificate.file, Defect::Untrusted(ca.clone())),
                Trust::Unsupported => {
                    let doubt =
                        format!("this tool cannot verify the kind of signature on {}", certificate.file);
                    self.preflight.unproved.insert(doubt);
                }
            }
            certificate.ca = Some(ca);
        }
        self.preflight.certificate = Some(certificate);
    }

    fn judge_name(&mut self, file: &File, leaf: &Certificate<'_>) {
        if !self.is_on(RPC, "verify_server_hostname") {
            return;
        }
        let parts = self.config.value_or("datacenter", "dc1").zip(self.config.value_or("domain", "consul"));
        let Some((datacenter, domain)) = parts else {
            self.preflight.unproved.insert(format!("the name that {file} must have is not known"));
            return;
        };
        let name = format!("server.{datacenter}.{}", domain.trim_end_matches('.')).to_lowercase();
        if !leaf.is_valid_for(&name) {
            self.fail(file, Defect::NameMissing(name));
        }
    }
}
