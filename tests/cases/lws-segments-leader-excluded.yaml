apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata: {name: pp, uid: uid-lws-pp}
spec:
  replicas: 1
  startupPolicy: LeaderCreated
  leaderWorkerTemplate:
    size: 5
    subGroupPolicy: {subGroupPolicyType: LeaderExcluded, subGroupSize: 2}
    workerTemplate:
      metadata:
        annotations: {kai.scheduler/topology: dc-fabric, kai.scheduler/segment-topology-preferred-placement: kubernetes.io/hostname}
      spec:
        schedulerName: kai-scheduler
        containers:
        - {name: main, image: pause}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: pp
  uid: uid-sts-leaders-pp
  ownerReferences:
  - {apiVersion: leaderworkerset.x-k8s.io/v1, kind: LeaderWorkerSet, name: pp, uid: uid-lws-pp, controller: true}
spec:
  replicas: 1
  serviceName: pp
  podManagementPolicy: Parallel
  selector:
    matchLabels: {leaderworkerset.sigs.k8s.io/name: pp, leaderworkerset.sigs.k8s.io/worker-index: '0'}
  template:
    metadata:
      labels: {leaderworkerset.sigs.k8s.io/name: pp, leaderworkerset.sigs.k8s.io/worker-index: '0'}
    spec:
      schedulerName: kai-scheduler
      containers:
      - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  name: pp-0
  uid: uid-leader-pp-0
  labels: {leaderworkerset.sigs.k8s.io/name: pp, leaderworkerset.sigs.k8s.io/group-index: '0', leaderworkerset.sigs.k8s.io/worker-index: '0',
    apps.kubernetes.io/pod-index: '0'}
  annotations: {kai.scheduler/topology: dc-fabric, kai.scheduler/segment-topology-preferred-placement: kubernetes.io/hostname, leaderworkerset.sigs.k8s.io/size: '5',
    leaderworkerset.sigs.k8s.io/subgroup-size: '2'}
  ownerReferences:
  - {apiVersion: apps/v1, kind: StatefulSet, name: pp, uid: uid-sts-leaders-pp, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: pp-0
  uid: uid-sts-workers-pp-0
  ownerReferences:
  - {apiVersion: v1, kind: Pod, name: pp-0, uid: uid-leader-pp-0, controller: true}
spec:
  replicas: 4
  serviceName: pp
  podManagementPolicy: Parallel
  ordinals: {start: 1}
  selector:
    matchLabels: {leaderworkerset.sigs.k8s.io/name: pp, leaderworkerset.sigs.k8s.io/group-index: '0'}
  template:
    metadata:
      labels: {leaderworkerset.sigs.k8s.io/name: pp, leaderworkerset.sigs.k8s.io/group-index: '0'}
    spec:
      schedulerName: kai-scheduler
      containers:
      - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  name: pp-0-1
  uid: uid-worker-pp-0-1
  labels: {leaderworkerset.sigs.k8s.io/name: pp, leaderworkerset.sigs.k8s.io/group-index: '0', leaderworkerset.sigs.k8s.io/worker-index: '1',
    apps.kubernetes.io/pod-index: '1'}
  annotations: {kai.scheduler/topology: dc-fabric, kai.scheduler/segment-topology-preferred-placement: kubernetes.io/hostname, leaderworkerset.sigs.k8s.io/size: '5',
    leaderworkerset.sigs.k8s.io/subgroup-size: '2', leaderworkerset.sigs.k8s.io/leader-name: pp-0}
  ownerReferences:
  - {apiVersion: apps/v1, kind: StatefulSet, name: pp-0, uid: uid-sts-workers-pp-0, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  name: pp-0-2
  uid: uid-worker-pp-0-2
  labels: {leaderworkerset.sigs.k8s.io/name: pp, leaderworkerset.sigs.k8s.io/group-index: '0', leaderworkerset.sigs.k8s.io/worker-index: '2',
    apps.kubernetes.io/pod-index: '2'}
  annotations: {kai.scheduler/topology: dc-fabric, kai.scheduler/segment-topology-preferred-placement: kubernetes.io/hostname, leaderworkerset.sigs.k8s.io/size: '5',
    leaderworkerset.sigs.k8s.io/subgroup-size: '2', leaderworkerset.sigs.k8s.io/leader-name: pp-0}
  ownerReferences:
  - {apiVersion: apps/v1, kind: StatefulSet, name: pp-0, uid: uid-sts-workers-pp-0, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  name: pp-0-3
  uid: uid-worker-pp-0-3
  labels: {leaderworkerset.sigs.k8s.io/name: pp, leaderworkerset.sigs.k8s.io/group-index: '0', leaderworkerset.sigs.k8s.io/worker-index: '3',
    apps.kubernetes.io/pod-index: '3'}
  annotations: {kai.scheduler/topology: dc-fabric, kai.scheduler/segment-topology-preferred-placement: kubernetes.io/hostname, leaderworkerset.sigs.k8s.io/size: '5',
    leaderworkerset.sigs.k8s.io/subgroup-size: '2', leaderworkerset.sigs.k8s.io/leader-name: pp-0}
  ownerReferences:
  - {apiVersion: apps/v1, kind: StatefulSet, name: pp-0, uid: uid-sts-workers-pp-0, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  name: pp-0-4
  uid: uid-worker-pp-0-4
  labels: {leaderworkerset.sigs.k8s.io/name: pp, leaderworkerset.sigs.k8s.io/group-index: '0', leaderworkerset.sigs.k8s.io/worker-index: '4',
    apps.kubernetes.io/pod-index: '4'}
  annotations: {kai.scheduler/topology: dc-fabric, kai.scheduler/segment-topology-preferred-placement: kubernetes.io/hostname, leaderworkerset.sigs.k8s.io/size: '5',
    leaderworkerset.sigs.k8s.io/subgroup-size: '2', leaderworkerset.sigs.k8s.io/leader-name: pp-0}
  ownerReferences:
  - {apiVersion: apps/v1, kind: StatefulSet, name: pp-0, uid: uid-sts-workers-pp-0, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
expected:
  podGroups:
    pg-pp-uid-lws-pp-group-0:
      owners:
      - {apiVersion: leaderworkerset.x-k8s.io/v1, kind: LeaderWorkerSet, name: pp, uid: uid-lws-pp}
      spec:
        minMember: 5
        priorityClassName: train
        queue: default-queue
        subGroups:
        - {minMember: 1, name: leader}
        - minMember: 2
          name: segment-0
          topologyConstraint: {preferredTopologyLevel: kubernetes.io/hostname, topology: dc-fabric}
        - minMember: 2
          name: segment-1
          topologyConstraint: {preferredTopologyLevel: kubernetes.io/hostname, topology: dc-fabric}
      topOwner: {group: leaderworkerset.x-k8s.io, kind: LeaderWorkerSet, name: pp, uid: uid-lws-pp, version: v1}
  pods:
    pp-0: {podGroup: pg-pp-uid-lws-pp-group-0, subGroup: leader}
    pp-0-1: {podGroup: pg-pp-uid-lws-pp-group-0, subGroup: segment-0}
    pp-0-2: {podGroup: pg-pp-uid-lws-pp-group-0, subGroup: segment-0}
    pp-0-3: {podGroup: pg-pp-uid-lws-pp-group-0, subGroup: segment-1}
    pp-0-4: {podGroup: pg-pp-uid-lws-pp-group-0, subGroup: segment-1}
