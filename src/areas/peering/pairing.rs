//! Joins each resource with its record, and the two ends of a peering with each other: by ID, never by name.

use std::rc::Rc;

use jiff::Timestamp;

use super::controller::{self, Next};
use super::facts::{Controller, Facts, Mesh, Record, Resource, Role, State};
use super::token::TokenFacts;
use crate::model::{Kind, ObjectRef, Problem, Reading};

/// One end of a peering: a resource, a record, or both.
#[derive(Clone, Debug)]
pub struct End {
    pub context: String,
    /// Everything that was read in its context.
    pub facts: Rc<Facts>,
    pub subject: ObjectRef,
    pub role: Role,
    pub resource: Option<Resource>,
    pub mesh: Option<Rc<Mesh>>,
    pub record: Reading<Record>,
}

#[derive(Clone, Debug)]
pub struct Peering {
    pub end: End,
    pub peer: Option<Peer>,
    /// For a dialer with no peer: the context of the Consul that it dials, if that is in scope.
    pub acceptor_missing_in: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Peer {
    pub end: End,
    /// False if only the acceptor's cluster matches, and no ID. The acceptor was probably recreated, so a repair
    /// needs consent.
    pub by_id: bool,
    /// Another dialer holds this acceptor's ID too.
    pub is_contested: bool,
}

pub fn join<'a>(clusters: impl Iterator<Item = (&'a str, &'a Facts)>) -> Vec<Peering> {
    let clusters: Vec<(&str, &Facts)> = clusters.collect();
    let ends: Vec<End> =
        clusters.iter().flat_map(|(context, facts)| ends_of(context, &Rc::new((*facts).clone()))).collect();
    let with_role =
        |role| ends.iter().enumerate().filter(move |(_, end)| end.role == role && !end.has_role_conflict());
    let by_id = |dialer: &End| {
        with_role(Role::Acceptor).find(|(_, acceptor)| {
            acceptor.id().is_some() && acceptor.id() == dialer.peer_id() && !dialer.shares_consul(acceptor)
        })
    };
    let mut pairs: Vec<(usize, usize, bool)> =
        with_role(Role::Dialer).filter_map(|(index, dialer)| Some((index, by_id(dialer)?.0, true))).collect();
    for (index, dialer) in with_role(Role::Dialer).filter(|(_, dialer)| by_id(dialer).is_none()) {
        let is_candidate = |(other, acceptor): &(usize, &End)| {
            // A replayed token overwrites the ID in the dialer's record, while the old stream keeps running.
            let is_its_stream = dialer.is_healthy() && acceptor.is_dialed_from(dialer);
            let is_free =
                !pairs.iter().any(|pair| pair.1 == *other) && (!acceptor.is_healthy() || is_its_stream);
            is_free
                && acceptor.server_name().is_some()
                && acceptor.server_name() == dialer.peer_server_name()
                && !dialer.shares_consul(acceptor)
        };
        if let [(only, _)] = with_role(Role::Acceptor).filter(is_candidate).collect::<Vec<_>>().as_slice() {
            pairs.push((index, *only, false));
        }
    }
    let peer_of = |index: usize| {
        let &(dialer, acceptor, by_id) = pairs.iter().find(|pair| pair.0 == index || pair.1 == index)?;
        let end = ends.get(if dialer == index { acceptor } else { dialer })?.clone();
        Some(Peer { end, by_id, is_contested: pairs.iter().filter(|pair| pair.1 == acceptor).count() > 1 })
    };
    let peering = |(index, end): (usize, &End)| {
        let peer = peer_of(index);
        let acceptor_missing_in = dialed_context(end, &clusters).filter(|_| peer.is_none());
        Peering { end: end.clone(), peer, acceptor_missing_in }
    };
    ends.iter().enumerate().map(peering).collect()
}

