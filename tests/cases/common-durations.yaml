apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: valid
  uid: uid-sts-valid
  annotations: {kai.scheduler/preemption-delay: 90s}
spec:
  replicas: 1
  selector:
    matchLabels: {app: valid}
  template:
    metadata:
      labels: {app: valid}
      annotations: {kai.scheduler/preemption-delay: 5s, kai.scheduler/staleness-grace-period: 10m}
    spec:
      schedulerName: kai-scheduler
      containers:
      - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: valid-0
  uid: uid-pod-valid-0
  labels: {app: valid, statefulset.kubernetes.io/pod-name: valid-0, apps.kubernetes.io/pod-index: '0', controller-revision-hash: valid-7c9d5b}
  annotations: {kai.scheduler/preemption-delay: 5s, kai.scheduler/staleness-grace-period: 10m}
  ownerReferences:
  - {apiVersion: apps/v1, kind: StatefulSet, name: valid, uid: uid-sts-valid, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: negative
  uid: uid-sts-negative
  annotations: {kai.scheduler/preemption-delay: -1m, kai.scheduler/staleness-grace-period: -1s}
spec:
  replicas: 1
  selector:
    matchLabels: {app: negative}
  template:
    metadata:
      labels: {app: negative}
      annotations: {kai.scheduler/preemption-delay: 45s}
    spec:
      schedulerName: kai-scheduler
      containers:
      - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: negative-0
  uid: uid-pod-negative-0
  labels: {app: negative, statefulset.kubernetes.io/pod-name: negative-0, apps.kubernetes.io/pod-index: '0', controller-revision-hash: negative-7c9d5b}
  annotations: {kai.scheduler/preemption-delay: 45s}
  ownerReferences:
  - {apiVersion: apps/v1, kind: StatefulSet, name: negative, uid: uid-sts-negative, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
expected:
  podGroups:
    pg-negative-uid-sts-negative:
      annotations: {kai.scheduler/preemption-delay: -1m, kai.scheduler/staleness-grace-period: -1s}
      owners:
      - {apiVersion: apps/v1, kind: StatefulSet, name: negative, uid: uid-sts-negative}
      spec: {minMember: 1, preemptionDelay: 45s, priorityClassName: train, queue: default-queue, stalenessGracePeriod: -1s}
      topOwner: {group: apps, kind: StatefulSet, name: negative, uid: uid-sts-negative, version: v1}
    pg-valid-uid-sts-valid:
      annotations: {kai.scheduler/preemption-delay: 90s}
      owners:
      - {apiVersion: apps/v1, kind: StatefulSet, name: valid, uid: uid-sts-valid}
      spec: {minMember: 1, preemptionDelay: 1m30s, priorityClassName: train, queue: default-queue, stalenessGracePeriod: 10m0s}
      topOwner: {group: apps, kind: StatefulSet, name: valid, uid: uid-sts-valid, version: v1}
  pods:
    negative-0: {podGroup: pg-negative-uid-sts-negative}
    valid-0: {podGroup: pg-valid-uid-sts-valid}
