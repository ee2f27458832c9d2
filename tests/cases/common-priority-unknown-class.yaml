apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
  uid: uid-sts-db
  labels: {priorityClassName: no-such-class}
spec:
  replicas: 1
  selector:
    matchLabels: {app: db}
  template:
    metadata:
      labels: {app: db}
    spec:
      schedulerName: kai-scheduler
      priorityClassName: high-priority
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
  priorityClassName: high-priority
  containers:
  - {name: main, image: busybox}
---
expected:
  podGroups:
    pg-db-uid-sts-db:
      labels: {priorityClassName: no-such-class}
      owners:
      - {apiVersion: apps/v1, kind: StatefulSet, name: db, uid: uid-sts-db}
      spec: {minMember: 1, priorityClassName: train, queue: default-queue}
      topOwner: {group: apps, kind: StatefulSet, name: db, uid: uid-sts-db, version: v1}
  pods:
    db-0: {podGroup: pg-db-uid-sts-db}
