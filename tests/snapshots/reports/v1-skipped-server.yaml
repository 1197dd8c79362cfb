schemaVersion: 1
findings:
- code: acl/server-token-missing
  severity: error
  context: demo
  subject:
    kind: Pod
    namespace: consul
    name: consul-server-2
  message: This server has no agent token, so it cannot update its own node.
  evidence:
  - update blocked by ACLs, 5 s ago
  repair:
    grade: safe
    summary: reuse or create a token, assign it to the server, verify
unchecked: []
outcomes:
- name: agents
  context: demo
  subject:
    kind: StatefulSet
    namespace: consul
    name: consul-server
  state: failing
  evidence: acl/server-token-missing of pod/consul-server-2
certificates: []
installations:
- context: demo
  namespace: consul
  name: consul
  datacenter: dc1
  versions:
  - "1.7.3"
  failureTolerance: 1
  tokenSource: secret/consul-bootstrap-acl-token
servers:
- context: demo
  namespace: consul
  installation: consul
  name: consul-server-0
  raft: voter
  token: working
  proven: false
  evidence: no denial in 36 s of log
- context: demo
  namespace: consul
  installation: consul
  name: consul-server-1
  raft: voter
  token: working
  proven: false
  evidence: no denial in 35 s of log
- context: demo
  namespace: consul
  installation: consul
  name: consul-server-2
  raft: leader
  token: missing
  proven: true
  evidence: update blocked by ACLs, 5 s ago
peerings: []
workloads: []
notes:
- context: ""
  message: >-
    This is the snapshot from stdin, taken at an unknown time. No cluster was
    contacted.
- context: demo
  message: >-
    The snapshot is older than the checks of Consul's clients and login tokens,
    what its ACLs leave open. Take a new one.
- context: demo
  message: "The snapshot is older than these areas, which were not judged: consul, mesh, helm, peering, ordering. Take a new one."
suppressed: []
contexts:
- name: demo
  reached: true
  passed: 16
covered:
- area: acl
  whole: true
summary:
  error: 1
  warning: 0
  info: 0
  suppressed: 0
  unchecked: 0
  passed: 16
