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
  coreTemplate:
    spec: { replicas: 2 }
