# a
---
kind: List
items:
- &a {kind: Secret, data: {a: "b"}}
- <<: *a
  text: |
    x
...
{"kind": "A"} {"b": [0644]}
