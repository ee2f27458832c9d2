apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: plain
  uid: uid-sts-plain
  labels: {project: team-a}
spec:
  replicas: 1
  selector:
    matchLabels: {app: plain}
  template:
    metadata:
      labels: {app: plain}
    spec:
      schedulerName: kai-scheduler
      containers:
      - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: plain-0
  uid: uid-pod-plain-0
  labels: {app: plain, statefulset.kubernetes.io/pod-name: plain-0, apps.kubernetes.io/pod-index: '0', controller-revision-hash: plain-7c9d5b}
  ownerReferences:
  - {apiVersion: apps/v1, kind: StatefulSet, name: plain, uid: uid-sts-plain, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: pooled
  uid: uid-sts-pooled
  labels: {project: team}
spec:
  replicas: 1
  selector:
    matchLabels: {app: pooled}
  template:
    metadata:
      labels: {app: pooled, kai.scheduler/node-pool: b}
    spec:
      schedulerName: kai-scheduler
      containers:
      - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: pooled-0
  uid: uid-pod-pooled-0
  labels: {app: pooled, kai.scheduler/node-pool: b, statefulset.kubernetes.io/pod-name: pooled-0, apps.kubernetes.io/pod-index: '0', controller-revision-hash: pooled-7c9d5b}
  ownerReferences:
  - {apiVersion: apps/v1, kind: StatefulSet, name: pooled, uid: uid-sts-pooled, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
expected:
  podGroups:
    pg-plain-uid-sts-plain:
      labels: {project: team-a}
      owners:
      - {apiVersion: apps/v1, kind: StatefulSet, name: plain, uid: uid-sts-plain}
      spec: {minMember: 1, priorityClassName: train, queue: team-a}
      topOwner: {group: apps, kind: StatefulSet, name: plain, uid: uid-sts-plain, version: v1}
    pg-pooled-uid-sts-pooled:
      labels: {kai.scheduler/node-pool: b, project: team}
      owners:
      - {apiVersion: apps/v1, kind: StatefulSet, name: pooled, uid: uid-sts-pooled}
      spec: {minMember: 1, priorityClassName: train, queue: team-b}
      topOwner: {group: apps, kind: StatefulSet, name: pooled, uid: uid-sts-pooled, version: v1}
  pods:
    plain-0: {podGroup: pg-plain-uid-sts-plain}
    pooled-0: {podGroup: pg-pooled-uid-sts-pooled}
