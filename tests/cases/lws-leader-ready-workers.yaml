apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata: {name: warm, uid: uid-lws-warm}
spec:
  replicas: 1
  startupPolicy: LeaderReady
  leaderWorkerTemplate:
    size: 3
    workerTemplate:
      spec:
        schedulerName: kai-scheduler
        containers:
        - {name: main, image: pause}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: warm
  uid: uid-sts-leaders-warm
  ownerReferences:
  - {apiVersion: leaderworkerset.x-k8s.io/v1, kind: LeaderWorkerSet, name: warm, uid: uid-lws-warm, controller: true}
spec:
  replicas: 1
  serviceName: warm
  podManagementPolicy: Parallel
  selector:
    matchLabels: {leaderworkerset.sigs.k8s.io/name: warm, leaderworkerset.sigs.k8s.io/worker-index: '0'}
  template:
    metadata:
      labels: {leaderworkerset.sigs.k8s.io/name: warm, leaderworkerset.sigs.k8s.io/worker-index: '0'}
    spec:
      schedulerName: kai-scheduler
      containers:
      - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  name: warm-0
  uid: uid-leader-warm-0
  labels: {leaderworkerset.sigs.k8s.io/name: warm, leaderworkerset.sigs.k8s.io/group-index: '0', leaderworkerset.sigs.k8s.io/worker-index: '0',
    apps.kubernetes.io/pod-index: '0'}
  annotations: {leaderworkerset.sigs.k8s.io/size: '3'}
  ownerReferences:
  - {apiVersion: apps/v1, kind: StatefulSet, name: warm, uid: uid-sts-leaders-warm, controller: true}
spec:
  schedulerName: kai-scheduler
  nodeName: node-1
  containers:
  - {name: main, image: pause}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: warm-0
  uid: uid-sts-workers-warm-0
  ownerReferences:
  - {apiVersion: v1, kind: Pod, name: warm-0, uid: uid-leader-warm-0, controller: true}
spec:
  replicas: 2
  serviceName: warm
  podManagementPolicy: Parallel
  ordinals: {start: 1}
  selector:
    matchLabels: {leaderworkerset.sigs.k8s.io/name: warm, leaderworkerset.sigs.k8s.io/group-index: '0'}
  template:
    metadata:
      labels: {leaderworkerset.sigs.k8s.io/name: warm, leaderworkerset.sigs.k8s.io/group-index: '0'}
    spec:
      schedulerName: kai-scheduler
      containers:
      - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  name: warm-0-1
  uid: uid-worker-warm-0-1
  labels: {leaderworkerset.sigs.k8s.io/name: warm, leaderworkerset.sigs.k8s.io/group-index: '0', leaderworkerset.sigs.k8s.io/worker-index: '1',
    apps.kubernetes.io/pod-index: '1'}
  annotations: {leaderworkerset.sigs.k8s.io/size: '3', leaderworkerset.sigs.k8s.io/leader-name: warm-0}
  ownerReferences:
  - {apiVersion: apps/v1, kind: StatefulSet, name: warm-0, uid: uid-sts-workers-warm-0, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  name: warm-0-2
  uid: uid-worker-warm-0-2
  labels: {leaderworkerset.sigs.k8s.io/name: warm, leaderworkerset.sigs.k8s.io/group-index: '0', leaderworkerset.sigs.k8s.io/worker-index: '2',
    apps.kubernetes.io/pod-index: '2'}
  annotations: {leaderworkerset.sigs.k8s.io/size: '3', leaderworkerset.sigs.k8s.io/leader-name: warm-0}
  ownerReferences:
  - {apiVersion: apps/v1, kind: StatefulSet, name: warm-0, uid: uid-sts-workers-warm-0, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
expected:
  podGroups:
    pg-warm-uid-lws-warm-group-0:
      owners:
      - {apiVersion: leaderworkerset.x-k8s.io/v1, kind: LeaderWorkerSet, name: warm, uid: uid-lws-warm}
      spec:
        minMember: 3
        priorityClassName: train
        queue: default-queue
        stalenessGracePeriod: -1s
        subGroups:
        - {minMember: 1, name: leader}
        - {minMember: 2, name: workers}
      topOwner: {group: leaderworkerset.x-k8s.io, kind: LeaderWorkerSet, name: warm, uid: uid-lws-warm, version: v1}
  pods:
    warm-0: {podGroup: pg-warm-uid-lws-warm-group-0, subGroup: leader}
    warm-0-1: {podGroup: pg-warm-uid-lws-warm-group-0, subGroup: workers}
    warm-0-2: {podGroup: pg-warm-uid-lws-warm-group-0, subGroup: workers}
