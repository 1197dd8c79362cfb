//! EMQX resources: the config that their operator has pushed, against the mounts that their brokers have.

pub mod checks;
pub mod config;
mod events;
pub mod facts;
pub mod faults;
#[cfg(test)]
pub mod fixture;
mod hocon;
mod journal;
mod keys;
pub mod plain;
pub mod read;
mod repairs;
pub mod resource;
pub mod row;
#[cfg(test)]
mod tests;
