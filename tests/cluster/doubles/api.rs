//! The doubles' way to the API server. Starting kubectl for each of their calls would take both cores.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use serde_json::Value;

use super::Helper;
use crate::support::Namespace;

pub struct Api {
    pub namespace: String,
    address: String,
    _proxy: Helper,
}

impl Api {
    pub fn new(namespace: &Namespace) -> Self {
        let mut proxy = Helper::spawn(namespace.lab.kubectl().args(["proxy", "--port=0"]));
        let banner = BufReader::new(proxy.0.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
        Self {
            namespace: namespace.name.clone(),
            address: banner.rsplit(' ').next().unwrap().to_owned(),
            _proxy: proxy,
        }
    }

    /// `path` starts with the kind's plural. `None` for any failure.
    pub fn call(&self, method: &str, path: &str, body: &Value) -> Option<Value> {
        let (group, merge) = match path.split(['/', '?']).next()? {
            "emqxes" => ("apis/apps.emqx.io/v2beta1", "merge-patch+json"),
            "peeringacceptors" | "peeringdialers" => {
                ("apis/consul.hashicorp.com/v1alpha1", "merge-patch+json")
            }
            "replicasets" | "statefulsets" => ("apis/apps/v1", "merge-patch+json"),
            _ => ("api/v1", "strategic-merge-patch+json"),
        };
        let kind = if method == "PATCH" { merge } else { "json" };
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let mut stream = TcpStream::connect(&self.address).ok()?;
        let head = format!(
            "{method} /{group}/namespaces/{}/{path} HTTP/1.0\r\nHost: localhost\r\nUser-Agent: operator",
            self.namespace
        );
        write!(
            stream,
            "{head}\r\nContent-Type: application/{kind}\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        )
        .ok()?;
        let mut reply = String::new();
        stream.read_to_string(&mut reply).ok()?;
        reply.strip_prefix("HTTP/1.0 2")?.split_once("\r\n\r\n")?.1.parse().ok()
    }

    pub fn list(&self, path: &str) -> Option<Vec<Value>> {
        self.call("GET", path, &Value::Null)?["items"].as_array().cloned()
    }
}
