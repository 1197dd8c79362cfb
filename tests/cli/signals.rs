//! A signal ends a run, and `nohup` protects it from a hang-up.

use std::process::{Command, Stdio};
use std::sync::{Mutex, mpsc};

use crate::api_double::{Reply, serve};
use crate::home::Home;

/// The exit code of an audit that gets the signal while it waits for its first replies.
fn exit_after(signal: &str, env_flag: &str) -> Option<i32> {
    let home = Home::new();
    let ((asked, is_waiting), (signalled, may_answer)) = (mpsc::channel(), mpsc::channel::<()>());
    let may_answer = Mutex::new(may_answer);
    serve(&home, move |_, _| {
        let _ = asked.send(());
        let _ = may_answer.lock().unwrap().recv();
        Reply::Nothing
    });
    let mut env = Command::new("env");
    env.arg(format!("{env_flag}={signal}")).arg(env!("CARGO_BIN_EXE_kubectl-aclctl"));
    env.args(["doctor", "--kubeconfig", "config"]).env_clear().current_dir(&home.0);
    let mut doctor = env.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();

    is_waiting.recv().unwrap();
    let kill = format!("kill -s {signal} {}", doctor.id());
    assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    // An audit that should end must not get the chance to finish first.
    let _silence = (env_flag == "--default-signal").then_some(signalled);
    doctor.wait().unwrap().code()
}

#[test]
fn an_interrupt_ends_a_run_and_a_hang_up_is_left_as_it_was_inherited() {
    assert_eq!(["INT", "TERM"].map(|signal| exit_after(signal, "--default-signal")), [Some(130); 2]);
    assert_eq!(["--default-signal", "--ignore-signal"].map(|flag| exit_after("HUP", flag)), [None, Some(3)]);
}
