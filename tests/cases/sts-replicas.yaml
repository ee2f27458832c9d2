apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: store
  uid: uid-sts-store
  labels: {kai.scheduler/queue: team-a}
spec:
  replicas: 3
  selector:
    matchLabels: {app: store}
  template:
    metadata:
      labels: {app: store}
    spec:
      schedulerName: kai-scheduler
      containers:
      - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: store-0
  uid: uid-pod-store-0
  labels: {app: store, statefulset.kubernetes.io/pod-name: store-0, apps.kubernetes.io/pod-index: '0', controller-revision-hash: store-7c9d5b}
  ownerReferences:
  - {apiVersion: apps/v1, kind: StatefulSet, name: store, uid: uid-sts-store, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: store-1
  uid: uid-pod-store-1
  labels: {app: store, statefulset.kubernetes.io/pod-name: store-1, apps.kubernetes.io/pod-index: '1', controller-revision-hash: store-7c9d5b}
  ownerReferences:
  - {apiVersion: apps/v1, kind: StatefulSet, name: store, uid: uid-sts-store, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: store-2
  uid: uid-pod-store-2
  labels: {app: store, statefulset.kubernetes.io/pod-name: store-2, apps.kubernetes.io/pod-index: '2', controller-revision-hash: store-7c9d5b}
  ownerReferences:
  - {apiVersion: apps/v1, kind: StatefulSet, name: store, uid: uid-sts-store, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
expected:
  podGroups:
    pg-store-uid-sts-store:
      labels: {kai.scheduler/queue: team-a}
      owners:
      - {apiVersion: apps/v1, kind: StatefulSet, name: store, uid: uid-sts-store}
      spec: {minMember: 1, priorityClassName: train, queue: team-a}
      topOwner: {group: apps, kind: StatefulSet, name: store, uid: uid-sts-store, version: v1}
  pods:
    store-0: {podGroup: pg-store-uid-sts-store}
    store-1: {podGroup: pg-store-uid-sts-store}
    store-2: {podGroup: pg-store-uid-sts-store}
