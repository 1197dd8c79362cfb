# The items of a typed list have no kind of their own. kubectl reads them.
apiVersion: v1
kind: ConfigMap
metadata: {name: rules, namespace: mq}
data: {acl.conf: "{allow, all}."}
---
apiVersion: apps.emqx.io/v2beta1
kind: EMQXList
items:
- metadata: {name: emqx, namespace: mq}
  spec:
    image: emqx:5.8
    config:
      data: |
        authorization.sources = [{type = file, path = "/opt/emqx/data/authz/acl/acl.conf"}]
    coreTemplate:
      spec:
        replicas: 2
        extraVolumeMounts: [{name: rules, mountPath: /opt/emqx/data/authz/acl}]
        extraVolumes: [{name: rules, configMap: {name: rules}}]
