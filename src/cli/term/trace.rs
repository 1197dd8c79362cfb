//! The lines of `-v`. They hold methods, paths and statuses, never headers or bodies.

use log::{LevelFilter, Log, Metadata, Record};

pub fn enable() {
    if log::set_logger(&Logger).is_ok() {
        log::set_max_level(LevelFilter::Debug);
    }
}

struct Logger;

impl Log for Logger {
    /// Only this crate's records: a dependency's could hold a token.
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target().split("::").next() == Some(env!("CARGO_CRATE_NAME"))
    }

    fn log(&self, record: &Record<'_>) {
        if self.enabled(record.metadata()) {
            super::say(&format!("{} {}", jiff::Timestamp::now().strftime("%H:%M:%S%.3f"), record.args()));
        }
    }

    fn flush(&self) {}
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_records_of_this_crate_pass() {
        let passes = |target| Logger.enabled(&Metadata::builder().target(target).build());
        let targets = [module_path!(), "tungstenite::handshake", "kubectl_aclctl_other"];
        assert_eq!(targets.map(passes), [true, false, false]);
    }
}
