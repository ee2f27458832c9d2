apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: both
  uid: uid-sts-both
  labels: {kai.scheduler/node-pool: east}
spec:
  replicas: 1
  selector:
    matchLabels: {app: both}
  template:
    metadata:
      labels: {app: both, kai.scheduler/node-pool: west}
    spec:
      schedulerName: kai-scheduler
      containers:
      - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: both-0
  uid: uid-pod-both-0
  labels: {app: both, kai.scheduler/node-pool: west, statefulset.kubernetes.io/pod-name: both-0, apps.kubernetes.io/pod-index: '0', controller-revision-hash: both-7c9d5b}
  ownerReferences:
  - {apiVersion: apps/v1, kind: StatefulSet, name: both, uid: uid-sts-both, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: podonly, uid: uid-sts-podonly}
spec:
  replicas: 1
  selector:
    matchLabels: {app: podonly}
  template:
    metadata:
      labels: {app: podonly, kai.scheduler/node-pool: west}
    spec:
      schedulerName: kai-scheduler
      containers:
      - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: podonly-0
  uid: uid-pod-podonly-0
  labels: {app: podonly, kai.scheduler/node-pool: west, statefulset.kubernetes.io/pod-name: podonly-0, apps.kubernetes.io/pod-index: '0', controller-revision-hash: podonly-7c9d5b}
  ownerReferences:
  - {apiVersion: apps/v1, kind: StatefulSet, name: podonly, uid: uid-sts-podonly, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
expected:
  podGroups:
    pg-both-uid-sts-both:
      labels: {kai.scheduler/node-pool: east}
      owners:
      - {apiVersion: apps/v1, kind: StatefulSet, name: both, uid: uid-sts-both}
      spec: {minMember: 1, priorityClassName: train, queue: default-queue}
      topOwner: {group: apps, kind: StatefulSet, name: both, uid: uid-sts-both, version: v1}
    pg-podonly-uid-sts-podonly:
      labels: {kai.scheduler/node-pool: west}
      owners:
      - {apiVersion: apps/v1, kind: StatefulSet, name: podonly, uid: uid-sts-podonly}
      spec: {minMember: 1, priorityClassName: train, queue: default-queue}
      topOwner: {group: apps, kind: StatefulSet, name: podonly, uid: uid-sts-podonly, version: v1}
  pods:
    both-0: {podGroup: pg-both-uid-sts-both}
    podonly-0: {podGroup: pg-podonly-uid-sts-podonly}
