//! A server with a client, an injector and pods that log in: by the real chart in the upstream suite.
//!
//! Elsewhere the auth methods, the client and the logins are real too, and a double stands in for consul-k8s: this file
//! makes what its init Job would, and writes each pod as its injector would, with curl to log in.

use serde_json::{Value, json};

use super::{Chart, Consul, Lab, Namespace, Release, upstream, wait_for, wait_until};

const LOG_IN: &str = r#"account=`cat /var/run/secrets/kubernetes.io/serviceaccount/token`
until reply=`curl -sS --fail-with-body "$CONSUL_ADDRESSES:8500/v1/acl/login" -d '{"AuthMethod": "'$CONSUL_LOGIN_AUTH_METHOD'",
  "BearerToken": "'$account'", "Meta": {"pod": "'$POD_NAMESPACE/$POD_NAME'"}}'`; do
  echo "[ERROR] unable to login: error=$reply"; sleep 2
done
echo "$reply" | sed 's/.*"SecretID":"\([^"]*\)".*/\1/' > /login/token
echo "[INFO] Consul login complete""#;
const CLIENT: &str = r#"exec consul agent -data-dir=/tmp/data -node=lab-node -advertise="$POD_IP" -retry-join="$CONSUL_ADDRESSES" \
  -retry-interval=2s -hcl="disable_update_check = true primary_datacenter = \"dc1\" acl { enabled = true tokens { agent = \"`cat /login/token`\" } }""#;