/// The context of the Consul that a dialer's record names, if that has no record with the dialer's peer ID.
fn dialed_context(dialer: &End, clusters: &[(&str, &Facts)]) -> Option<String> {
    let record = dialer.record.found().filter(|_| dialer.role == Role::Dialer)?;
    let is_dialed = |mesh: &Mesh| {
        let name = mesh.identity.found().map(|identity| &identity.server_name);
        name == Some(&record.peer_server_name)
            && name != dialer.server_name()
            && !mesh.records.items().any(|other| Some(&other.id) == record.peer_id.as_ref())
    };
    let (context, _) = clusters.iter().find(|(_, facts)| facts.meshes.iter().any(is_dialed))?;
    Some((*context).to_owned())
}

fn ends_of(context: &str, facts: &Rc<Facts>) -> Vec<End> {
    let meshes: Vec<Rc<Mesh>> = facts.meshes.iter().cloned().map(Rc::new).collect();
    let end = |subject, role, resource, mesh, record| End {
        context: context.to_owned(),
        facts: Rc::clone(facts),
        subject,
        role,
        resource,
        mesh,
        record,
    };
    let mut ends = Vec::new();
    for resource in facts.resources.items() {
        let mesh = mesh_of(&facts.meshes, resource).and_then(|index| meshes.get(index).cloned());
        let record = match &mesh {
            Some(mesh) => mesh.records.clone().and_then(|records| {
                records
                    .into_iter()
                    .find(|record| record.name == resource.object.name)
                    .map_or(Reading::Absent, Reading::Found)
            }),
            None => Reading::Unreadable(facts.problem.clone().unwrap_or_else(|| {
                Problem::new(
                    "no single Consul in this scope serves it",
                    "its servers may be external; else widen -n, or choose with --subject",
                )
            })),
        };
        ends.push(end(resource.object.clone(), resource.role(), Some(resource.clone()), mesh, record));
    }
    for mesh in &meshes {
        for record in mesh.records.items() {
            if !ends.iter().any(|end| end.id() == Some(&record.id)) {
                let subject = mesh.installation.object(Kind::Peering, &record.name);
                ends.push(end(
                    subject,
                    record.role(),
                    None,
                    Some(Rc::clone(mesh)),
                    Reading::Found(record.clone()),
                ));
            }
        }
    }
    ends
}

/// The Consul that serves a resource, which does not name it. Tried in order: the only one, the one in its namespace,
/// the one with peering, the one with its record. An unreadable Consul counts as having peering.
pub fn mesh_of(meshes: &[Mesh], resource: &Resource) -> Option<usize> {
    let beside = |mesh: &Mesh| resource.object.namespace.as_ref() == Some(&mesh.installation.namespace);
    let peers = |mesh: &Mesh| !mesh.records.is_absent();
    let has_record = |mesh: &Mesh| mesh.records.items().any(|record| record.name == resource.object.name);
    let tests: [&dyn Fn(&Mesh) -> bool; 5] =
        [&|_| true, &beside, &|mesh| beside(mesh) && peers(mesh), &peers, &has_record];
    tests.into_iter().find_map(|test| {
        match meshes.iter().enumerate().filter(|(_, mesh)| test(mesh)).collect::<Vec<_>>().as_slice() {
            [(only, _)] => Some(*only),
            _ => None,
        }
    })
}

impl End {
    pub fn now(&self) -> Timestamp {
        self.facts.read_at
    }

    pub fn id(&self) -> Option<&String> {
        self.record.found().map(|record| &record.id)
    }

    pub fn token(&self) -> Option<&TokenFacts> {
        self.resource.as_ref()?.token()
    }

    /// The acceptor that a dialer is for: by its record, or by its token if it has none.
    pub fn peer_id(&self) -> Option<&String> {
        self.record
            .found()
            .and_then(|record| record.peer_id.as_ref())
            .or(self.token().map(|token| &token.peer_id))
    }

    fn peer_server_name(&self) -> Option<&String> {
        self.record
            .found()
            .map(|record| &record.peer_server_name)
            .or(self.token().map(|token| &token.server_name))
    }

