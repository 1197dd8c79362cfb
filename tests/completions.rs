//! The scripts in `completions/`.
#![allow(clippy::unwrap_used)]

use std::path::Path;
use std::process::Command;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/completions");

fn printed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn script(shell: &str) -> String {
    printed(Command::new(env!("CARGO_BIN_EXE_kubectl-aclctl")).args(["completion", shell]))
}

/// `UPDATE_DOCS=1 cargo test` writes them anew.
#[test]
fn the_scripts_are_current() {
    for (shell, name) in [
        ("bash", "kubectl-aclctl.bash"),
        ("zsh", "_kubectl-aclctl"),
        ("fish", "kubectl-aclctl.fish"),
        ("powershell", "kubectl-aclctl.ps1"),
    ] {
        let (path, script) = (Path::new(FOLDER).join(name), script(shell));
        if std::env::var_os("UPDATE_DOCS").is_some() {
            std::fs::write(&path, &script).unwrap();
        }
        assert!(std::fs::read_to_string(path).unwrap() == script, "{name} is stale: set UPDATE_DOCS=1");
    }
}

/// Calls the function that the script registers, as bash does on a Tab at the end of this line.
#[cfg(unix)]
fn bash_offers(line: &str) -> Vec<String> {
    const TAB: &str = r#"
        source "$0"
        compopt() { :; } # it works only during a real Tab
        [[ $(complete -p kubectl-aclctl) =~ -F\ ([^ ]+) ]] || exit
        COMP_WORDS=(kubectl-aclctl "$@") COMP_CWORD=$# COMP_TYPE=9
        "${BASH_REMATCH[1]}" kubectl-aclctl "${COMP_WORDS[$#]}" "${COMP_WORDS[$# - 1]}"
        printf '%s\n' "${COMPREPLY[@]}"
    "#;
    // Not the stored one, which the other test may be writing.
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, script("bash")).unwrap();
    let programs = Path::new(env!("CARGO_BIN_EXE_kubectl-aclctl")).parent().unwrap();
    let path = format!("{}:{}", programs.display(), std::env::var("PATH").unwrap());
    let offers = printed(
        Command::new("bash").env("PATH", path).args(["-c", TAB]).arg(file.path()).args(line.split(' ')),
    );
    offers.lines().map(str::to_owned).collect()
}

#[cfg(unix)]
#[test]
fn bash_completes_commands_flags_and_values() {
    for (line, offer) in [
        ("doc", "doctor"),
        ("doctor --dem", "--demo"),
        ("doctor -o ya", "yaml"),
        ("-n consul repair --dry", "--dry-run"),
        ("manifest cron", "cronjob"),
        ("manifest cronjob --sched", "--schedule"),
        ("doctor --only acl/server-token-mi", "acl/server-token-missing"),
        ("explain acl/server-token-mi", "acl/server-token-missing"),
    ] {
        assert_eq!(bash_offers(line), [offer], "{line}");
    }
}
