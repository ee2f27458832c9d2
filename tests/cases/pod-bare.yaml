apiVersion: v1
kind: Pod
metadata:
  name: scratch
  uid: uid-pod-scratch
  labels: {kai.scheduler/queue: team-a, purpose: debug}
  annotations: {example.com/note: short-lived}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
expected:
  podGroups:
    pg-scratch-uid-pod-scratch:
      annotations: {example.com/note: short-lived}
      labels: {kai.scheduler/queue: team-a, purpose: debug}
      owners:
      - {apiVersion: v1, kind: Pod, name: scratch, uid: uid-pod-scratch}
      spec: {minMember: 1, priorityClassName: train, queue: team-a}
      topOwner: {kind: Pod, name: scratch, uid: uid-pod-scratch, version: v1}
  pods:
    scratch: {podGroup: pg-scratch-uid-pod-scratch}
