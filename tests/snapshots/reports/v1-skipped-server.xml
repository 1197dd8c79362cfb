<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="kubectl aclctl" tests="2" failures="1" errors="0" skipped="0">
  <testsuite name="demo" tests="2" failures="1" errors="0" skipped="0">
    <testcase classname="aclctl" name="audit">
      <system-out>16 checks passed
This is the snapshot from stdin, taken at an unknown time. No cluster was contacted.
The snapshot is older than the checks of Consul&apos;s clients and login tokens, what its ACLs leave open. Take a new one.
The snapshot is older than these areas, which were not judged: consul, mesh, helm, peering, ordering. Take a new one.</system-out>
    </testcase>
    <testcase classname="acl/server-token-missing" name="pod/consul-server-2 in consul">
      <failure message="This server has no agent token, so it cannot update its own node.">error: This server has no agent token, so it cannot update its own node.
update blocked by ACLs, 5 s ago
repair (safe): reuse or create a token, assign it to the server, verify</failure>
    </testcase>
  </testsuite>
</testsuites>
