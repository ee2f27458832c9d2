apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata:
  name: solo
  uid: uid-lws-solo
  labels: {priorityClassName: inference}
spec:
  replicas: 2
  startupPolicy: LeaderCreated
  leaderWorkerTemplate:
    size: 1
    workerTemplate:
      spec:
        schedulerName: kai-scheduler
        containers:
        - {name: main, image: pause}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: solo
  uid: uid-sts-leaders-solo
  ownerReferences:
  - {apiVersion: leaderworkerset.x-k8s.io/v1, kind: LeaderWorkerSet, name: solo, uid: uid-lws-solo, controller: true}
spec:
  replicas: 2
  serviceName: solo
  podManagementPolicy: Parallel
  selector:
    matchLabels: {leaderworkerset.sigs.k8s.io/name: solo, leaderworkerset.sigs.k8s.io/worker-index: '0'}
  template:
    metadata:
      labels: {leaderworkerset.sigs.k8s.io/name: solo, leaderworkerset.sigs.k8s.io/worker-index: '0'}
    spec:
      schedulerName: kai-scheduler
      containers:
      - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  name: solo-0
  uid: uid-leader-solo-0
  labels: {leaderworkerset.sigs.k8s.io/name: solo, leaderworkerset.sigs.k8s.io/group-index: '0', leaderworkerset.sigs.k8s.io/worker-index: '0',
    apps.kubernetes.io/pod-index: '0'}
  annotations: {leaderworkerset.sigs.k8s.io/size: '1'}
  ownerReferences:
  - {apiVersion: apps/v1, kind: StatefulSet, name: solo, uid: uid-sts-leaders-solo, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  name: solo-1
  uid: uid-leader-solo-1
  labels: {leaderworkerset.sigs.k8s.io/name: solo, leaderworkerset.sigs.k8s.io/group-index: '1', leaderworkerset.sigs.k8s.io/worker-index: '0',
    apps.kubernetes.io/pod-index: '1'}
  annotations: {leaderworkerset.sigs.k8s.io/size: '1'}
  ownerReferences:
  - {apiVersion: apps/v1, kind: StatefulSet, name: solo, uid: uid-sts-leaders-solo, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
expected:
  podGroups:
    pg-solo-uid-lws-solo-group-0:
      labels: {priorityClassName: inference}
      owners:
      - {apiVersion: leaderworkerset.x-k8s.io/v1, kind: LeaderWorkerSet, name: solo, uid: uid-lws-solo}
      spec:
        minMember: 1
        priorityClassName: inference
        queue: default-queue
        subGroups:
        - {minMember: 1, name: leader}
      topOwner: {group: leaderworkerset.x-k8s.io, kind: LeaderWorkerSet, name: solo, uid: uid-lws-solo, version: v1}
    pg-solo-uid-lws-solo-group-1:
      labels: {priorityClassName: inference}
      owners:
      - {apiVersion: leaderworkerset.x-k8s.io/v1, kind: LeaderWorkerSet, name: solo, uid: uid-lws-solo}
      spec:
        minMember: 1
        priorityClassName: inference
        queue: default-queue
        subGroups:
        - {minMember: 1, name: leader}
      topOwner: {group: leaderworkerset.x-k8s.io, kind: LeaderWorkerSet, name: solo, uid: uid-lws-solo, version: v1}
  pods:
    solo-0: {podGroup: pg-solo-uid-lws-solo-group-0, subGroup: leader}
    solo-1: {podGroup: pg-solo-uid-lws-solo-group-1, subGroup: leader}
