apiVersion: acme.example/v1
kind: GangProfile
metadata: {name: fast}
spec: {quorum: 8}
---
apiVersion: acme.example/v1
kind: Sweep
metadata: {name: lr}
spec: {trials: 20, profile: fast}
