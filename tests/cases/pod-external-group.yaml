apiVersion: scheduling.run.ai/v2alpha2
kind: PodGroup
metadata: {name: handmade, uid: uid-group-handmade}
spec: {minMember: 1, queue: team-b}
---
apiVersion: v1
kind: Pod
metadata:
  name: joiner
  uid: uid-pod-joiner
  labels: {kai.scheduler/queue: team-a}
  annotations: {pod-group-name: handmade}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: early
  uid: uid-pod-early
  labels: {kai.scheduler/queue: team-a}
  annotations: {pod-group-name: not-there-yet}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
expected:
  podGroups:
    handmade:
      spec: {minMember: 1, queue: team-b}
  pods:
    early: {podGroup: not-there-yet}
    joiner: {podGroup: handmade}
