//! How pods get their tokens by logging in, and what became of those tokens.

pub mod denials;
pub mod orphans;
pub mod tokens;