/// Each component, with its policy and the rules that the double gives that.
const COMPONENTS: [(&str, &str, &str); 2] = [
    ("client", "client", r#"node_prefix "" { policy = "write" }"#),
    ("connect-injector", "connect-inject", r#"service_prefix "" { policy = "write" }"#),
];

pub struct Mesh<'a> {
    pub consul: Consul<'a>,
    pub apps: Namespace,
}

/// The chart's injector and its clients' ports take a cluster of their own. Keep the guard until the test ends.
pub fn mesh_namespace(name: &str) -> (Namespace, Option<impl Drop + use<>>) {
    let own = upstream().map(|_| Lab::start_with_node(name));
    (own.clone().unwrap_or_else(Lab::shared).namespace(name), own.map(|lab| lab.stopping()))
}

impl<'a> Mesh<'a> {
    pub fn install(namespace: &'a Namespace) -> Self {
        let consul = if upstream().is_some() {
            let values = json!({ "server": { "replicas": 1 }, "client": { "enabled": true }, "connectInject": { "enabled": true } });
            Consul::of_release(Release::install(namespace, "consul", values), Chart::lone())
        } else {
            Consul::install_by_helm(namespace, Chart::lone())
        };
        let mesh = Self { consul, apps: namespace.lab.namespace(&format!("{}-apps", namespace.name)) };
        if upstream().is_none() {
            mesh.imitate_chart();
        }
        for workload in ["daemonset/consul-client", "deployment/consul-connect-injector"] {
            namespace.run(&format!("rollout status {workload} --timeout 240s"));
        }
        mesh
    }

    fn imitate_chart(&self) {
        let (consul, namespace) = (&self.consul, self.consul.namespace);
        let name = format!("reviewer-{}", namespace.name);
        namespace.run("create serviceaccount consul-auth-method");
        namespace.run(&format!("delete clusterrole,clusterrolebinding {name} --ignore-not-found"));
        namespace.run(&format!(
            "create clusterrole {name} --verb get,create --resource serviceaccounts,tokenreviews"
        ));
        namespace.run(&format!(
            "create clusterrolebinding {name} --clusterrole {name} --serviceaccount {}:consul-auth-method",
            namespace.name
        ));
        let config = json!({
            "Host": "https://kubernetes.default.svc", "ServiceAccountJWT": self.new_reviewer_token(),
            "CACert": namespace.secret("consul-auth-method", "ca.crt"),
        });
        for method in ["consul-k8s-auth-method", "consul-k8s-component-auth-method"] {
            consul.put("acl/auth-method", &json!({ "Name": method, "Type": "kubernetes", "Config": config }));
        }
        self.imitate_job();
        for (component, policy, _) in COMPONENTS {
            let (role, selector) =
                (format!("consul-{policy}-acl-role"), format!("serviceaccount.name==\"consul-{component}\""));
            consul.put(
                "acl/role",
                &json!({ "Name": role, "Policies": [{ "Name": format!("{policy}-policy") }] }),
            );
            let binding = json!({ "AuthMethod": "consul-k8s-component-auth-method", "Selector": selector, "BindType": "role", "BindName": role });
            consul.put("acl/binding-rule", &binding);
            namespace.run(&format!("create serviceaccount consul-{component}"));
            let kind = if component == "client" { "DaemonSet" } else { "Deployment" };
            namespace.apply(&[workload(
                kind,
                &format!("consul-{component}"),
                &self.component_pod(component),
            )]);
        }
    }

    /// Makes the policies and the mesh's rule, where they are missing.
    pub fn imitate_job(&self) {
        for (_, policy, rules) in COMPONENTS {
            self.consul.try_call(
                0,
                "PUT",
                "acl/policy",
                &json!({ "Name": format!("{policy}-policy"), "Rules": rules }),
            );
        }
        if self.mesh_rule().is_none() {
            let (selector, name) = ("serviceaccount.name!=default", "${serviceaccount.name}");
            let rule = json!({ "AuthMethod": "consul-k8s-auth-method", "Selector": selector, "BindType": "service", "BindName": name });
            self.consul.put("acl/binding-rule", &rule);
        }
    }

    pub fn mesh_rule(&self) -> Option<Value> {
        let rules = self.consul.get("acl/binding-rules?authmethod=consul-k8s-auth-method");
        rules.as_array()?.iter().find(|rule| rule["BindType"] == "service").cloned()
    }

    /// Deletes the chart's Secret and makes it again, which revokes its token.
    pub fn new_reviewer_token(&self) -> String {
        let namespace = self.consul.namespace;
        namespace.run("delete secret consul-auth-method --ignore-not-found");
        namespace.apply(&[json!({
            "apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/service-account-token",
            "metadata": { "name": "consul-auth-method", "annotations": { "kubernetes.io/service-account.name": "consul-auth-method" } },
        })]);
        wait_for("its token", || {
            namespace.secret("consul-auth-method", "token").filter(|token| token.contains('.'))
        })
    }

    fn pod(&self, labels: &Value, account: &str, method: &str, mut main: Value) -> Value {
        let field = |name, path| json!({ "name": name, "valueFrom": { "fieldRef": { "fieldPath": path } } });
        let mut env = vec![
            field("POD_NAMESPACE", "metadata.namespace"),
            field("POD_NAME", "metadata.name"),
            field("POD_IP", "status.podIP"),
            json!({ "name": "CONSUL_ADDRESSES", "value": format!("consul-server.{}.svc", self.consul.namespace.name) }),
        ];
        let mounts = json!([{ "name": "login", "mountPath": "/login" }]);
        (main["image"], main["env"], main["volumeMounts"]) =
            (json!("lab/consul:1"), json!(env), mounts.clone());
        env.push(json!({ "name": "CONSUL_LOGIN_AUTH_METHOD", "value": method }));
        env.push(json!({ "name": "CONSUL_LOGIN_META", "value": "pod=$(POD_NAMESPACE)/$(POD_NAME)" }));
        let init = json!({ "name": "login", "image": "lab/consul:1", "command": ["sh", "-ec", LOG_IN], "env": env, "volumeMounts": mounts });
        json!({ "metadata": { "labels": labels }, "spec": {
            "serviceAccountName": account, "terminationGracePeriodSeconds": 2,
            "volumes": [{ "name": "login", "emptyDir": {} }], "initContainers": [init], "containers": [main],
        }})
    }

    /// The double's pod of `client` or `connect-injector`.
    pub fn component_pod(&self, component: &str) -> Value {
        let labels = json!({ "chart": "consul-helm", "release": "consul", "component": component });
        let probe = json!({ "exec": { "command": ["sh", "-c", "curl -s 127.0.0.1:8500/v1/status/leader | grep 8300"] }, "periodSeconds": 3, "timeoutSeconds": 20 });
        let main = json!({ "name": "consul", "command": ["sh", "-ec", CLIENT], "readinessProbe": probe });
        let mut pod =
            self.pod(&labels, &format!("consul-{component}"), "consul-k8s-component-auth-method", main);
        if component != "client" {
            let mut injector =
                pod["spec"].as_object_mut().unwrap().remove("initContainers").unwrap()[0].take();
            injector["command"][2] =
                json!(format!("{LOG_IN}\nsleep 3600 # -acl-auth-method=consul-k8s-auth-method"));
            pod["spec"]["containers"] = json!([injector]);
        }
        pod
    }

    /// The double's pod of the mesh.
    pub fn injected_pod(&self, app: &str, account: &str) -> Value {
        let labels = json!({ "app": app, "consul.hashicorp.com/connect-inject-status": "injected" });
        self.pod(&labels, account, "consul-k8s-auth-method", json!({ "name": "app" }))
    }

    /// A Deployment in the mesh. With no Envoy here, a really injected pod gets no further than its init container.
    pub fn deploy(&self, app: &str, account: &str) {
        self.apps.try_run(&format!("create serviceaccount {account}"));
        let plain = json!({
            "metadata": { "labels": { "app": app }, "annotations": { "consul.hashicorp.com/connect-inject": "true" } },
            "spec": { "serviceAccountName": account, "terminationGracePeriodSeconds": 2, "containers": [{ "name": "app", "image": "lab/busybox:1" }] },
        });
        let pod = if upstream().is_some() { plain } else { self.injected_pod(app, account) };
        self.apps.run(&format!("create service clusterip {app} --tcp 80"));
        self.apps.apply(&[workload("Deployment", app, &pod)]);
    }

    pub fn await_login(&self, app: &str) {
        wait_until("its init container to end", || {
            self.apps
                .try_run(&format!("wait pod -l app={app} --for condition=Initialized --timeout 5s"))
                .is_some()
        });
    }

    pub fn pod_name(&self, component: &str) -> String {
        self.consul.namespace.live_pods(&format!("component={component}")).remove(0)
    }

    /// The login tokens whose description has this text.
    pub fn tokens_of(&self, pod: &str) -> Vec<Value> {
        self.consul
            .tokens()
            .into_iter()
            .filter(|token| token["Description"].as_str().unwrap().contains(pod))
            .collect()
    }

    /// Logs in once in the name of each pod, with this ServiceAccount's token.
    pub fn log_in(&self, method: &str, bearer: &str, pods: &[String]) {
        let stored = self.consul.get(&format!("acl/auth-method/{method}"));
        let log_in = |pod| {
            (
                "POST",
                "acl/login".to_owned(),
                json!({ "AuthMethod": method, "BearerToken": bearer.trim(), "Meta": { "pod": pod } }),
            )
        };
        // Consul reviews five logins a second, after a burst of ten. Storing the method again starts a new burst.
        let store = || ("PUT", format!("acl/auth-method/{method}"), stored.clone());
        self.send_all(
            pods.chunks(10).flat_map(|burst| [store()].into_iter().chain(burst.iter().map(log_in))),
        );
    }

    /// By one curl. Each is a method, a path and a body. A POST is a login, which takes no token.
    pub fn send_all(&self, all: impl Iterator<Item = (&'static str, String, Value)>) {
        let token = |verb| if verb == "POST" { "" } else { &self.consul.token };
        self.consul.send_all(all.map(|(verb, path, body)| (token(verb), verb, path, body)));
    }
}

fn workload(kind: &str, name: &str, pod: &Value) -> Value {
    let labels = &pod["metadata"]["labels"];
    json!({
        "apiVersion": "apps/v1", "kind": kind, "metadata": { "name": name, "labels": labels },
        "spec": { "selector": { "matchLabels": labels }, "template": pod },
    })
}
