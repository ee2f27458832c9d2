apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata:
  name: tp
  uid: uid-lws-tp
  annotations: {kai.scheduler/topology: dc-fabric, kai.scheduler/topology-preferred-placement: topology.kubernetes.io/zone}
spec:
  replicas: 1
  startupPolicy: LeaderCreated
  leaderWorkerTemplate:
    size: 5
    subGroupPolicy: {subGroupSize: 2}
    workerTemplate:
      metadata:
        annotations: {kai.scheduler/segment-topology-required-placement: example.com/rack}
      spec:
        schedulerName: kai-scheduler
        containers:
        - {name: main, image: pause}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: tp
  uid: uid-sts-leaders-tp
  ownerReferences:
  - {apiVersion: leaderworkerset.x-k8s.io/v1, kind: LeaderWorkerSet, name: tp, uid: uid-lws-tp, controller: true}
spec:
  replicas: 1
  serviceName: tp
  podManagementPolicy: Parallel
  selector:
    matchLabels: {leaderworkerset.sigs.k8s.io/name: tp, leaderworkerset.sigs.k8s.io/worker-index: '0'}
  template:
    metadata:
      labels: {leaderworkerset.sigs.k8s.io/name: tp, leaderworkerset.sigs.k8s.io/worker-index: '0'}
    spec:
      schedulerName: kai-scheduler
      containers:
      - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  name: tp-0
  uid: uid-leader-tp-0
  labels: {leaderworkerset.sigs.k8s.io/name: tp, leaderworkerset.sigs.k8s.io/group-index: '0', leaderworkerset.sigs.k8s.io/worker-index: '0',
    apps.kubernetes.io/pod-index: '0'}
  annotations: {kai.scheduler/segment-topology-required-placement: example.com/rack, leaderworkerset.sigs.k8s.io/size: '5', leaderworkerset.sigs.k8s.io/subgroup-size: '2'}
  ownerReferences:
  - {apiVersion: apps/v1, kind: StatefulSet, name: tp, uid: uid-sts-leaders-tp, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: tp-0
  uid: uid-sts-workers-tp-0
  ownerReferences:
  - {apiVersion: v1, kind: Pod, name: tp-0, uid: uid-leader-tp-0, controller: true}
spec:
  replicas: 4
  serviceName: tp
  podManagementPolicy: Parallel
  ordinals: {start: 1}
  selector:
    matchLabels: {leaderworkerset.sigs.k8s.io/name: tp, leaderworkerset.sigs.k8s.io/group-index: '0'}
  template:
    metadata:
      labels: {leaderworkerset.sigs.k8s.io/name: tp, leaderworkerset.sigs.k8s.io/group-index: '0'}
    spec:
      schedulerName: kai-scheduler
      containers:
      - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  name: tp-0-1
  uid: uid-worker-tp-0-1
  labels: {leaderworkerset.sigs.k8s.io/name: tp, leaderworkerset.sigs.k8s.io/group-index: '0', leaderworkerset.sigs.k8s.io/worker-index: '1',
    apps.kubernetes.io/pod-index: '1'}
  annotations: {kai.scheduler/segment-topology-required-placement: example.com/rack, leaderworkerset.sigs.k8s.io/size: '5', leaderworkerset.sigs.k8s.io/subgroup-size: '2',
    leaderworkerset.sigs.k8s.io/leader-name: tp-0}
  ownerReferences:
  - {apiVersion: apps/v1, kind: StatefulSet, name: tp-0, uid: uid-sts-workers-tp-0, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  name: tp-0-2
  uid: uid-worker-tp-0-2
  labels: {leaderworkerset.sigs.k8s.io/name: tp, leaderworkerset.sigs.k8s.io/group-index: '0', leaderworkerset.sigs.k8s.io/worker-index: '2',
    apps.kubernetes.io/pod-index: '2'}
  annotations: {kai.scheduler/segment-topology-required-placement: example.com/rack, leaderworkerset.sigs.k8s.io/size: '5', leaderworkerset.sigs.k8s.io/subgroup-size: '2',
    leaderworkerset.sigs.k8s.io/leader-name: tp-0}
  ownerReferences:
  - {apiVersion: apps/v1, kind: StatefulSet, name: tp-0, uid: uid-sts-workers-tp-0, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  name: tp-0-3
  uid: uid-worker-tp-0-3
  labels: {leaderworkerset.sigs.k8s.io/name: tp, leaderworkerset.sigs.k8s.io/group-index: '0', leaderworkerset.sigs.k8s.io/worker-index: '3',
    apps.kubernetes.io/pod-index: '3'}
  annotations: {kai.scheduler/segment-topology-required-placement: example.com/rack, leaderworkerset.sigs.k8s.io/size: '5', leaderworkerset.sigs.k8s.io/subgroup-size: '2',
    leaderworkerset.sigs.k8s.io/leader-name: tp-0}
  ownerReferences:
  - {apiVersion: apps/v1, kind: StatefulSet, name: tp-0, uid: uid-sts-workers-tp-0, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  name: tp-0-4
  uid: uid-worker-tp-0-4
  labels: {leaderworkerset.sigs.k8s.io/name: tp, leaderworkerset.sigs.k8s.io/group-index: '0', leaderworkerset.sigs.k8s.io/worker-index: '4',
    apps.kubernetes.io/pod-index: '4'}
  annotations: {kai.scheduler/segment-topology-required-placement: example.com/rack, leaderworkerset.sigs.k8s.io/size: '5', leaderworkerset.sigs.k8s.io/subgroup-size: '2',
    leaderworkerset.sigs.k8s.io/leader-name: tp-0}
  ownerReferences:
  - {apiVersion: apps/v1, kind: StatefulSet, name: tp-0, uid: uid-sts-workers-tp-0, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
expected:
  podGroups:
    pg-tp-uid-lws-tp-group-0:
      annotations: {kai.scheduler/topology: dc-fabric, kai.scheduler/topology-preferred-placement: topology.kubernetes.io/zone}
      owners:
      - {apiVersion: leaderworkerset.x-k8s.io/v1, kind: LeaderWorkerSet, name: tp, uid: uid-lws-tp}
      spec:
        minMember: 5
        priorityClassName: train
        queue: default-queue
        subGroups:
        - {minMember: 1, name: leader, parent: segment-0}
        - minSubGroup: 2
          name: segment-0
          topologyConstraint: {requiredTopologyLevel: example.com/rack, topology: dc-fabric}
        - minMember: 2
          name: segment-1
          topologyConstraint: {requiredTopologyLevel: example.com/rack, topology: dc-fabric}
        - {minMember: 2, name: workers, parent: segment-0}
        topologyConstraint: {preferredTopologyLevel: topology.kubernetes.io/zone, topology: dc-fabric}
      topOwner: {group: leaderworkerset.x-k8s.io, kind: LeaderWorkerSet, name: tp, uid: uid-lws-tp, version: v1}
  pods:
    tp-0: {podGroup: pg-tp-uid-lws-tp-group-0, subGroup: leader}
    tp-0-1: {podGroup: pg-tp-uid-lws-tp-group-0, subGroup: workers}
    tp-0-2: {podGroup: pg-tp-uid-lws-tp-group-0, subGroup: workers}
    tp-0-3: {podGroup: pg-tp-uid-lws-tp-group-0, subGroup: segment-1}
    tp-0-4: {podGroup: pg-tp-uid-lws-tp-group-0, subGroup: segment-1}
