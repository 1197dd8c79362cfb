//! A double of Consul's peering API. It listens in the real server's pod, and passes all else on to that server.

use std::collections::BTreeMap;
use std::io::{BufReader, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::Timestamp;
use serde_json::{Value, json};
use uuid::Uuid;

use super::Helper;
use crate::support::{Consul, request, wait_until};

const GATEWAY: &str = "192.0.2.7";

type Refusal = (u16, String);

/// The records of all datacenters, by datacenter and name.
#[derive(Default)]
pub struct World {
    pub records: BTreeMap<(String, String), Record>,
    /// Every token, and every secret inside one.
    pub secrets: Vec<String>,
    /// Where each datacenter's server listens for peers.
    pub servers: BTreeMap<String, String>,
    /// The datacenters that peer through a mesh gateway, and whether it is up.
    pub gateways: BTreeMap<String, bool>,
    /// The addresses that no dialer can reach.
    pub unreachable: Vec<String>,
}

#[derive(Default)]
pub struct Record {
    id: String,
    /// A dialer keeps what its last token said, even if the establish failed.
    token: Option<Value>,
    establishment_secret: Option<String>,
    stream_secret: Option<String>,
    was_connected: bool,
    /// As its leader remembers it. A new leader knows of none.
    last_heartbeat: Option<i64>,
    terminated: bool,
    meta: Value,
    modify_index: u64,
}

impl Record {
    /// External addresses, where its token has any, are the only ones.
    fn dials(&self) -> Vec<String> {
        let token = self.token.clone().unwrap_or_default();
        let field = if token["ManualServerAddresses"].is_null() {
            "ServerAddresses"
        } else {
            "ManualServerAddresses"
        };
        serde_json::from_value(token[field].clone()).unwrap_or_default()
    }
}

impl World {
    fn answers_at(&self, address: &str) -> bool {
        let is_down = address.starts_with(GATEWAY) && self.gateways.values().any(|is_up| !is_up);
        !is_down && !self.unreachable.iter().any(|other| other == address)
    }

    pub fn record(&mut self, datacenter: &str, name: &str) -> Option<&mut Record> {
        self.records.get_mut(&(datacenter.to_owned(), name.to_owned()))
    }

    /// Its server comes back at another address, as a new leader.
    pub fn replace_server(&mut self, datacenter: &str) {
        let old = self.servers.insert(datacenter.to_owned(), "192.0.2.2:8502".to_owned());
        self.unreachable.extend(old);
        for (_, record) in self.records.iter_mut().filter(|((own, _), _)| own == datacenter) {
            record.last_heartbeat = None;
        }
    }

    fn far_end(&self, record: &Record) -> Option<(&(String, String), &Record)> {
        let dials = |dialer: &Record, acceptor: &Record| {
            dialer.token.as_ref().is_some_and(|token| token["PeerID"] == acceptor.id)
        };
        self.records.iter().find(|(_, other)| dials(record, other) || dials(other, record))
    }

    fn has_stream(&self, record: &Record) -> bool {
        record.stream_secret.is_some()
            && self.far_end(record).is_some_and(|(_, other)| {
                other.stream_secret == record.stream_secret
                    && [record.dials(), other.dials()].concat().iter().any(|address| self.answers_at(address))
            })
    }

    /// The record, for a write.
    fn entry(&mut self, datacenter: &str, name: &str) -> &mut Record {
        let new = || Record { id: Uuid::new_v4().to_string(), ..Record::default() };
        let record = self.records.entry((datacenter.to_owned(), name.to_owned())).or_insert_with(new);
        record.modify_index += 1;
        record
    }

    /// Heartbeats come every 3 s here, and every 15 s in Consul.
    fn beat(&mut self) {
        let now = Timestamp::now().as_second();
        let is_live: Vec<bool> = self.records.values().map(|record| self.has_stream(record)).collect();
        for (record, _) in self.records.values_mut().zip(is_live).filter(|(_, is_live)| *is_live) {
            record.last_heartbeat = Some(now - now % 3);
        }
    }

    pub fn generate(&mut self, datacenter: &str, name: &str, external: &Value) -> Result<String, Refusal> {
        let (root, secret) = (root(datacenter), Uuid::new_v4().to_string());
        // A gateway is named whatever its health.
        let own = match self.gateways.get(datacenter) {
            Some(_) => format!("{GATEWAY}:443"),
            None => self.servers[datacenter].clone(),
        };
        let external = external.as_array().filter(|addresses| !addresses.is_empty());
        let record = self.entry(datacenter, name);
        if record.token.is_some() {
            return Err(unknown(&format!(
                "cannot create peering with name: \"{name}\"; there is already an established peering"
            )));
        }
        // A TERMINATED record answers too, with a token that can never work.
        record.establishment_secret = Some(secret.clone()).filter(|_| !record.terminated);
        let token = json!({
            "CA": [root], "ManualServerAddresses": external, "ServerAddresses": [own], "PeerID": record.id,
            "ServerName": format!("server.{datacenter}.peering.{datacenter}.consul"), "EstablishmentSecret": secret,
            "Remote": { "Partition": "", "Datacenter": datacenter },
        });
        let token = STANDARD.encode(token.to_string());
        self.secrets.extend([secret, token.clone()]);
        Ok(token)
    }

    pub fn establish(
        &mut self,
        datacenter: &str,
        name: &str,
        token: &str,
        meta: &Value,
    ) -> Result<(), Refusal> {
        let bytes = STANDARD
            .decode(token.replace(['\r', '\n'], ""))
            .map_err(|_| unknown("failed to decode token: illegal base64 data at input byte 0"))?;
        let token: Value = serde_json::from_slice(&bytes)
            .map_err(|_| unknown("invalid character 'e' looking for beginning of value"))?;
        if token["Remote"]["Datacenter"] == datacenter {
            return Err(unknown("cannot create a peering within the same cluster"));
        }
        let record = self.entry(datacenter, name);
        (record.token, record.meta) = (Some(token.clone()), meta.clone());
        let addresses = record.dials();
        if !addresses.iter().any(|address| self.answers_at(address)) {
            let failure = format!("failed to exchange peering secret through address \"{}\"", addresses[0]);
            return Err((503, format!("1 error occurred:\n\t* {failure}: connect: no route to host")));
        }

        let holds_secret = |other: &&mut Record| {
            other.establishment_secret.as_ref().is_some_and(|secret| token["EstablishmentSecret"] == *secret)
        };
        let Some(acceptor) = self.records.values_mut().find(holds_secret) else {
            let spent = "a new peering token must be generated: invalid peering establishment secret";
            return Err((403, spent.to_owned()));
        };
        let stream = Some(Uuid::new_v4().to_string());
        (acceptor.establishment_secret, acceptor.stream_secret, acceptor.was_connected) =
            (None, stream.clone(), true);
        let record = self.entry(datacenter, name);
        (record.stream_secret, record.was_connected, record.terminated) = (stream, true, false);
        Ok(())
    }

    /// A connected peer is told, and turns TERMINATED.
    pub fn delete(&mut self, datacenter: &str, name: &str) {
        let key = (datacenter.to_owned(), name.to_owned());
        let told = self
            .records
            .get(&key)
            .filter(|record| self.has_stream(record))
            .and_then(|record| Some(self.far_end(record)?.0.clone()));
        self.records.remove(&key);
        if let Some(record) = told.and_then(|key| self.records.get_mut(&key)) {
            (record.terminated, record.stream_secret) = (true, None);
        }
    }

    fn describe(&self, name: &str, record: &Record) -> Value {
        let heartbeat = record.last_heartbeat;
        let state = match (record.terminated, self.has_stream(record), heartbeat) {
            (true, ..) => "TERMINATED",
            (_, true, _) => "ACTIVE",
            (_, _, Some(_)) => "FAILING",
            _ => "PENDING",
        };
        let remote = match &record.token {
            Some(token) => token["Remote"]["Datacenter"].as_str().unwrap(),
            None if record.was_connected => {
                self.far_end(record).map_or("far", |((datacenter, _), _)| datacenter)
            }
            None => "",
        };
        let mut peering = json!({
            "ID": record.id, "Name": name, "State": state, "Meta": record.meta, "CreateIndex": 1, "ModifyIndex": record.modify_index,
            "Remote": { "Partition": "", "Datacenter": remote },
            "StreamStatus": {
                "ImportedServices": null, "ExportedServices": null, "LastSend": "0001-01-01T00:00:00Z",
                "LastHeartbeat": heartbeat.map(|second| Timestamp::from_second(second).unwrap().to_string()),
            },
        });
        if let Some(token) = &record.token {
            for (field, from) in [
                ("PeerID", "PeerID"),
                ("PeerServerName", "ServerName"),
                ("PeerServerAddresses", "ServerAddresses"),
                ("PeerCAPems", "CA"),
            ] {
                peering[field] = token[from].clone();
            }
        }
        peering
    }

    /// `None` for what is the real server's to answer.
    pub fn answer(
        &mut self,
        datacenter: &str,
        method: &str,
        path: &str,
        body: &Value,
    ) -> Option<Result<Value, Refusal>> {
        self.beat();
        let name = body["PeerName"].as_str().unwrap_or_default();
        Some(match (method, path) {
            ("GET", "/v1/peerings") => Ok(self
                .records
                .iter()
                .filter(|((own, _), _)| own == datacenter)
                .map(|((_, name), record)| self.describe(name, record))
                .collect()),
            ("GET", "/v1/connect/ca/roots") => Ok(
                json!({ "TrustDomain": format!("{datacenter}.consul"), "Roots": [{ "RootCert": root(datacenter), "Active": true }] }),
            ),
            ("GET", "/v1/config/mesh/mesh") => match self.gateways.get(datacenter) {
                Some(_) => Ok(json!({ "Kind": "mesh", "Peering": { "PeerThroughMeshGateways": true } })),
                None => Err((404, r#"Config entry not found for "mesh" / "mesh""#.to_owned())),
            },
            ("GET", "/v1/health/service/consul") => {
                let (host, _) = self.servers[datacenter].split_once(':')?;
                Ok(
                    json!([{ "Node": { "Address": host }, "Service": { "ID": "consul", "Service": "consul" } }]),
                )
            }
            ("GET", "/v1/catalog/services") if !self.gateways.contains_key(datacenter) => Ok(json!({})),
            ("GET", "/v1/catalog/services") => Ok(json!({ "edge": [] })),
            ("GET", "/v1/health/service/edge") => Ok(json!([{
                "Node": { "Address": "192.0.2.8", "TaggedAddresses": null },
                "Service": { "ID": "edge-7d9f", "Service": "edge", "Kind": "mesh-gateway", "TaggedAddresses": { "wan": { "Address": GATEWAY, "Port": 443 } } },
                "Checks": [{ "Status": if self.gateways[datacenter] { "passing" } else { "critical" } }],
            }])),
            ("POST", "/v1/peering/token") => self
                .generate(datacenter, name, &body["ServerExternalAddresses"])
                .map(|token| json!({ "PeeringToken": token })),
            ("POST", "/v1/peering/establish") => self
                .establish(datacenter, name, body["PeeringToken"].as_str().unwrap(), &body["Meta"])
                .map(|()| json!({})),
            ("DELETE", _) => {
                self.delete(datacenter, path.strip_prefix("/v1/peering/")?);
                Ok(Value::Null)
            }
            _ => return None,
        })
    }
}

fn root(datacenter: &str) -> String {
    format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", STANDARD.encode(datacenter))
}

fn unknown(error: &str) -> Refusal {
    (500, error.to_owned())
}

/// Takes the pod's named port, 8500. The real server listens on 9500.
pub struct PeeringServer {
    _bridges: [Helper; 2],
    _folder: tempfile::TempDir,
}

impl PeeringServer {
    pub fn start(consul: &Consul<'_>, world: Arc<Mutex<World>>) -> Self {
        world.lock().unwrap().servers.insert(consul.chart.datacenter.to_owned(), "192.0.2.1:8502".to_owned());
        let folder = tempfile::tempdir().unwrap();
        let (double, real) = (folder.path().join("double"), folder.path().join("real"));
        let listener = UnixListener::bind(&double).unwrap();
        let (datacenter, token, upstream) = (consul.chart.datacenter, consul.token.clone(), real.clone());
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (world, token, upstream) = (Arc::clone(&world), token.clone(), upstream.clone());
                std::thread::spawn(move || serve(&client, &world, datacenter, &token, &upstream));
            }
        });

        let pattern = format!("^consul agent .*consul-server.{}.svc", consul.namespace.name);
        let pid = String::from_utf8(Command::new("pgrep").args(["-nf", &pattern]).output().unwrap().stdout)
            .unwrap();
        let bridge = |from: String, to: String| {
            Helper::spawn(Command::new("nsenter").args(["-n", "-t", pid.trim(), "socat", &from, &to]))
        };
        let bridges = [
            bridge(
                "TCP4-LISTEN:8500,bind=127.0.0.1,fork,reuseaddr".into(),
                format!("UNIX:{}", double.display()),
            ),
            bridge(format!("UNIX-LISTEN:{},fork", real.display()), "TCP:127.0.0.1:9500".into()),
        ];
        let probe = format!("exec {} -- wget -qO- http://127.0.0.1:8500/v1/status/leader", consul.pod(0));
        wait_until("the double's port", || consul.namespace.try_run(&probe).is_some());
        Self { _bridges: bridges, _folder: folder }
    }
}

