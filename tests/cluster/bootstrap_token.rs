//! A bootstrap Secret that no longer matches Consul's data.

use expectrl::Expect;
use serde_json::{Value, json};

use crate::support::{Chart, Consul, Namespace, Trap, User, choose, signal, wait_until};

const SECRET: &str = "consul-bootstrap-acl-token";

fn stored(namespace: &Namespace) -> String {
    namespace.secret(SECRET, "token").unwrap()
}

fn assert_manages(consul: &Consul<'_>, token: &str) {
    let (status, _, body) = consul.request(0, token, "GET", "acl/token/self", &Value::Null);
    assert!(status == 200 && body.contains("global-management"), "{status} {body}");
}

#[test]
fn a_deleted_secret_is_reset_only_with_consent_and_the_servers_are_healed_in_the_same_run() {
    let namespace = Namespace::new("lost");
    let consul = Consul::install(&namespace, Chart { tls: true, ..Chart::default() }, &[0, 1]);
    consul.put("kv/kept", &json!("data"));
    namespace.run(&format!("delete secret {SECRET}"));
    let user = User::admin(&namespace);
    let (before, never) = (consul.acl_state(), consul.last_write(2));

    let refused = user.run("repair --yes -o json").exits(1).says("Consul is bootstrapped already");
    let expected = [
        format!("acl/bootstrap-token-missing {SECRET} opt-in"),
        "acl/server-token-missing consul-server-2 manual".into(),
    ];
    assert_eq!(refused.findings(), expected);
    assert!(!refused.stderr.contains("/v1/acl/bootstrap"));
    assert_eq!((consul.acl_state(), namespace.secret(SECRET, "token")), (before.clone(), None));

    // Neither caller gets as far as a reset: one could not store the token, the other could not exec.
    let look = ["get,list *", "create,patch leases"];
    let no_write = User::with_rules(&namespace, "no-write", &look);
    no_write.run("repair --allow acl/bootstrap-token-missing").exits(3).says("forbidden: create secrets");
    let no_exec = User::with_rules(
        &namespace,
        "no-exec",
        &["get,list,create,patch statefulsets,pods,pods/log,pods/portforward,configmaps,secrets,jobs,leases"],
    );
    no_exec
        .run("repair --allow acl/bootstrap-token-missing")
        .exits(3)
        .says("forbidden: get and create pods/exec");
    assert_eq!(consul.acl_state(), before);

    let repair = user
        .repairs_by_contract("--yes --allow acl/bootstrap-token-missing -n lost", || consul.acl_state())
        .exits(0);
    assert_eq!(repair.repairs().len(), 2);
    assert_manages(&consul, &stored(&namespace));
    assert_manages(&consul, &consul.token);
    assert_ne!(consul.last_write(2), never);
    assert!(consul.get("kv/kept").is_array());
    consul.conclude(&user);
}

#[test]
fn a_secret_from_an_earlier_install_is_replaced_and_kept() {
    let namespace = Namespace::new("left-over");
    let earlier = "0b6f6c1e-77aa-4d3c-8e11-5b0c7a9de002";
    namespace.put_secret(SECRET, "token", earlier);
    let mut consul = Consul::start(&namespace, Chart::lone());
    let user = User::admin(&namespace);

    let doctor = user.run("doctor -o json").exits(1).says("left over from an earlier install");
    assert_eq!(doctor.findings()[0], format!("acl/bootstrap-token-invalid {SECRET} opt-in"));
    user.repairs_by_contract("--yes --allow acl/bootstrap-token-invalid -n left-over", || {
        json!(consul.log(0).matches("ACL bootstrap completed").count())
    })
    .exits(0);
    consul.token = stored(&namespace);
    assert_manages(&consul, &consul.token);
    assert_eq!(namespace.secret(SECRET, "token.replaced-1").as_deref(), Some(earlier));
    consul.await_write(0);
    consul.conclude(&user);
    assert!(!user.transcript().contains(earlier));
}

/// A fresh Consul, under the bootstrap Secret and a component's Secret of an earlier install.
fn assert_one_error_and_one_prompt(namespace: &Namespace, has_running_job: bool) {
    let component = "consul-client-acl-token";
    namespace.put_secret(SECRET, "token", "0b6f6c1e-77aa-4d3c-8e11-5b0c7a9de007");
    namespace.put_secret(component, "token", "0b6f6c1e-77aa-4d3c-8e11-5b0c7a9de008");
    let reference = json!({ "secretKeyRef": { "name": component, "key": "token" } });
    namespace.deploy("client", &json!({ "env": [{ "name": "CONSUL_HTTP_TOKEN", "valueFrom": reference }] }));
    let mut consul = Consul::start(namespace, Chart::default());
    (0..3).for_each(|server| consul.await_denial(server));
    if has_running_job {
        namespace.start_job("consul-server-acl-init");
    }
    let user = User::admin(namespace);

    let doctor = user.run("doctor").exits(1);
    let errors: Vec<&str> = doctor.stdout.lines().filter(|line| line.starts_with("error ")).collect();
    assert!(errors.len() == 1 && errors[0].contains("acl/bootstrap-token-invalid"), "{}", doctor.stdout);

    let mut session = user.at_terminal("repair");
    let proposal = choose(&mut session, " ");
    session.expect("Name: ").unwrap();
    let (_, covered) = proposal.split_once("Your answer also covers").expect(&proposal);
    assert!((0..3).all(|server| covered.contains(&consul.pod(server))), "{proposal}");
    assert_eq!(covered.contains("init job is still running"), has_running_job, "{proposal}");
    session.send_line(SECRET).unwrap();
    let end = session.expect(expectrl::Regex(r"Name: |Esc leaves|checks? passed")).unwrap();
    assert!(end[0].ends_with(b"passed"), "a second prompt after:\n{}", String::from_utf8_lossy(end.before()));
    session.expect(expectrl::Eof).unwrap();

    consul.token = stored(namespace);
    assert_manages(&consul, &consul.token);
    (0..3).for_each(|server| consul.await_write(server));
}

