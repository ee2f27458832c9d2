apiVersion: apps/v1
kind: StatefulSet
metadata: {name: skipped, uid: uid-sts-skipped}
spec:
  replicas: 1
  selector:
    matchLabels: {app: skipped}
  template:
    metadata:
      labels: {app: skipped}
      annotations: {kai.scheduler/skip-podgrouper: 'true'}
    spec:
      schedulerName: kai-scheduler
      containers:
      - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: skipped-0
  uid: uid-pod-skipped-0
  labels: {app: skipped, statefulset.kubernetes.io/pod-name: skipped-0, apps.kubernetes.io/pod-index: '0', controller-revision-hash: skipped-7c9d5b}
  annotations: {kai.scheduler/skip-podgrouper: 'true'}
  ownerReferences:
  - {apiVersion: apps/v1, kind: StatefulSet, name: skipped, uid: uid-sts-skipped, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: handled, uid: uid-sts-handled}
spec:
  replicas: 1
  selector:
    matchLabels: {app: handled}
  template:
    metadata:
      labels: {app: handled}
      annotations: {kai.scheduler/skip-podgrouper: 'false'}
    spec:
      schedulerName: kai-scheduler
      containers:
      - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: handled-0
  uid: uid-pod-handled-0
  labels: {app: handled, statefulset.kubernetes.io/pod-name: handled-0, apps.kubernetes.io/pod-index: '0', controller-revision-hash: handled-7c9d5b}
  annotations: {kai.scheduler/skip-podgrouper: 'false'}
  ownerReferences:
  - {apiVersion: apps/v1, kind: StatefulSet, name: handled, uid: uid-sts-handled, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
expected:
  podGroups:
    pg-handled-uid-sts-handled:
      owners:
      - {apiVersion: apps/v1, kind: StatefulSet, name: handled, uid: uid-sts-handled}
      spec: {minMember: 1, priorityClassName: train, queue: default-queue}
      topOwner: {group: apps, kind: StatefulSet, name: handled, uid: uid-sts-handled, version: v1}
  pods:
    handled-0: {podGroup: pg-handled-uid-sts-handled}
    skipped-0: {}
