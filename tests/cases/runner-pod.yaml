apiVersion: run.ai/v1alpha1
kind: WorkloadRunner
metadata:
  name: probe
  uid: uid-runner-probe
  labels: {kai.scheduler/queue: team-a, priorityClassName: build}
  annotations: {note: from-runner}
---
apiVersion: v1
kind: Pod
metadata:
  name: probe
  uid: uid-pod-probe
  labels: {app: probe}
  ownerReferences:
  - {apiVersion: run.ai/v1alpha1, kind: WorkloadRunner, name: probe, uid: uid-runner-probe, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
expected:
  podGroups:
    pg-probe-uid-pod-probe:
      annotations: {note: from-runner}
      labels: {app: probe, kai.scheduler/queue: team-a, priorityClassName: build}
      owners:
      - {apiVersion: v1, kind: Pod, name: probe, uid: uid-pod-probe}
      spec: {minMember: 1, priorityClassName: build, queue: team-a}
      topOwner: {kind: Pod, name: probe, uid: uid-pod-probe, version: v1}
  pods:
    probe: {podGroup: pg-probe-uid-pod-probe}
