//! What users install: the krew archive with its manifest, a git URL, and the packaged crate.
//!
//! krew's rules for a manifest and for an install are followed here, and the result is run through the real kubectl.
//! The upstream suite runs krew itself.
#![cfg(target_os = "linux")]
#![allow(clippy::indexing_slicing, clippy::unwrap_used)]

#[path = "common/installed.rs"]
mod installed;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use installed::{Home, VERSION, printed};
use serde::Deserialize;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");

// krew drops a misspelt key in silence, so these refuse one.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Manifest {
    api_version: String,
    kind: String,
    metadata: BTreeMap<String, String>,
    spec: Spec,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Spec {
    version: String,
    homepage: Option<String>,
    short_description: String,
    description: String,
    caveats: String,
    platforms: Vec<Platform>,
}

/// Without `files`, krew installs the whole archive.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Platform {
    selector: Selector,
    uri: String,
    sha256: String,
    bin: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Selector {
    match_labels: Labels,
}

#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(deny_unknown_fields)]
struct Labels {
    os: String,
    arch: String,
}

impl Spec {
    /// The checks of krew and of its `validate-krew-manifest`.
    fn validated(path: &Path) -> Self {
        let Manifest { api_version, kind, metadata, spec } =
            serde_saphyr::from_str(&fs::read_to_string(path).unwrap()).unwrap();
        assert_eq!(api_version, "krew.googlecontainertools.github.com/v1alpha2");
        assert_eq!((kind.as_str(), metadata["name"].as_str()), ("Plugin", "aclctl"));
        assert!(path.ends_with("aclctl.yaml"));
        assert_eq!(spec.version, format!("v{VERSION}"));
        assert!((1..=50).contains(&spec.short_description.len()) && !spec.short_description.contains('\n'));
        assert!(!spec.description.is_empty() && !spec.platforms.is_empty());
        let mut seen = BTreeSet::new();
        for Platform { selector: Selector { match_labels: labels }, uri, sha256, bin } in &spec.platforms {
            assert!(["linux", "darwin", "windows"].contains(&labels.os.as_str()));
            assert!(["amd64", "arm64"].contains(&labels.arch.as_str()));
            assert!(seen.insert(labels), "two platforms match {}/{}", labels.os, labels.arch);
            assert!(!uri.is_empty());
            assert!(sha256.len() == 64 && sha256.chars().all(|c| matches!(c, '0'..='9' | 'a'..='f')));
            assert_eq!(bin, if labels.os == "windows" { "kubectl-aclctl.exe" } else { "kubectl-aclctl" });
        }
        spec
    }

    fn platform(&self, os: &str, arch: &str) -> &Platform {
        let wanted = Labels { os: os.to_owned(), arch: arch.to_owned() };
        self.platforms.iter().find(|platform| platform.selector.match_labels == wanted).unwrap()
    }
}

impl Home {
    /// As `kubectl krew install --manifest --archive` does it. Returns the binary.
    fn krew_install(&self, spec: &Spec, archive: &Path) -> PathBuf {
        let platform = spec.platform("linux", if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" });
        assert_eq!(platform.sha256, sha256(archive));
        let tar = |flags| {
            let mut tar = Command::new("tar");
            tar.arg(flags).arg(archive);
            tar
        };
        let listing = printed(&mut tar("-tvzf"));
        let entries: Vec<_> = listing
            .lines()
            .map(|line| (line.split(' ').next().unwrap(), line.rsplit(' ').next().unwrap()))
            .collect();
        assert_eq!(entries, [("-rwxr-xr-x", platform.bin.as_str()), ("-rw-r--r--", "LICENSE")]);

        let store = self.path(".krew/store/aclctl").join(&spec.version);
        fs::create_dir_all(&store).unwrap();
        printed(tar("-xzf").current_dir(&store));
        assert_eq!(fs::read(store.join("LICENSE")).unwrap(), fs::read(format!("{ROOT}/LICENSE")).unwrap());
        fs::create_dir(self.path(".krew/bin")).unwrap();
        symlink(store.join(&platform.bin), self.path(".krew/bin/kubectl-aclctl")).unwrap();
        store.join(&platform.bin)
    }

    fn cargo_install(&self, source: &[&str]) {
        // Both leave their binary at one place in the target folder, until it is copied.
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = TURN.lock();
        let mut cargo = building("cargo");
        printed(
            cargo.args(["install", "--locked", "--debug", "--root"]).arg(self.path(".cargo")).args(source),
        );
        assert!(self.path(".cargo/bin/kubectl-aclctl").exists());
    }
}

/// It shares this build's target folder, so that dependencies are compiled once.
fn building(program: &str) -> Command {
    let mut command = Command::new(program);
    command.current_dir(ROOT).env("CARGO_TARGET_DIR", target_dir());
    // ring is compiled again whenever these differ, and cargo sets them for a test.
    for (name, _) in std::env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|start| name.to_string_lossy().starts_with(start)) {
            command.env_remove(name);
        }
    }
    command
}

fn target_dir() -> &'static Path {
    Path::new(SCRATCH).parent().unwrap()
}

fn krew(script: &str) -> Command {
    building(&format!("{ROOT}/krew/{script}"))
}

fn sha256(path: &Path) -> String {
    let digest = ring::digest::digest(&ring::digest::SHA256, &fs::read(path).unwrap());
    digest.as_ref().iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().concat()
}

