//! Times commands against each other.

use std::collections::BTreeMap;
use std::process::{Command, Stdio};
use std::time::Instant;

const ROUNDS: usize = 21;

/// The median time of each command, in milliseconds. They take turns, so that noise falls on all alike.
pub fn race<const N: usize>(mut commands: [Command; N]) -> [f64; N] {
    let mut times = [const { Vec::new() }; N];
    for round in 0..=ROUNDS {
        for (command, times) in commands.iter_mut().zip(&mut times) {
            let time = once(command, 0);
            // The first round fills the caches.
            times.extend((round > 0).then_some(time));
        }
    }
    times.map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[ROUNDS / 2]
    })
}

/// A run that ends otherwise than expected has not done the work.
pub fn once(command: &mut Command, exit: i32) -> f64 {
    let started = Instant::now();
    let output = command.stdin(Stdio::null()).output().unwrap();
    let time = started.elapsed().as_secs_f64() * 1e3;
    assert_eq!(output.status.code(), Some(exit), "{command:?}: {}", String::from_utf8_lossy(&output.stdout));
    time
}

/// For a command that takes seconds: the least of three times.
pub fn fastest(command: &mut Command) -> f64 {
    (0..3).map(|_| once(command, 0)).fold(f64::INFINITY, f64::min)
}

/// The lines of `-v`, and the peak of resident memory in megabytes.
fn traced(doctor: &Command) -> (String, f64) {
    let mut timed = Command::new("/usr/bin/time");
    timed.args(["-f", "%M"]).arg(doctor.get_program()).args(doctor.get_args()).arg("-v");
    timed.env_clear().envs(doctor.get_envs().filter_map(|(name, value)| Some((name, value?))));
    timed.current_dir(doctor.get_current_dir().unwrap_or(".".as_ref()));
    let trace = String::from_utf8(timed.output().unwrap().stderr).unwrap();
    let kibibytes: f64 = trace.lines().last().unwrap().parse().unwrap();
    (trace, kibibytes * 1.024e-3)
}

pub fn peak_megabytes(doctor: &Command) -> f64 {
    traced(doctor).1
}

/// The peak of resident memory, the requests to Kubernetes and to Consul, and how often the commonest was sent.
pub fn cost(doctor: &Command) -> String {
    let (trace, megabytes) = traced(doctor);
    let requests = |peer| trace.lines().filter(|line| line.split(' ').nth(1) == Some(peer)).count();
    let mut counts = BTreeMap::<&str, usize>::new();
    for request in trace.lines().filter_map(|line| Some(line.split_once(' ')?.1.rsplit_once(" in ")?.0)) {
        *counts.entry(request).or_default() += 1;
    }
    let reads = counts
        .iter()
        .filter(|(request, _)| !request.contains("/portforward") && !request.starts_with("kube POST"));
    format!(
        "{megabytes:.1} MB, {} + {} requests, at most {} for the same object or list",
        requests("kube"),
        requests("consul"),
        reads.map(|(_, count)| *count).max().unwrap()
    )
}