#[test]
fn a_reinstall_over_old_secrets_is_one_error_and_one_prompt() {
    assert_one_error_and_one_prompt(&Namespace::new("reinstall"), false);
}

#[test]
fn a_reinstall_with_a_running_init_job_is_one_error_and_one_prompt() {
    assert_one_error_and_one_prompt(&Namespace::new("reinstall-job"), true);
}

#[test]
fn a_kill_between_the_reset_and_the_write_leaves_a_token_that_is_reported() {
    let namespace = Namespace::new("reset-killed");
    let consul = Consul::install(&namespace, Chart::lone(), &[0]);
    namespace.put_secret(SECRET, "token", "");
    let user = User::admin(&namespace);
    let trap = Trap::new(&user);
    let line = "repair --allow acl/bootstrap-token-missing -n reset-killed";

    // The first call is refused and gives the index; the second makes the token.
    trap.let_pass("PUT /v1/acl/bootstrap ");
    trap.kill_after(line, "PUT /v1/acl/bootstrap ");
    let orphan = consul.tokens().pop().unwrap();
    assert_eq!(
        (&orphan["Policies"][0]["Name"], stored(&namespace)),
        (&json!("global-management"), String::new())
    );

    user.finish(&mut user.command(line)).exits(0).says(orphan["AccessorID"].as_str().unwrap());
    assert_manages(&consul, &stored(&namespace));
    consul.conclude(&user);
}