#[test]
fn the_krew_package_installs_runs_and_completes() {
    let home = Home::new();
    let advice = printed(krew("package").args(["--out", "new/dist"]).current_dir(&home.0));
    let words = shlex::split(&advice).unwrap();
    assert!(words.len() == 5 && words[..3] == ["kubectl", "krew", "install"], "{advice}");
    let spec = Spec::validated(Path::new(words[3].strip_prefix("--manifest=").unwrap()));
    let archive = Path::new(words[4].strip_prefix("--archive=").unwrap());
    assert_eq!(archive, home.path("new/dist").join(&spec.platforms[0].uri));
    assert!(spec.homepage.is_none() && !spec.platforms[0].uri.contains('/'), "an address was invented");

    let binary = home.krew_install(&spec, archive);
    let headers = printed(Command::new("readelf").args(["--program-headers", "--dynamic"]).arg(binary));
    assert!(
        headers.contains("LOAD") && !headers.contains("INTERP") && !headers.contains("NEEDED"),
        "{headers}"
    );
    home.assert_the_plugin_works();

    home.assert_completion_works_after(&spec.caveats);
}

#[test]
fn one_manifest_covers_the_archives_of_all_platforms() {
    let home = Home::new();
    let platforms = [
        ("linux", "amd64"),
        ("linux", "arm64"),
        ("darwin", "amd64"),
        ("darwin", "arm64"),
        ("windows", "amd64"),
    ];
    let name = |os, arch| format!("kubectl-aclctl-v{VERSION}-{os}-{arch}.tar.gz");
    for (os, arch) in platforms {
        fs::write(home.path(&name(os, arch)), name(os, arch)).unwrap();
    }
    let addresses = ["--homepage", "https://example.org/a#b", "--base-url=https://example.org/files/"];
    printed(krew("manifest").args(addresses).arg(home.0.path()));

    let spec = Spec::validated(&home.path("aclctl.yaml"));
    assert_eq!(spec.homepage.as_deref(), Some("https://example.org/a#b"));
    assert_eq!(spec.platforms.len(), platforms.len());
    for (os, arch) in platforms {
        assert_eq!(spec.platform(os, arch).uri, format!("https://example.org/files/{}", name(os, arch)));
        assert_eq!(spec.platform(os, arch).sha256, sha256(&home.path(&name(os, arch))));
    }
}

#[test]
fn the_scripts_say_what_is_wrong_before_they_build_or_write() {
    let home = Home::new();
    for folder in ["empty", "mixed", "odd"] {
        fs::create_dir(home.path(folder)).unwrap();
    }
    for file in [
        "file",
        "mixed/kubectl-aclctl-v1.0.0-linux-amd64.tar.gz",
        "mixed/kubectl-aclctl-v1.1.0-rc.1-linux-arm64.tar.gz",
        "odd/kubectl-aclctl-latest.tar.gz",
    ] {
        fs::write(home.path(file), "").unwrap();
    }
    for (line, exit, cause) in [
        ("package", 2, "--out DIR is required"),
        ("package --out", 2, "--out needs a value"),
        ("package --out --target x", 2, "--out needs a value"),
        ("package --out dist --fast", 2, "unknown option '--fast'"),
        ("package --out dist --target wasm32-wasip1", 2, "x86_64 or aarch64"),
        ("package --out dist --target x86_64-unknown-freebsd", 2, "Linux, macOS or Windows"),
        ("package --out dist --homepage example.org", 2, "needs an http or https URL"),
        ("package --out dist --binary absent", 1, "'absent' is not a file"),
        ("package --out file", 1, "cannot make the folder"),
        ("manifest", 2, "DIR is required"),
        ("manifest empty mixed", 2, "one folder"),
        ("manifest --base-url https://example.org/\" empty", 2, "needs an http or https URL"),
        ("manifest absent", 1, "not a folder"),
        ("manifest empty", 1, "has no archive"),
        ("manifest mixed", 1, "v1.0.0 and v1.1.0-rc.1"),
        ("manifest odd", 1, "is not named"),
    ] {
        let words: Vec<_> = line.split(' ').collect();
        let output = krew(words[0]).args(&words[1..]).current_dir(&home.0).output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert_eq!((output.status.code(), said.lines().count()), (Some(exit), 1), "{line}: {said}");
        assert!(said.contains(cause), "{line}: {said}");
    }
    assert!(!home.path("dist").exists() && !home.path("mixed/aclctl.yaml").exists());
    for script in ["package", "manifest"] {
        assert!(printed(krew(script).arg("--help")).contains(&format!("Usage: krew/{script}")));
    }
}

#[test]
fn cargo_installs_from_a_git_url() {
    // A repository of the files as they are now, committed or not. Cargo keeps a clone for each address, so
    // the address stays the same.
    let repository = format!("{SCRATCH}/repository.git");
    let _ = fs::remove_dir_all(&repository);
    let identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"];
    for words in [&["init"][..], &["add", "--all"], &["commit", "--message=test"]] {
        let mut git = Command::new("git");
        git.current_dir(ROOT).env("GIT_CONFIG_GLOBAL", "/dev/null").env_remove("GIT_INDEX_FILE");
        printed(git.env("GIT_DIR", &repository).env("GIT_WORK_TREE", ROOT).args(identity).args(words));
    }
    let home = Home::new();
    home.cargo_install(&["--git", &format!("file://{repository}")]);
    home.assert_the_plugin_works();
}

#[test]
fn cargo_installs_the_packaged_crate() {
    printed(building("cargo").args(["package", "--locked", "--no-verify", "--allow-dirty"]));
    let name = format!("kubectl-aclctl-{VERSION}");
    let packaged = target_dir().join(format!("package/{name}.crate"));
    assert!(fs::metadata(&packaged).unwrap().len() < 1 << 20);

    let home = Home::new();
    // The crate's files all bear one old date, by which cargo would take an earlier build for current.
    printed(Command::new("tar").args(["--touch", "-xzf"]).arg(packaged).current_dir(&home.0));
    home.cargo_install(&["--path", home.path(&name).to_str().unwrap()]);
    home.assert_the_plugin_works();
}