fn serve(
    mut client: &UnixStream,
    world: &Mutex<World>,
    datacenter: &str,
    token: &str,
    upstream: &Path,
) -> Option<()> {
    let (_, text) = request(&mut BufReader::new(client))?;
    let (head, body) = text.split_once("\r\n\r\n")?;
    let (method, path) =
        head.split_once(' ').and_then(|(method, rest)| Some((method, rest.split([' ', '?']).next()?)))?;
    let answer = if path == "/v1/internal/acl/authorize" && body.contains("\"peering\"") {
        Some(Ok(json!([{ "Allow": head.contains(token) }])))
    } else if path.starts_with("/v1/peering") && !head.contains(token) {
        Some(Err((403, "Permission denied: anonymous token lacks permission 'peering:read'".to_owned())))
    } else {
        world.lock().unwrap().answer(datacenter, method, path, &body.parse().unwrap_or_default())
    };
    let Some(answer) = answer else {
        let mut real = UnixStream::connect(upstream).ok()?;
        real.write_all(format!("{head}\r\nConnection: close\r\n\r\n{body}").as_bytes()).ok()?;
        return std::io::copy(&mut real, &mut client).ok().map(drop);
    };
    let (status, body) = answer.map_or_else(|refusal| refusal, |value| (200, value.to_string()));
    write!(client, "HTTP/1.1 {status} \r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len())
        .ok()
}
