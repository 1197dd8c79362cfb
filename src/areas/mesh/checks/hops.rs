//! The way of one call, hop by hop, through this cluster and any other that is in scope.

use crate::areas::mesh::facts::Facts;
use crate::areas::mesh::network::{Decision, Destination, Network};
use crate::client::consul::{Place, Via};
use crate::consul::gateways::{self, Fault};
use crate::model::Problem;

/// One Consul on the way.
#[derive(Clone, Copy)]
pub struct Side<'a> {
    /// `None` for the caller's own context.
    pub context: Option<&'a str>,
    pub facts: &'a Facts,
    pub network: &'a Network,
}

/// The first hop that fails.
pub enum Hop<'a> {
    /// An intention denies the call.
    Denied,
    Unknown(Problem),
    NoInstance {
        total: usize,
    },
    NoPeering,
    /// No instance is imported, and the far side, which would tell why, is not in scope.
    NotImported,
    /// The far side, and its name for the caller's Consul.
    NotExported(Side<'a>, &'a str),
    /// The side that decides, and its name for the caller's Consul if they are peers.
    NoIntention(Side<'a>, Option<&'a str>),
    /// The gateway's side. `None`: the fault is known only from what the caller's Consul has heard of the far one.
    Gateway(Option<Side<'a>>, Fault),
    Unanswered(Problem),
}

impl<'a> Side<'a> {
    /// The Consul in that place, and its name for this one if they are peers.
    pub fn beyond(self, place: &Place) -> Option<(Self, Option<&'a str>)> {
        let others = self.facts.others.iter().flat_map(|(context, facts)| {
            facts.networks.items.iter().map(move |network| Self { context: Some(context), facts, network })
        });
        others.into_iter().find_map(|other| match place {
            Place::Here => None,
            Place::Datacenter(name) => {
                self.network.datacenter.knows_as(name, &other.network.datacenter).then_some((other, None))
            }
            Place::Peer(name) => {
                let own = self.network.peers.iter().find(|peer| peer.name == *name)?;
                let theirs = other.network.peers.iter().find(|peer| peer.id == own.id)?;
                (other.network.datacenter != self.network.datacenter)
                    .then_some((other, Some(theirs.name.as_str())))
            }
        })
    }

    /// The Consul whose intentions decide a call to that place, and its name for this one if they are peers. The datacenters
    /// of a federation have the same intentions.
    pub fn decider(self, place: &Place) -> Option<(Self, Option<&'a str>)> {
        if let Place::Peer(_) = place { self.beyond(place) } else { Some((self, None)) }
    }

    /// Whether a caller that dials these hosts reaches one of this side's gateways.
    fn enter_gateway(self, dialled: &[String]) -> Result<(), Hop<'a>> {
        gateways::fault(&self.network.gateways, dialled)
            .map_or(Ok(()), |fault| Err(Hop::Gateway(Some(self), fault)))
    }

    /// Whether a call of the service `source` gets there.
    pub fn follow(self, source: &str, destination: &'a Destination) -> Result<(), Hop<'a>> {
        let (target, far) = (&destination.target, self.beyond(&destination.target.place));
        let instances = destination.instances.known().map(|all| all.cloned().unwrap_or_default());
        if target.place != Place::Here && target.via == Via::BothGateways {
            self.enter_gateway(&[])?;
        }
        let through = |dialled: &[String]| far.map_or(Ok(()), |(side, _)| side.enter_gateway(dialled));
        let instances = match &target.place {
            Place::Here => instances.map_err(Hop::Unknown)?,
            Place::Datacenter(name) => {
                if target.via != Via::NoGateway {
                    let known = self.network.far_gateways.get(name);
                    through(known.map(Vec::as_slice).unwrap_or_default())?;
                    if known.is_some_and(Vec::is_empty) {
                        return Err(Hop::Gateway(None, Fault::Down));
                    }
                }
                instances.map_err(|problem| {
                    if problem.is_lasting() { Hop::Unknown(problem) } else { Hop::Unanswered(problem) }
                })?
            }
            Place::Peer(name) => {
                let peer = self.network.peers.iter().find(|peer| peer.name == *name).ok_or(Hop::NoPeering)?;
                let instances = instances.map_err(Hop::Unknown)?;
                match far {
                    Some((side, Some(known_as))) if !side.network.exports(&target.service, known_as) => {
                        return Err(Hop::NotExported(side, known_as));
                    }
                    Some(_) => through(&instances.hosts)?,
                    None if instances.total == 0 => return Err(Hop::NotImported),
                    None if !peer.is_connected => {
                        let reason = format!(
                            "the peering {name} is down, so what was imported through it may be out of date"
                        );
                        return Err(Hop::Unknown(Problem::new(reason, "add the --context of that peer")));
                    }
                    None => {}
                }
                instances
            }
        };
        if instances.passing == 0 {
            return Err(Hop::NoInstance { total: instances.total });
        }
        let Some((decider, peer)) = self.decider(&target.place) else { return Ok(()) };
        match decider.network.decide(source, peer, &target.service) {
            Decision::Allowed => Ok(()),
            Decision::Denied => Err(Hop::Denied),
            Decision::DeniedByDefault => Err(Hop::NoIntention(decider, peer)),
        }
    }
}
