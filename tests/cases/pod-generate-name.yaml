apiVersion: v1
kind: Pod
metadata:
  name: probe-bbbbb
  generateName: probe-
  uid: uid-pod-probe-bbbbb
  labels: {kai.scheduler/queue: team-a}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: probe-ccccc
  generateName: probe-
  uid: uid-pod-probe-ccccc
  labels: {kai.scheduler/queue: team-a}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
expected:
  podGroups:
    pg-probe-bbbbb-uid-pod-probe-bbbbb:
      labels: {kai.scheduler/queue: team-a}
      owners:
      - {apiVersion: v1, kind: Pod, name: probe-bbbbb, uid: uid-pod-probe-bbbbb}
      spec: {minMember: 1, priorityClassName: train, queue: team-a}
      topOwner: {kind: Pod, name: probe-bbbbb, uid: uid-pod-probe-bbbbb, version: v1}
    pg-probe-ccccc-uid-pod-probe-ccccc:
      labels: {kai.scheduler/queue: team-a}
      owners:
      - {apiVersion: v1, kind: Pod, name: probe-ccccc, uid: uid-pod-probe-ccccc}
      spec: {minMember: 1, priorityClassName: train, queue: team-a}
      topOwner: {kind: Pod, name: probe-ccccc, uid: uid-pod-probe-ccccc, version: v1}
  pods:
    probe-bbbbb: {podGroup: pg-probe-bbbbb-uid-pod-probe-bbbbb}
    probe-ccccc: {podGroup: pg-probe-ccccc-uid-pod-probe-ccccc}
