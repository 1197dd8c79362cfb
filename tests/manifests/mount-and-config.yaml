---
# Source: mq/templates/empty.yaml
---
# Source: mq/templates/monitor.yaml
apiVersion: example.com/v1
kind: Monitor
metadata: { name: mq }
---
# Source: mq/templates/rules.yaml
apiVersion: v1
kind: ConfigMap
metadata: { name: rules }
data:
  acl.conf: "{deny, all}."
---
apiVersion: apps.emqx.io/v2beta1
kind: EMQX
metadata:
  name: mq
  namespace: mq
spec:
  image: emqx:5
  config:
    data: |
      dashboard.default_password = "s3cret-that-must-not-be-printed"
      authorization.sources = [{ type = file, path = "/opt/emqx/data/authz/acl/acl.conf" }]
  coreTemplate:
    spec:
      replicas: 2
      extraVolumes:
        - { name: rules, configMap: { name: rules } }
      extraVolumeMounts:
        - { name: rules, mountPath: /opt/emqx/data/authz/acl }
