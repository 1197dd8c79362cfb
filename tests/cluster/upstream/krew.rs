//! The real krew, on what `krew/package` makes. `tests/release.rs` covers the release build, so this packs the debug one.

#[path = "../../common/installed.rs"]
mod installed;

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use installed::{Home, VERSION, printed};

use crate::support::upstream;

/// Runs a line with no network, and returns all that it wrote. krew writes most to stderr.
#[track_caller]
fn offline(home: &Home, line: &str) -> String {
    let mut shell = home.shell(&format!("unshare --net {line} 2>&1"));
    let output =
        shell.env("KREW_ROOT", home.path(".krew")).env("KREW_NO_UPGRADE_CHECK", "1").output().unwrap();
    let said = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success(), "{line}: {said}");
    said
}

/// krew with an index, as its own installer leaves it. It lists and removes nothing without one.
fn home_with_krew() -> Home {
    let home = Home::new();
    fs::create_dir_all(home.path(".cargo/bin")).unwrap();
    symlink(upstream().unwrap().join("kubectl-krew"), home.path(".cargo/bin/kubectl-krew")).unwrap();
    offline(&home, "git init index");
    offline(&home, "kubectl krew index add default \"$HOME/index\"");
    home
}

#[test]
fn krew_installs_runs_completes_and_removes_the_plugin() {
    let home = home_with_krew();
    printed(Command::new("strip").arg("-o").arg(home.path("built")).arg(crate::support::plugin_path()));
    let mut package = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/krew/package"));
    let install = printed(package.args(["--out", "dist", "--binary", "built"]).current_dir(&home.0));

    // Twice, since that is how a plugin from a file is upgraded.
    for _ in 0..2 {
        let said = offline(&home, install.trim());
        assert!(said.contains("Installed plugin: aclctl"), "{said}");
        home.assert_the_plugin_works();
        home.assert_completion_works_after(&said);
        assert!(offline(&home, "kubectl krew list").contains("detached/aclctl"));
        assert!(home.path(&format!(".krew/store/aclctl/v{VERSION}/LICENSE")).is_file());

        offline(&home, "kubectl krew uninstall aclctl");
        // As the manual says: with this file and no plugin, krew refuses to run.
        fs::remove_file(home.path(".krew/bin/kubectl_complete-aclctl")).unwrap();
        assert!(!home.path(".krew/store/aclctl").exists());
        let gone = home.shell("kubectl aclctl version").output().unwrap();
        assert!(String::from_utf8_lossy(&gone.stderr).contains("unknown command \"aclctl\""), "{gone:?}");
    }
}
