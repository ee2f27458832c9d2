apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: both
  uid: uid-sts-both
  labels: {kai.scheduler/preemptibility: non-preemptible}
spec:
  replicas: 1
  selector:
    matchLabels: {app: both}
  template:
    metadata:
      labels: {app: both, kai.scheduler/preemptibility: preemptible}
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
  labels: {app: both, kai.scheduler/preemptibility: preemptible, statefulset.kubernetes.io/pod-name: both-0, apps.kubernetes.io/pod-index: '0',
    controller-revision-hash: both-7c9d5b}
  ownerReferences:
  - {apiVersion: apps/v1, kind: StatefulSet, name: both, uid: uid-sts-both, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: typo
  uid: uid-sts-typo
  labels: {kai.scheduler/preemptibility: never}
spec:
  replicas: 1
  selector:
    matchLabels: {app: typo}
  template:
    metadata:
      labels: {app: typo, kai.scheduler/preemptibility: preemptible}
    spec:
      schedulerName: kai-scheduler
      containers:
      - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: typo-0
  uid: uid-pod-typo-0
  labels: {app: typo, kai.scheduler/preemptibility: preemptible, statefulset.kubernetes.io/pod-name: typo-0, apps.kubernetes.io/pod-index: '0',
    controller-revision-hash: typo-7c9d5b}
  ownerReferences:
  - {apiVersion: apps/v1, kind: StatefulSet, name: typo, uid: uid-sts-typo, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
expected:
  podGroups:
    pg-both-uid-sts-both:
      labels: {kai.scheduler/preemptibility: non-preemptible}
      owners:
      - {apiVersion: apps/v1, kind: StatefulSet, name: both, uid: uid-sts-both}
      spec: {minMember: 1, preemptibility: non-preemptible, priorityClassName: train, queue: default-queue}
      topOwner: {group: apps, kind: StatefulSet, name: both, uid: uid-sts-both, version: v1}
    pg-typo-uid-sts-typo:
      labels: {kai.scheduler/preemptibility: never}
      owners:
      - {apiVersion: apps/v1, kind: StatefulSet, name: typo, uid: uid-sts-typo}
      spec: {minMember: 1, preemptibility: preemptible, priorityClassName: train, queue: default-queue}
      topOwner: {group: apps, kind: StatefulSet, name: typo, uid: uid-sts-typo, version: v1}
  pods:
    both-0: {podGroup: pg-both-uid-sts-both}
    typo-0: {podGroup: pg-typo-uid-sts-typo}