#[test]
fn a_supplied_token_heals_the_servers_and_mints_a_new_bootstrap_token() {
    let namespace = Namespace::new("supplied");
    let consul = Consul::install(&namespace, Chart::lone(), &[]);
    consul.put("acl/policy", &json!({ "Name": "operator", "Rules": r#"acl = "write" operator = "read" agent_prefix "" { policy = "write" } node_prefix "" { policy = "read" }"# }));
    let own = consul.new_token("an operator's", "operator")["SecretID"].as_str().unwrap().to_owned();
    namespace.put_secret(
        SECRET,
        "token",
        consul.new_token("weak", "agent-token")["SecretID"].as_str().unwrap(),
    );
    let user = User::admin(&namespace);
    user.file("token", &format!("\u{feff}{own}\r\n"));
    let never = consul.last_write(0);

    let mut from_variable = user.command("repair --yes -n supplied -o wide");
    let healed = user.finish(from_variable.env("CONSUL_HTTP_TOKEN", &own)).exits(1);
    healed.says("Consul token from CONSUL_HTTP_TOKEN").says("lacks acl:write");
    assert_ne!(consul.last_write(0), never);

    let flags = "--allow acl/bootstrap-token-invalid --consul-token-file lab/supplied=token -n supplied";
    user.repairs_by_contract(flags, || consul.acl_state()).exits(0);
    assert_ne!(stored(&namespace), own, "the user's own token was stored");
    assert_manages(&consul, &stored(&namespace));
    assert_eq!(consul.log(0).matches("ACL bootstrap completed").count(), 1, "no reset was needed");
    consul.conclude(&user);
}

/// On the node itself, since an exec may take longer than the file lasts.
fn has_reset_file(namespace: &Namespace) -> bool {
    let claims = namespace.get("persistentvolumeclaims").unwrap();
    let volume = claims["items"][0]["spec"]["volumeName"].as_str().unwrap().trim_start_matches("lab-");
    namespace.lab.folder.join(format!("root/var/lib/volumes/{volume}/acl-bootstrap-reset")).exists()
}

/// Each write of the file leaves a process that removes it 15 s later, whoever has written it by then.
fn await_removers(namespace: &Namespace) {
    let processes = || namespace.run("exec consul-server-0 -c consul -- ps -o args");
    wait_until("the file's removers to end", || !processes().contains("sleep 15"));
}

fn is_open_to_a_bootstrap(consul: &Consul<'_>) -> bool {
    consul.request(0, "", "PUT", "acl/bootstrap", &Value::Null).0 == 200
}

#[test]
fn a_reset_that_is_cut_short_never_leaves_consul_open_in_silence() {
    let namespace = Namespace::new("reset-open");
    let consul = Consul::install(&namespace, Chart::lone(), &[0]);
    // A sync tool leaves an annotation alone, so it is no reason to refuse.
    namespace.run("label statefulset consul-server argocd.argoproj.io/instance=consul");
    namespace.run(&format!("delete secret {SECRET}"));
    let user = User::admin(&namespace);
    let trap = Trap::new(&user);
    let start = || {
        let line = "repair --allow acl/bootstrap-token-missing -n reset-open --request-timeout 0";
        let repair = trap.run_until(line, "GET /api/v1/namespaces/reset-open/pods/consul-server-0/exec");
        wait_until("the reset file", || has_reset_file(&namespace));
        repair
    };

    let interrupted = start();
    signal(&interrupted, "INT");
    // The signal is pending by now, and the plugin takes it before any reply.
    trap.release();
    assert_eq!(interrupted.wait_with_output().unwrap().status.code(), Some(130));
    // If the exec was slow, the run cannot be sure that it has removed the file, and leaves its mark.
    if namespace.get("statefulset/consul-server").unwrap()["metadata"]["annotations"]["aclctl/acl-reset"]
        .is_string()
    {
        wait_until("the file to remove itself", || !has_reset_file(&namespace));
        namespace.run("annotate statefulset consul-server aclctl/acl-reset-");
    }
    assert!(!has_reset_file(&namespace) && !is_open_to_a_bootstrap(&consul));
    await_removers(&namespace);

    let mut killed = start();
    killed.kill().unwrap();
    killed.wait().unwrap();
    trap.release();
    wait_until("the file to remove itself", || !has_reset_file(&namespace));
    assert!(!is_open_to_a_bootstrap(&consul));
    await_removers(&namespace);

    // It stays if its container ends first.
    namespace.run("exec consul-server-0 -c consul -- sh -c 'echo 1 > /consul/data/acl-bootstrap-reset'");
    user.file("token", &consul.token);
    let restored = user.run(
        "repair --allow acl/bootstrap-token-missing --consul-token-file token --skip acl/reset-unfinished",
    );
    restored.exits(0);
    assert_eq!(user.run("doctor -o json").exits(1).findings(), ["acl/reset-unfinished consul-server opt-in"]);

    user.repairs_by_contract("--allow acl/reset-unfinished -n reset-open", || {
        json!(has_reset_file(&namespace))
    })
    .exits(0);
    assert!(!has_reset_file(&namespace) && !is_open_to_a_bootstrap(&consul));
    assert_manages(&consul, &stored(&namespace));
    consul.conclude(&user);
}

#[test]
fn a_preset_management_token_is_not_lost_and_every_other_one_is_listed() {
    let namespace = Namespace::new("preset");
    let preset = "7e1b3c55-90aa-4f6e-8d21-4c0f6a1be005";
    let extra_config = json!({ "acl": { "tokens": { "master": preset } } });
    let mut consul = Consul::start(&namespace, Chart { extra_config, ..Chart::lone() });
    consul.token = preset.to_owned();
    consul.prepare();
    consul.assign(0, &consul.server_token(0));
    consul.put("acl/role", &json!({ "Name": "admins", "Policies": [{ "Name": "global-management" }] }));
    let own = consul.put("acl/token", &json!({ "Roles": [{ "Name": "admins" }] }));
    let colleague = consul.put("acl/token", &json!({ "Roles": [{ "Name": "admins" }] }));
    let user = User::admin(&namespace);

    let refused =
        user.run("repair --allow acl/bootstrap-token-missing -o json").says("presets a management token");
    assert_eq!(refused.findings(), [format!("acl/bootstrap-token-missing {SECRET} manual")]);

    user.file("token", own["SecretID"].as_str().unwrap());
    let repair = user.run("repair --allow acl/bootstrap-token-missing --consul-token-file token").exits(0);
    assert!(!repair.stderr.contains("have no copy"), "{}", repair.stderr);
    let accessor = |token: &Value| token["AccessorID"].as_str().unwrap().to_owned();
    repair.says(&accessor(&consul.get("acl/token/self"))).says(&accessor(&colleague));
    consul.conclude(&user);
}

#[test]
fn nobody_waits_for_an_opt_in_repair_that_was_not_allowed() {
    let namespace = Namespace::new("no-wait");
    namespace.put_secret(SECRET, "token", "0b6f6c1e-77aa-4d3c-8e11-5b0c7a9de006");
    let _consul = Consul::start(&namespace, Chart::lone());
    namespace.start_job("consul-server-acl-init");
    let user = User::admin(&namespace);

    let repair = user.run("repair --yes --only acl/bootstrap-token-invalid -o json").exits(1);
    assert_eq!(repair.repairs(), [format!("acl/bootstrap-token-invalid {SECRET} needs-consent")]);
    assert!(!repair.stderr.contains("Waiting for the ACL init job"), "{}", repair.stderr);
}
