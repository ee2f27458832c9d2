apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: ownerlabel
  uid: uid-sts-ownerlabel
  labels: {priorityClassName: build}
spec:
  replicas: 1
  selector:
    matchLabels: {app: ownerlabel}
  template:
    metadata:
      labels: {app: ownerlabel, priorityClassName: inference}
    spec:
      schedulerName: kai-scheduler
      containers:
      - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: ownerlabel-0
  uid: uid-pod-ownerlabel-0
  labels: {app: ownerlabel, priorityClassName: inference, statefulset.kubernetes.io/pod-name: ownerlabel-0, apps.kubernetes.io/pod-index: '0',
    controller-revision-hash: ownerlabel-7c9d5b}
  ownerReferences:
  - {apiVersion: apps/v1, kind: StatefulSet, name: ownerlabel, uid: uid-sts-ownerlabel, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: podlabel, uid: uid-sts-podlabel}
spec:
  replicas: 1
  selector:
    matchLabels: {app: podlabel}
  template:
    metadata:
      labels: {app: podlabel, priorityClassName: inference}
    spec:
      schedulerName: kai-scheduler
      priorityClassName: high-priority
      containers:
      - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: podlabel-0
  uid: uid-pod-podlabel-0
  labels: {app: podlabel, priorityClassName: inference, statefulset.kubernetes.io/pod-name: podlabel-0, apps.kubernetes.io/pod-index: '0', controller-revision-hash: podlabel-7c9d5b}
  ownerReferences:
  - {apiVersion: apps/v1, kind: StatefulSet, name: podlabel, uid: uid-sts-podlabel, controller: true}
spec:
  schedulerName: kai-scheduler
  priorityClassName: high-priority
  containers:
  - {name: main, image: busybox}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: podspec, uid: uid-sts-podspec}
spec:
  replicas: 1
  selector:
    matchLabels: {app: podspec}
  template:
    metadata:
      labels: {app: podspec}
    spec:
      schedulerName: kai-scheduler
      priorityClassName: high-priority
      containers:
      - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: podspec-0
  uid: uid-pod-podspec-0
  labels: {app: podspec, statefulset.kubernetes.io/pod-name: podspec-0, apps.kubernetes.io/pod-index: '0', controller-revision-hash: podspec-7c9d5b}
  ownerReferences:
  - {apiVersion: apps/v1, kind: StatefulSet, name: podspec, uid: uid-sts-podspec, controller: true}
spec:
  schedulerName: kai-scheduler
  priorityClassName: high-priority
  containers:
  - {name: main, image: busybox}
---
expected:
  podGroups:
    pg-ownerlabel-uid-sts-ownerlabel:
      labels: {priorityClassName: build}
      owners:
      - {apiVersion: apps/v1, kind: StatefulSet, name: ownerlabel, uid: uid-sts-ownerlabel}
      spec: {minMember: 1, priorityClassName: build, queue: default-queue}
      topOwner: {group: apps, kind: StatefulSet, name: ownerlabel, uid: uid-sts-ownerlabel, version: v1}
    pg-podlabel-uid-sts-podlabel:
      owners:
      - {apiVersion: apps/v1, kind: StatefulSet, name: podlabel, uid: uid-sts-podlabel}
      spec: {minMember: 1, priorityClassName: inference, queue: default-queue}
      topOwner: {group: apps, kind: StatefulSet, name: podlabel, uid: uid-sts-podlabel, version: v1}
    pg-podspec-uid-sts-podspec:
      owners:
      - {apiVersion: apps/v1, kind: StatefulSet, name: podspec, uid: uid-sts-podspec}
      spec: {minMember: 1, priorityClassName: high-priority, queue: default-queue}
      topOwner: {group: apps, kind: StatefulSet, name: podspec, uid: uid-sts-podspec, version: v1}
  pods:
    ownerlabel-0: {podGroup: pg-ownerlabel-uid-sts-ownerlabel}
    podlabel-0: {podGroup: pg-podlabel-uid-sts-podlabel}
    podspec-0: {podGroup: pg-podspec-uid-sts-podspec}
