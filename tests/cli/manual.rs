//! The manual shows what the plugin really prints. `UPDATE_DOCS=1 cargo test` writes its output anew.

use crate::home::{Home, ROOT};

const PAGES: [&str; 3] = ["README.md", "docs/emqx.md", "docs/peering.md"];

#[test]
fn each_demo_in_the_manual_has_its_real_output() {
    const OPENING: &str = "```console\n$ kubectl aclctl doctor --demo";
    for page in PAGES {
        let path = format!("{ROOT}/{page}");
        let shown = std::fs::read_to_string(&path).unwrap();
        let mut parts = shown.split(OPENING);
        let mut real = parts.next().unwrap().to_owned();
        for part in parts {
            let ((flags, _), (_, after)) =
                (part.split_once('\n').unwrap(), part.split_once("```\n").unwrap());
            let output = Home::new().run(&format!("doctor --demo{flags}")).stdout;
            real.extend([OPENING, flags, "\n", &output, "```\n", after]);
        }
        assert!(real.contains(OPENING), "{page} shows no output");
        if std::env::var_os("UPDATE_DOCS").is_some() {
            std::fs::write(path, real).unwrap();
        } else {
            assert_eq!(shown, real, "{page}");
        }
    }
}

#[test]
fn each_code_is_explained_within_80_columns() {
    let home = Home::new();
    let all: serde_json::Value = home.run("explain -o json").stdout.parse().unwrap();
    for code in all.as_array().unwrap().iter().map(|entry| entry["code"].as_str().unwrap()) {
        let page = home.run(&format!("explain {code}")).stdout;
        assert!(page.contains("What it means") && page.contains("Repair"), "{page}");
        assert!(page.lines().all(|line| line.chars().count() <= 80 || !line.trim().contains(' ')), "{page}");
    }
}

#[test]
fn an_error_text_finds_its_codes_and_is_never_repeated() {
    let home = Home::new();
    assert!(home.run("explain ACL not found").stdout.contains("acl/server-token-invalid"));
    home.refuses(&format!("explain {}", crate::home::SECRET), "no known error text");
}

#[test]
fn a_report_names_what_it_covered_and_lists_as_many_checks_as_it_counts() {
    let home = Home::new();
    let report = home.run("doctor --demo --only kubeadm -o json --show-passed").json();
    assert_eq!(serde_json::json!(report["passed"].as_array().unwrap().len()), report["summary"]["passed"]);
    let page = home.run("doctor --demo --only kubeadm").stdout;
    let (_, covered) = page.split_once("Covered: ").unwrap();
    assert!(covered.contains("kubeadm") && !covered.contains("Consul"), "{page}");
}

/// Every page but the two that are generated.
fn written_pages() -> Vec<(std::path::PathBuf, String)> {
    let docs = std::fs::read_dir(format!("{ROOT}/docs")).unwrap().map(|entry| entry.unwrap().path());
    let all = docs.chain(["README.md", "CONTRIBUTING.md"].map(|name| format!("{ROOT}/{name}").into()));
    all.filter(|path| path.extension().is_some_and(|ending| ending == "md"))
        .filter(|path| !path.ends_with("checks.md") && !path.ends_with("errors.md"))
        .map(|path| (path.clone(), std::fs::read_to_string(path).unwrap()))
        .collect()
}

#[test]
fn the_manual_stays_short() {
    let words: usize = written_pages().iter().map(|(_, text)| text.split_whitespace().count()).sum();
    assert!(words <= 15_000, "{words} words");
}

#[test]
fn each_link_leads_to_a_page_and_a_heading() {
    let anchor = |line: &str| -> String {
        let title = line.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
        title.chars().filter(|c| c.is_alphanumeric() || *c == '-').collect()
    };
    for (path, text) in written_pages() {
        for link in text.split("](").skip(1).map(|rest| rest.split_once(')').unwrap().0) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let page = std::fs::read_to_string(target).expect(link);
            let mut headings = page.lines().filter(|line| line.starts_with('#'));
            assert!(
                heading.is_empty() || headings.any(|line| anchor(line) == heading),
                "{link} in {}",
                path.display()
            );
        }
    }
}
