//! The layers of `src/`, as CONTRIBUTING.md gives them. Test code may import anything.

#![allow(clippy::unwrap_used)]

use std::path::Path;

/// Each may import only those before it.
const LAYERS: [&str; 12] = [
    "model",
    "documents",
    "client",
    "inventory",
    "consul",
    "access",
    "record",
    "writes",
    "audit",
    "repair",
    "render",
    "areas",
];
const TOP: &str = "cli";
const TERMINAL_CRATES: [&str; 3] = ["clap", "clap_complete", "indicatif"];

/// Every path that a file's code names, from the crate's root if it is the crate's own.
fn paths(file: &[&str], source: &str) -> Vec<Vec<String>> {
    let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let code: Vec<&str> = code.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    let code = code.join("\n");
    let module = file.strip_suffix(&["mod"]).unwrap_or(file);
    let (mut found, mut prefixes, mut current) = (Vec::new(), vec![String::new()], String::new());
    for c in code.chars().chain([' ']) {
        match c {
            c if c.is_alphanumeric() || "_:".contains(c) => current.push(c),
            '{' if current.ends_with("::") => {
                prefixes.push(prefixes.last().unwrap().clone() + &std::mem::take(&mut current));
            }
            _ => {
                let path = prefixes.last().unwrap().clone() + &std::mem::take(&mut current);
                found.extend((path.contains("::") && !path.ends_with("::")).then(|| absolute(module, &path)));
                if c == '}' && prefixes.len() > 1 {
                    prefixes.pop();
                }
            }
        }
    }
    found
}

fn absolute(module: &[&str], path: &str) -> Vec<String> {
    let parts: Vec<&str> = path.split("::").collect();
    let ups = parts.iter().take_while(|part| **part == "super").count();
    let start =
        ["crate"].iter().chain(module.iter().take(module.len().saturating_sub(ups))).filter(|_| ups > 0);
    start.chain(parts.iter().skip(ups)).map(|part| (*part).to_owned()).collect()
}

/// Why this file may not name this path.
fn objection(file: &[&str], path: &[String]) -> Option<&'static str> {
    let rank = |layer: &str| LAYERS.iter().chain([&TOP]).position(|known| *known == layer);
    let path: Vec<&str> = path.iter().map(String::as_str).collect();
    let is_collector = file.contains(&"collect");
    match (file, path.as_slice()) {
        ([own, ..], [name, ..]) if *own != TOP && TERMINAL_CRATES.contains(name) => {
            Some("only cli knows the terminal")
        }
        ([own, ..], ["crate", other, ..]) if rank(other).is_none() || rank(other) > rank(own) => {
            Some("it points up")
        }
        (["areas", own, _, ..], ["crate", "areas", other, ..]) if own != other && *other != "shared" => {
            Some("areas never use each other")
        }
        (["audit", ..], ["crate", "consul", ..]) => Some("the core knows no product"),
        (["areas", ..], ["crate", "repair" | "render", ..]) => {
            Some("an area knows neither the engine nor the report's forms")
        }
        (["areas", ..], ["crate", rest @ ..])
            if is_collector && rest.iter().any(|part| ["checks", "repairs", "writes"].contains(part)) =>
        {
            Some("a collector only reads")
        }
        _ => None,
    }
}

fn faults(file: &str, source: &str) -> Vec<String> {
    let parts: Vec<&str> = file.trim_end_matches(".rs").split('/').collect();
    let fault =
        |path: Vec<String>| Some(format!("{file} names {}: {}", path.join("::"), objection(&parts, &path)?));
    let mut faults: Vec<String> = paths(&parts, source).into_iter().filter_map(fault).collect();
    faults.dedup();
    faults
}

#[test]
fn imports_point_one_way() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let (mut all, mut files) = (Vec::new(), 0);
    for entry in walkdir::WalkDir::new(&root).min_depth(2) {
        let path = entry.unwrap().into_path();
        let file = path.strip_prefix(&root).unwrap().to_str().unwrap().replace('\\', "/");
        let is_test = file.split(['/', '.']).any(|part| ["tests", "fixture", "timelines"].contains(&part));
        if path.extension().is_some_and(|ending| ending == "rs") && !is_test {
            all.extend(faults(&file, &std::fs::read_to_string(&path).unwrap()));
            files += 1;
        }
    }
    assert!(files > 100 && all.is_empty(), "{}", all.join("\n"));
}

#[test]
fn each_way_to_write_a_wrong_import_is_caught() {
    for (file, source) in [
        ("audit/mod.rs", "use crate::areas::acl;"),
        ("audit/mod.rs", "use crate::{\n    model::Kind,\n    render::Style,\n};"),
        ("audit/mod.rs", "use super::repair::Ledger;"),
        ("model/text.rs", "fn a() { crate::client::b() }"),
        ("client/connect/flags.rs", "#[derive(clap::Args)]"),
        ("areas/acl/mod.rs", "use super::peering::Facts;"),
        ("areas/acl/collect/server.rs", "use super::super::{checks, facts};"),
    ] {
        assert_eq!(faults(file, source).len(), 1, "{file}: {source}");
    }
    assert_eq!(
        faults("audit/judge.rs", "use super::{Area, Code};\nuse crate::model::Kind; // crate::model"),
        [""; 0]
    );
}

/// The product's files under `src/areas/`, without their tests.
fn area_files() -> Vec<(std::path::PathBuf, String)> {
    let all = walkdir::WalkDir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/src/areas")).into_iter();
    let files = all.map(|entry| entry.unwrap().into_path()).filter(|path| {
        path.is_file() && !path.with_extension("").iter().any(|part| part == "tests" || part == "fixture")
    });
    let code = |path: &Path| {
        std::fs::read_to_string(path).unwrap().split("#[cfg(test)]\nmod tests {").next().unwrap().to_owned()
    };
    files.map(|path| (path.clone(), code(&path))).collect()
}

#[test]
fn a_check_names_the_codes_of_others_and_calls_none() {
    let files = area_files();
    let checks: Vec<_> = files.iter().filter(|(_, code)| code.contains(": Check<")).collect();
    let mut calls = Vec::new();
    for (path, code) in &checks {
        for (other, _) in checks.iter().filter(|(other, _)| other != path && other.parent() == path.parent())
        {
            let module = other.file_stem().unwrap().to_str().unwrap();
            let is_function = |name: &String| name != "self" && name.starts_with(char::is_lowercase);
            let named = paths(&["checks"], code);
            // The area may have a module of the same name, so the import tells which one is meant.
            let is_imported = named.iter().any(|path| *path == ["crate", module]);
            let is_call = |path: &Vec<String>| match path.as_slice() {
                [owner, name] => is_imported && owner == module && is_function(name),
                [root, owner, name] => root == "crate" && owner == module && is_function(name),
                _ => false,
            };
            calls.extend(named.into_iter().filter(is_call).map(|named| (path, named)));
        }
    }
    assert!(checks.len() > 40 && calls.is_empty(), "{calls:#?}");
}

/// Consul's are in `consul/timers.rs`, Kubernetes' in `inventory/timers.rs`, and a repair's waits in `writes/poll.rs`.
#[test]
fn areas_keep_few_constants_of_time() {
    let is_time = |line: &&str| {
        line.contains("const ")
            && ["Duration =", "Duration::", ": Hold"].iter().any(|mark| line.contains(mark))
    };
    let count: usize = area_files().iter().map(|(_, code)| code.lines().filter(is_time).count()).sum();
    assert!((1..=35).contains(&count), "{count}");
}
