apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata:
  name: serve
  uid: uid-lws-serve
  labels: {kai.scheduler/queue: team-a}
spec:
  replicas: 2
  startupPolicy: LeaderCreated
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
  name: serve
  uid: uid-sts-leaders-serve
  ownerReferences:
  - {apiVersion: leaderworkerset.x-k8s.io/v1, kind: LeaderWorkerSet, name: serve, uid: uid-lws-serve, controller: true}
spec:
  replicas: 2
  serviceName: serve
  podManagementPolicy: Parallel
  selector:
    matchLabels: {leaderworkerset.sigs.k8s.io/name: serve, leaderworkerset.sigs.k8s.io/worker-index: '0'}
  template:
    metadata:
      labels: {leaderworkerset.sigs.k8s.io/name: serve, leaderworkerset.sigs.k8s.io/worker-index: '0'}
    spec:
      schedulerName: kai-scheduler
      containers:
      - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  name: serve-0
  uid: uid-leader-serve-0
  labels: {leaderworkerset.sigs.k8s.io/name: serve, leaderworkerset.sigs.k8s.io/group-index: '0', leaderworkerset.sigs.k8s.io/worker-index: '0',
    apps.kubernetes.io/pod-index: '0'}
  annotations: {leaderworkerset.sigs.k8s.io/size: '3'}
  ownerReferences:
  - {apiVersion: apps/v1, kind: StatefulSet, name: serve, uid: uid-sts-leaders-serve, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  name: serve-1
  uid: uid-leader-serve-1
  labels: {leaderworkerset.sigs.k8s.io/name: serve, leaderworkerset.sigs.k8s.io/group-index: '1', leaderworkerset.sigs.k8s.io/worker-index: '0',
    apps.kubernetes.io/pod-index: '1'}
  annotations: {leaderworkerset.sigs.k8s.io/size: '3'}
  ownerReferences:
  - {apiVersion: apps/v1, kind: StatefulSet, name: serve, uid: uid-sts-leaders-serve, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: serve-0
  uid: uid-sts-workers-serve-0
  ownerReferences:
  - {apiVersion: v1, kind: Pod, name: serve-0, uid: uid-leader-serve-0, controller: true}
spec:
  replicas: 2
  serviceName: serve
  podManagementPolicy: Parallel
  ordinals: {start: 1}
  selector:
    matchLabels: {leaderworkerset.sigs.k8s.io/name: serve, leaderworkerset.sigs.k8s.io/group-index: '0'}
  template:
    metadata:
      labels: {leaderworkerset.sigs.k8s.io/name: serve, leaderworkerset.sigs.k8s.io/group-index: '0'}
    spec:
      schedulerName: kai-scheduler
      containers:
      - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  name: serve-0-1
  uid: uid-worker-serve-0-1
  labels: {leaderworkerset.sigs.k8s.io/name: serve, leaderworkerset.sigs.k8s.io/group-index: '0', leaderworkerset.sigs.k8s.io/worker-index: '1',
    apps.kubernetes.io/pod-index: '1'}
  annotations: {leaderworkerset.sigs.k8s.io/size: '3', leaderworkerset.sigs.k8s.io/leader-name: serve-0}
  ownerReferences:
  - {apiVersion: apps/v1, kind: StatefulSet, name: serve-0, uid: uid-sts-workers-serve-0, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  name: serve-0-2
  uid: uid-worker-serve-0-2
  labels: {leaderworkerset.sigs.k8s.io/name: serve, leaderworkerset.sigs.k8s.io/group-index: '0', leaderworkerset.sigs.k8s.io/worker-index: '2',
    apps.kubernetes.io/pod-index: '2'}
  annotations: {leaderworkerset.sigs.k8s.io/size: '3', leaderworkerset.sigs.k8s.io/leader-name: serve-0}
  ownerReferences:
  - {apiVersion: apps/v1, kind: StatefulSet, name: serve-0, uid: uid-sts-workers-serve-0, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: serve-1
  uid: uid-sts-workers-serve-1
  ownerReferences:
  - {apiVersion: v1, kind: Pod, name: serve-1, uid: uid-leader-serve-1, controller: true}
spec:
  replicas: 2
  serviceName: serve
  podManagementPolicy: Parallel
  ordinals: {start: 1}
  selector:
    matchLabels: {leaderworkerset.sigs.k8s.io/name: serve, leaderworkerset.sigs.k8s.io/group-index: '1'}
  template:
    metadata:
      labels: {leaderworkerset.sigs.k8s.io/name: serve, leaderworkerset.sigs.k8s.io/group-index: '1'}
    spec:
      schedulerName: kai-scheduler
      containers:
      - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  name: serve-1-1
  uid: uid-worker-serve-1-1
  labels: {leaderworkerset.sigs.k8s.io/name: serve, leaderworkerset.sigs.k8s.io/group-index: '1', leaderworkerset.sigs.k8s.io/worker-index: '1',
    apps.kubernetes.io/pod-index: '1'}
  annotations: {leaderworkerset.sigs.k8s.io/size: '3', leaderworkerset.sigs.k8s.io/leader-name: serve-1}
  ownerReferences:
  - {apiVersion: apps/v1, kind: StatefulSet, name: serve-1, uid: uid-sts-workers-serve-1, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  name: serve-1-2
  uid: uid-worker-serve-1-2
  labels: {leaderworkerset.sigs.k8s.io/name: serve, leaderworkerset.sigs.k8s.io/group-index: '1', leaderworkerset.sigs.k8s.io/worker-index: '2',
    apps.kubernetes.io/pod-index: '2'}
  annotations: {leaderworkerset.sigs.k8s.io/size: '3', leaderworkerset.sigs.k8s.io/leader-name: serve-1}
  ownerReferences:
  - {apiVersion: apps/v1, kind: StatefulSet, name: serve-1, uid: uid-sts-workers-serve-1, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
expected:
  podGroups:
    pg-serve-uid-lws-serve-group-0:
      labels: {kai.scheduler/queue: team-a}
      owners:
      - {apiVersion: leaderworkerset.x-k8s.io/v1, kind: LeaderWorkerSet, name: serve, uid: uid-lws-serve}
      spec:
        minMember: 3
        priorityClassName: train
        queue: team-a
        subGroups:
        - {minMember: 1, name: leader}
        - {minMember: 2, name: workers}
      topOwner: {group: leaderworkerset.x-k8s.io, kind: LeaderWorkerSet, name: serve, uid: uid-lws-serve, version: v1}
    pg-serve-uid-lws-serve-group-1:
      labels: {kai.scheduler/queue: team-a}
      owners:
      - {apiVersion: leaderworkerset.x-k8s.io/v1, kind: LeaderWorkerSet, name: serve, uid: uid-lws-serve}
      spec:
        minMember: 3
        priorityClassName: train
        queue: team-a
        subGroups:
        - {minMember: 1, name: leader}
        - {minMember: 2, name: workers}
      topOwner: {group: leaderworkerset.x-k8s.io, kind: LeaderWorkerSet, name: serve, uid: uid-lws-serve, version: v1}
  pods:
    serve-0: {podGroup: pg-serve-uid-lws-serve-group-0, subGroup: leader}
    serve-0-1: {podGroup: pg-serve-uid-lws-serve-group-0, subGroup: workers}
    serve-0-2: {podGroup: pg-serve-uid-lws-serve-group-0, subGroup: workers}
    serve-1: {podGroup: pg-serve-uid-lws-serve-group-1, subGroup: leader}
    serve-1-1: {podGroup: pg-serve-uid-lws-serve-group-1, subGroup: workers}
    serve-1-2: {podGroup: pg-serve-uid-lws-serve-group-1, subGroup: workers}
