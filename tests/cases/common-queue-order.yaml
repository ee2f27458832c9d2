apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: both
  uid: uid-sts-both
  labels: {kai.scheduler/queue: team-a}
spec:
  replicas: 1
  selector:
    matchLabels: {app: both}
  template:
    metadata:
      labels: {app: both, kai.scheduler/queue: team-b}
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
  labels: {app: both, kai.scheduler/queue: team-b, statefulset.kubernetes.io/pod-name: both-0, apps.kubernetes.io/pod-index: '0', controller-revision-hash: both-7c9d5b}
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
      labels: {app: podonly, kai.scheduler/queue: team-b}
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
  labels: {app: podonly, kai.scheduler/queue: team-b, statefulset.kubernetes.io/pod-name: podonly-0, apps.kubernetes.io/pod-index: '0', controller-revision-hash: podonly-7c9d5b}
  ownerReferences:
  - {apiVersion: apps/v1, kind: StatefulSet, name: podonly, uid: uid-sts-podonly, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: neither, uid: uid-sts-neither}
spec:
  replicas: 1
  selector:
    matchLabels: {app: neither}
  template:
    metadata:
      labels: {app: neither}
    spec:
      schedulerName: kai-scheduler
      containers:
      - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: neither-0
  uid: uid-pod-neither-0
  labels: {app: neither, statefulset.kubernetes.io/pod-name: neither-0, apps.kubernetes.io/pod-index: '0', controller-revision-hash: neither-7c9d5b}
  ownerReferences:
  - {apiVersion: apps/v1, kind: StatefulSet, name: neither, uid: uid-sts-neither, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
expected:
  podGroups:
    pg-both-uid-sts-both:
      labels: {kai.scheduler/queue: team-a}
      owners:
      - {apiVersion: apps/v1, kind: StatefulSet, name: both, uid: uid-sts-both}
      spec: {minMember: 1, priorityClassName: train, queue: team-a}
      topOwner: {group: apps, kind: StatefulSet, name: both, uid: uid-sts-both, version: v1}
    pg-neither-uid-sts-neither:
      owners:
      - {apiVersion: apps/v1, kind: StatefulSet, name: neither, uid: uid-sts-neither}
      spec: {minMember: 1, priorityClassName: train, queue: default-queue}
      topOwner: {group: apps, kind: StatefulSet, name: neither, uid: uid-sts-neither, version: v1}
    pg-podonly-uid-sts-podonly:
      owners:
      - {apiVersion: apps/v1, kind: StatefulSet, name: podonly, uid: uid-sts-podonly}
      spec: {minMember: 1, priorityClassName: train, queue: team-b}
      topOwner: {group: apps, kind: StatefulSet, name: podonly, uid: uid-sts-podonly, version: v1}
  pods:
    both-0: {podGroup: pg-both-uid-sts-both}
    neither-0: {podGroup: pg-neither-uid-sts-neither}
    podonly-0: {podGroup: pg-podonly-uid-sts-podonly}
