//! How pods get their tokens by logging in, and what became of those tokens.

pub mod binding;
pub mod denials;
pub mod facts;
pub mod orphans;
pub mod reviewer;
mod selector;
pub mod tokens;
