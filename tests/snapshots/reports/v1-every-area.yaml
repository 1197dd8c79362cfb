schemaVersion: 1
findings:
- code: acl/server-token-missing
  severity: error
  context: east
  subject:
    kind: Pod
    namespace: consul
    name: consul-server-2
  message: This server has no agent token, so it cannot update its own node.
  evidence:
  - update blocked by ACLs, 19 s ago
  repair:
    grade: safe
    summary: reuse or create a token, assign it to the server, verify
- code: peering/token-spent
  severity: warning
  context: east
  subject:
    kind: PeeringDialer
    namespace: east
    name: to-west
  message: >-
    The controller keeps replaying a spent token, and each try overwrites the
    peering's CA and addresses.
  evidence:
  - the Secret is at version 2413, and the status names 2379
  - "the controller says: Unexpected response code: 403 (rpc error: code = PermissionDenied desc = a new peering token must be generated: invalid peering establishment secret)"
  repair:
    grade: safe
    summary: "adopt: bring the status in line, spend nothing, verify"
- code: ordering/config-ahead
  severity: error
  context: east
  subject:
    kind: EMQX
    namespace: mq
    name: mq
  message: >-
    The config names a file that the running brokers lack. They refuse it, so the
    operator never gives them the mount, and the new config is not in force.
  evidence:
  - >-
    authorization.sources.1.path (line 3) names /opt/emqx/data/authz/acl/acl.conf,
    which the pods of statefulset/mq-core-af21b1 lack
  - >-
    the operator reported failed_to_read_acl_file at authorization.sources.1.path,
    2 s ago
  repair:
    grade: opt-in
    summary: >-
      put the accepted config back until every pod has the mount, then apply the
      wanted one
    costs:
    - Every broker is replaced (1 broker), and every client reconnects.
    - The number of pods doubles for a while, and new cores start with empty claims.
    - The wanted config is not in force until the end.
- code: kubeadm/cluster-info-missing
  severity: error
  context: east
  subject:
    kind: ConfigMap
    namespace: kube-public
    name: cluster-info
  message: This ConfigMap does not exist, so no node can join by token.
  evidence:
  - "kubeadm join fails with: failed to request the cluster-info ConfigMap: configmaps \"cluster-info\" not found"
  repair:
    grade: safe
    summary: publish the cluster's CA and https://10.244.0.1:6443, verify its signatures
unchecked: []
outcomes:
- name: agents
  context: east
  subject:
    kind: StatefulSet
    namespace: consul
    name: consul-server
  state: failing
  evidence: acl/server-token-missing of pod/consul-server-2
- name: rollouts
  context: east
  subject:
    kind: StatefulSet
    namespace: mq
    name: mq-core-af21b1
  state: working
  evidence: statefulset/mq-core-af21b1 has finished
certificates: []
installations:
- context: east
  namespace: consul
  name: consul
  datacenter: dc1
  versions:
  - "1.7.3"
  failureTolerance: 1
  tokenSource: secret/consul-bootstrap-acl-token
servers:
- context: east
  namespace: consul
  installation: consul
  name: consul-server-0
  raft: leader
  token: working
  proven: false
  evidence: no denial in 38 s of log
- context: east
  namespace: consul
  installation: consul
  name: consul-server-1
  raft: voter
  token: working
  proven: false
  evidence: no denial in 37 s of log
- context: east
  namespace: consul
  installation: consul
  name: consul-server-2
  raft: voter
  token: missing
  proven: true
  evidence: update blocked by ACLs, 19 s ago
peerings:
- context: east
  namespace: east
  name: to-west
  role: dialer
  peer: from-east
  pairedWith:
    context: west
    subject:
      kind: PeeringAcceptor
      namespace: west
      name: from-east
  state: ACTIVE
  id: 26288a6d-2a3d-49cf-8e81-5207b0ed3476
  peerId: c5760a42-d38d-4cdd-8ca7-4b8fd5e0401f
  secretVersion: "2413"
  statusSecretVersion: "2379"
  peeringVersion: null
  latestPeeringVersion: null
  lastHeartbeat: "2026-12-25T14:47:51Z"
  controllerNext: establish
- context: west
  namespace: west
  name: from-east
  role: acceptor
  peer: to-west
  pairedWith:
    context: east
    subject:
      kind: PeeringDialer
      namespace: east
      name: to-west
  state: ACTIVE
  id: c5760a42-d38d-4cdd-8ca7-4b8fd5e0401f
  peerId: null
  secretVersion: null
  statusSecretVersion: null
  peeringVersion: null
  latestPeeringVersion: null
  lastHeartbeat: "2026-12-25T14:47:51Z"
  controllerNext: nothing
workloads:
- context: east
  subject:
    kind: EMQX
    namespace: mq
    name: mq
  replicas: 1
  ready: 1
  updated: 0
  config: not-accepted
notes:
- context: ""
  message: >-
    This is the snapshot from stdin, taken on 2026-12-25 at 14:47 UTC. No cluster
    was contacted.
- context: east
  message: >-
    The snapshot is older than the checks of Consul's clients and login tokens,
    what its ACLs leave open, kubeadm's signer, the nodes' sockets. Take a new one.
- context: east
  message: "The snapshot is older than these areas, which were not judged: consul, mesh, helm. Take a new one."
- context: west
  message: "The snapshot is older than these areas, which were not judged: consul, acl, mesh, helm, ordering, kubeadm. Take a new one."
suppressed: []
contexts:
- name: east
  reached: true
  passed: 70
- name: west
  reached: true
  passed: 5
covered:
- area: acl
  whole: true
- area: peering
  whole: true
- area: ordering
  whole: true
- area: kubeadm
  whole: true
summary:
  error: 3
  warning: 1
  info: 0
  suppressed: 0
  unchecked: 0
  passed: 75
