<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="kubectl aclctl" tests="6" failures="3" errors="0" skipped="0">
  <testsuite name="east" tests="5" failures="3" errors="0" skipped="0">
    <testcase classname="aclctl" name="audit">
      <system-out>70 checks passed
This is the snapshot from stdin, taken on 2026-12-25 at 14:47 UTC. No cluster was contacted.
The snapshot is older than the checks of Consul&apos;s clients and login tokens, what its ACLs leave open, kubeadm&apos;s signer, the nodes&apos; sockets. Take a new one.
The snapshot is older than these areas, which were not judged: consul, mesh, helm. Take a new one.</system-out>
    </testcase>
    <testcase classname="acl/server-token-missing" name="pod/consul-server-2 in consul">
      <failure message="This server has no agent token, so it cannot update its own node.">error: This server has no agent token, so it cannot update its own node.
update blocked by ACLs, 19 s ago
repair (safe): reuse or create a token, assign it to the server, verify</failure>
    </testcase>
    <testcase classname="peering/token-spent" name="peeringdialer/to-west in east">
      <system-out>warning: The controller keeps replaying a spent token, and each try overwrites the peering&apos;s CA and addresses.
the Secret is at version 2413, and the status names 2379
the controller says: Unexpected response code: 403 (rpc error: code = PermissionDenied desc = a new peering token must be generated: invalid peering establishment secret)
repair (safe): adopt: bring the status in line, spend nothing, verify</system-out>
    </testcase>
    <testcase classname="ordering/config-ahead" name="emqx/mq in mq">
      <failure message="The config names a file that the running brokers lack. They refuse it, so the operator never gives them the mount, and the new config is not in force.">error: The config names a file that the running brokers lack. They refuse it, so the operator never gives them the mount, and the new config is not in force.
authorization.sources.1.path (line 3) names /opt/emqx/data/authz/acl/acl.conf, which the pods of statefulset/mq-core-af21b1 lack
the operator reported failed_to_read_acl_file at authorization.sources.1.path, 2 s ago
repair (opt-in): put the accepted config back until every pod has the mount, then apply the wanted one</failure>
    </testcase>
    <testcase classname="kubeadm/cluster-info-missing" name="configmap/cluster-info in kube-public">
      <failure message="This ConfigMap does not exist, so no node can join by token.">error: This ConfigMap does not exist, so no node can join by token.
kubeadm join fails with: failed to request the cluster-info ConfigMap: configmaps &quot;cluster-info&quot; not found
repair (safe): publish the cluster&apos;s CA and https://10.244.0.1:6443, verify its signatures</failure>
    </testcase>
  </testsuite>
  <testsuite name="west" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="aclctl" name="audit">
      <system-out>5 checks passed
This is the snapshot from stdin, taken on 2026-12-25 at 14:47 UTC. No cluster was contacted.
The snapshot is older than these areas, which were not judged: consul, acl, mesh, helm, ordering, kubeadm. Take a new one.</system-out>
    </testcase>
  </testsuite>
</testsuites>
