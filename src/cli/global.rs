//! The flags that every command takes. kubectl passes a plugin's flags through wherever they stand.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::{Args, ValueEnum, ValueHint};

use super::args::PeeringArgs;
use super::connection::ConnectionArgs;
use super::term::Terminal;
use super::{credentials, input, values};
use crate::areas;
use crate::audit::{Filter, Observe, Request, Selection, Severity, SubjectFilter, ignore};
use crate::client::{Access, Fleet};
use crate::model::Problem;
use crate::model::text::duration;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    Wide,
    Json,
    Yaml,
    Junit,
    Prometheus,
    Sarif,
    Github,
}

#[derive(Args)]
#[expect(clippy::doc_markdown, reason = "these comments are the help text")]
pub struct Global {
    /// Only this namespace [default: all]
    #[arg(short, long, global = true, help_heading = "Scope", value_parser = values::namespace)]
    pub namespace: Option<String>,
    /// Every namespace; overrides -n
    #[arg(
        short = 'A',
        long,
        global = true,
        help_heading = "Scope",
        value_name = "BOOL",
        hide_possible_values = true
    )]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    all_namespaces: Option<bool>,
    /// Only this object; a StatefulSet stands for its pods and its Consul installation
    #[arg(long, global = true, help_heading = "Scope", value_name = "KIND/NAME")]
    pub subject: Option<SubjectFilter>,
    /// Only this area or code; repeatable
    #[arg(long, global = true, help_heading = "Scope", value_name = "AREA|CODE", value_delimiter = ',')]
    #[arg(value_parser = values::filter(), hide_possible_values = true)]
    pub only: Vec<Filter>,
    /// Leave out this area or code; repeatable
    #[arg(long, global = true, help_heading = "Scope", value_name = "AREA|CODE", value_delimiter = ',')]
    #[arg(value_parser = values::filter(), hide_possible_values = true)]
    pub skip: Vec<Filter>,
    /// Findings to suppress, each with a reason; they are counted, and never repaired
    #[arg(long, global = true, help_heading = "Scope", value_name = "FILE")]
    pub ignore_file: Vec<PathBuf>,

    /// How long to watch what a first look leaves undecided; 0 is not at all [default: as needed]
    #[arg(long, global = true, help_heading = "Consul", value_name = "DURATION", value_parser = duration)]
    pub observe: Option<Duration>,
    /// Wait for Consul to accept a write from each server, instead of trusting a quiet log
    #[arg(long, global = true, help_heading = "Consul")]
    pub prove: bool,
    /// A Consul token (- is stdin); repeatable [default: $CONSUL_HTTP_TOKEN_FILE, $CONSUL_HTTP_TOKEN, the bootstrap Secret]
    #[arg(long, global = true, help_heading = "Consul", value_name = "[CONTEXT/NAMESPACE=]FILE", value_hint = ValueHint::FilePath)]
    pub consul_token_file: Vec<String>,
    /// Consul's CA; repeatable [default: $CONSUL_CACERT, $CONSUL_CAPATH, the servers' CA Secret]
    #[arg(long, global = true, help_heading = "Consul", value_name = "[CONTEXT/NAMESPACE=]FILE", value_hint = ValueHint::FilePath)]
    pub consul_ca_file: Vec<String>,

    /// The form of the report
    #[arg(
        short,
        long,
        global = true,
        help_heading = "Output",
        value_name = "FORMAT",
        default_value = "text"
    )]
    pub output: Format,
    /// Exit with 1 for findings of this severity or above
    #[arg(long, global = true, help_heading = "Output", value_name = "SEVERITY", default_value = "error")]
    #[arg(value_parser = values::severity())]
    pub fail_on: Severity,
    /// Log each request on stderr, without headers or bodies
    #[arg(
        short = 'v',
        long = "v",
        alias = "verbose",
        global = true,
        help_heading = "Output",
        value_name = "LEVEL"
    )]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "1")]
    pub verbosity: Option<u32>,

    #[command(flatten)]
    pub connection: ConnectionArgs,
}

impl Global {
    /// The namespace to which the run is confined, if any.
    pub fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref().filter(|_| self.all_namespaces != Some(true))
    }

    /// It reads the ignore files, one of which may be stdin, so it is called once.
    pub fn request(&self) -> Result<Request, Problem> {
        let mut ignored = Vec::new();
        for path in &self.ignore_file {
            ignored.extend(ignore::parse(
                areas::ALL,
                &input::name_of(path),
                &input::read_text(path)?,
                jiff::Timestamp::now(),
            )?);
        }
        let selection = Selection {
            only: self.only.clone(),
            skip: self.skip.clone(),
            namespace: self.namespace().map(str::to_owned),
            subject: self.subject.clone(),
            ignored,
            route: self.connection.to_connection().route(),
            shows_passed: false,
            is_wide: self.output == Format::Wide,
        };
        Ok(Request {
            registry: areas::ALL,
            selection,
            all_namespaces: self.all_namespaces == Some(true),
            observe: Observe { limit: self.observe, prove: self.prove },
        })
    }

    pub fn states_scope(&self) -> bool {
        self.namespace.is_some()
            || self.all_namespaces == Some(true)
            || !self.only.is_empty()
            || self.subject.is_some()
    }

    pub async fn connect(&self, access: Access, peering: Option<&PeeringArgs>) -> Result<Fleet, Problem> {
        let mut credentials = credentials::read(&self.consul_token_file, &self.consul_ca_file)?;
        if let Some(peering) = peering {
            credentials.peering_external_addresses =
                values::external_addresses(&peering.peering_external_address)?;
            credentials.peering_token =
                peering.peering_token_file.as_deref().map(credentials::peering_token).transpose()?;
        }
        self.connection.to_connection().open(credentials, access, Arc::new(Terminal)).await
    }

    pub(super) fn add_lists(&mut self, other: Self) {
        fn add<T: PartialEq>(list: &mut Vec<T>, mut earlier: Vec<T>) {
            earlier.retain(|item| !list.contains(item));
            list.splice(..0, earlier);
        }
        add(&mut self.connection.context, other.connection.context);
        add(&mut self.connection.as_group, other.connection.as_group);
        add(&mut self.connection.as_user_extra, other.connection.as_user_extra);
        add(&mut self.only, other.only);
        add(&mut self.skip, other.skip);
        add(&mut self.ignore_file, other.ignore_file);
        add(&mut self.consul_token_file, other.consul_token_file);
        add(&mut self.consul_ca_file, other.consul_ca_file);
    }
}