    pub fn server_name(&self) -> Option<&String> {
        self.mesh.as_ref()?.identity.found().map(|identity| &identity.server_name)
    }

    /// Whether this end's own Consul has issued the token.
    pub fn has_issued(&self, token: &TokenFacts) -> bool {
        self.server_name() == Some(&token.server_name)
    }

    /// Compares datacenters, which is all that an acceptor knows of its dialer.
    fn is_dialed_from(&self, dialer: &Self) -> bool {
        let remote = self.record.found().and_then(|record| record.remote.as_deref());
        remote.is_some() && remote == dialer.server_name().and_then(|name| name.split('.').nth(1))
    }

    /// The token of `--peering-token-file`, unless it is plainly for another of the context's dialers.
    pub fn offered(&self) -> Option<&TokenFacts> {
        let offered = self.facts.offered.as_ref()?;
        let tokens =
            self.neighbours().filter(|other| other.role() == Role::Dialer).filter_map(Resource::token);
        let mut dialed = self
            .facts
            .records()
            .filter_map(|record| record.peer_id.as_ref())
            .chain(tokens.map(|token| &token.peer_id));
        (self.peer_id() == Some(&offered.peer_id) || !dialed.any(|id| *id == offered.peer_id))
            .then_some(offered)
    }

    pub fn is_offered_another_token(&self) -> bool {
        self.offered().is_some_and(|offered| Some(offered) != self.token())
    }

    /// Two contexts may lead to one Consul, which cannot peer with itself.
    fn shares_consul(&self, other: &Self) -> bool {
        self.server_name().is_some() && self.server_name() == other.server_name()
    }

    pub fn is_in(&self, state: State) -> bool {
        self.record.found().is_some_and(|record| record.state == state)
    }

    pub fn is_healthy(&self) -> bool {
        self.record.found().is_some_and(|record| record.is_healthy(self.now()))
    }

    pub fn has_role_conflict(&self) -> bool {
        self.record.found().is_some_and(|record| record.role() != self.role)
    }

    pub fn controller(&self) -> Result<Controller, Problem> {
        let known = self.mesh.as_ref().map(|mesh| mesh.controller.known()).transpose()?;
        Ok(known.flatten().copied().unwrap_or(Controller::Down))
    }

    /// The controller's next action. `None` without a resource, or if its Secret or its record could not be read.
    pub fn next(&self) -> Option<Next> {
        let resource = self.resource.as_ref().filter(|resource| resource.secret.known().is_ok())?;
        Some(controller::next(resource, self.record.known().ok()?.is_some()))
    }

    /// The context's other resources.
    pub fn neighbours(&self) -> impl Iterator<Item = &Resource> {
        self.facts.resources.items().filter(|other| other.object != self.subject)
    }

    /// The resources that the same Consul serves, this end's own among them. Empty if this end has no resource.
    pub fn siblings(&self) -> impl Iterator<Item = &Resource> {
        let meshes = &self.facts.meshes;
        let own = self.resource.as_ref().map(|resource| mesh_of(meshes, resource));
        self.facts.resources.items().filter(move |other| Some(mesh_of(meshes, other)) == own)
    }
}

impl Peering {
    pub fn far_end(&self) -> Option<&End> {
        self.peer.as_ref().map(|peer| &peer.end)
    }

    /// This end, and then the far one if it is in scope.
    pub fn ends(&self) -> impl DoubleEndedIterator<Item = &End> {
        [&self.end].into_iter().chain(self.far_end())
    }

    /// The peer, if this end is the dialer.
    pub fn dialed(&self) -> Option<&Peer> {
        self.peer.as_ref().filter(|_| self.end.role == Role::Dialer)
    }

    /// The same peering, seen from its other end.
    pub fn flipped(&self) -> Option<Self> {
        let peer = self.peer.clone()?;
        let end = peer.end.clone();
        Some(Self { end, peer: Some(Peer { end: self.end.clone(), ..peer }), acceptor_missing_in: None })
    }
}
