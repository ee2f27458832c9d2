apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
  uid: uid-sts-db
  labels: {kai.scheduler/queue: team-a, priorityClassName: build, phase: trial}
spec:
  replicas: 1
  selector:
    matchLabels: {app: db}
  template:
    metadata:
      labels: {app: db}
    spec:
      schedulerName: kai-scheduler
      containers:
      - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: db-0
  uid: uid-pod-db-0
  labels: {app: db, statefulset.kubernetes.io/pod-name: db-0, apps.kubernetes.io/pod-index: '0', controller-revision-hash: db-7c9d5b}
  ownerReferences:
  - {apiVersion: apps/v1, kind: StatefulSet, name: db, uid: uid-sts-db, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
  uid: uid-sts-db
  labels: {kai.scheduler/queue: team-b, priorityClassName: high-priority, phase: null}
spec: {replicas: 2}
---
apiVersion: v1
kind: Pod
metadata:
  name: db-1
  uid: uid-pod-db-1
  labels: {app: db, statefulset.kubernetes.io/pod-name: db-1, apps.kubernetes.io/pod-index: '1', controller-revision-hash: db-7c9d5b}
  ownerReferences:
  - {apiVersion: apps/v1, kind: StatefulSet, name: db, uid: uid-sts-db, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
expected:
  podGroups:
    pg-db-uid-sts-db:
      labels: {kai.scheduler/queue: team-a, phase: trial, priorityClassName: high-priority}
      owners:
      - {apiVersion: apps/v1, kind: StatefulSet, name: db, uid: uid-sts-db}
      spec: {minMember: 1, priorityClassName: high-priority, queue: team-a}
      topOwner: {group: apps, kind: StatefulSet, name: db, uid: uid-sts-db, version: v1}
  pods:
    db-0: {podGroup: pg-db-uid-sts-db}
    db-1: {podGroup: pg-db-uid-sts-db}
