<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="kubectl aclctl" tests="3" failures="0" errors="0" skipped="0">
  <testsuite name="east" tests="2" failures="0" errors="0" skipped="0">
    <testcase classname="aclctl" name="audit">
      <system-out>4 checks passed
This is the snapshot from stdin, taken at an unknown time. No cluster was contacted.
You may not list StatefulSets in every namespace, so only namespace east was audited.
The snapshot is older than these areas, which were not judged: consul, mesh, helm, ordering. Take a new one.</system-out>
    </testcase>
    <testcase classname="peering/token-spent" name="peeringdialer/to-west in east">
      <system-out>warning: The controller keeps replaying a spent token, and each try overwrites the peering&apos;s CA and addresses.
the Secret is at version 11754, and the status names 11749
the controller says: Unexpected response code: 403 (rpc error: code = PermissionDenied desc = a new peering token must be generated: invalid peering establishment secret)
repair (safe): adopt: bring the status in line, spend nothing, verify</system-out>
    </testcase>
  </testsuite>
  <testsuite name="west" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="aclctl" name="audit">
      <system-out>5 checks passed
This is the snapshot from stdin, taken at an unknown time. No cluster was contacted.
You may not list StatefulSets in every namespace, so only namespace west was audited.
The snapshot is older than these areas, which were not judged: consul, mesh, helm, ordering. Take a new one.</system-out>
    </testcase>
  </testsuite>
</testsuites>
