schemaVersion: 1
findings:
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
  - the Secret is at version 11754, and the status names 11749
  - "the controller says: Unexpected response code: 403 (rpc error: code = PermissionDenied desc = a new peering token must be generated: invalid peering establishment secret)"
  repair:
    grade: safe
    summary: "adopt: bring the status in line, spend nothing, verify"
unchecked: []
outcomes: []
certificates: []
installations: []
servers: []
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
  id: 12b6aafc-5543-4256-b4e0-5e786fda287f
  peerId: 8a8f5535-2c73-4040-94b9-4fd693ea6dfa
  secretVersion: "11754"
  statusSecretVersion: "11749"
  peeringVersion: null
  latestPeeringVersion: null
  lastHeartbeat: "2026-12-25T11:01:18Z"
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
  id: 8a8f5535-2c73-4040-94b9-4fd693ea6dfa
  peerId: null
  secretVersion: null
  statusSecretVersion: null
  peeringVersion: null
  latestPeeringVersion: null
  lastHeartbeat: "2026-12-25T11:01:18Z"
  controllerNext: nothing
workloads: []
notes:
- context: ""
  message: >-
    This is the snapshot from stdin, taken at an unknown time. No cluster was
    contacted.
- context: east
  message: >-
    You may not list StatefulSets in every namespace, so only namespace east was
    audited.
- context: east
  message: "The snapshot is older than these areas, which were not judged: consul, mesh, helm, ordering. Take a new one."
- context: west
  message: >-
    You may not list StatefulSets in every namespace, so only namespace west was
    audited.
- context: west
  message: "The snapshot is older than these areas, which were not judged: consul, mesh, helm, ordering. Take a new one."
suppressed: []
contexts:
- name: east
  reached: true
  passed: 4
- name: west
  reached: true
  passed: 5
covered:
- area: peering
  whole: true
summary:
  error: 0
  warning: 1
  info: 0
  suppressed: 0
  unchecked: 0
  passed: 9
