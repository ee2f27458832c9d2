apiVersion: run.ai/v1
kind: RunaiJob
metadata:
  name: tune
  uid: uid-runaijob-tune
  labels: {kai.scheduler/queue: team-a}
spec: {parallelism: 2}
---
apiVersion: v1
kind: Pod
metadata:
  name: tune-bbbbb
  generateName: tune-
  uid: uid-pod-tune-bbbbb
  ownerReferences:
  - {apiVersion: run.ai/v1, kind: RunaiJob, name: tune, uid: uid-runaijob-tune, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: tune-ccccc
  generateName: tune-
  uid: uid-pod-tune-ccccc
  ownerReferences:
  - {apiVersion: run.ai/v1, kind: RunaiJob, name: tune, uid: uid-runaijob-tune, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
expected:
  podGroups:
    pg-tune-uid-runaijob-tune:
      labels: {kai.scheduler/queue: team-a}
      owners:
      - {apiVersion: run.ai/v1, kind: RunaiJob, name: tune, uid: uid-runaijob-tune}
      spec: {minMember: 1, priorityClassName: train, queue: team-a}
      topOwner: {group: run.ai, kind: RunaiJob, name: tune, uid: uid-runaijob-tune, version: v1}
  pods:
    tune-bbbbb: {podGroup: pg-tune-uid-runaijob-tune}
    tune-ccccc: {podGroup: pg-tune-uid-runaijob-tune}
