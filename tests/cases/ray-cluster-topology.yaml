apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: rl
  uid: uid-cluster-rl
  annotations: {kai.scheduler/topology: dc-fabric, kai.scheduler/topology-required-placement: topology.kubernetes.io/zone}
spec:
  headGroupSpec:
    template:
      metadata:
        annotations: {kai.scheduler/topology: dc-fabric, kai.scheduler/topology-preferred-placement: example.com/rack}
  workerGroupSpecs:
  - groupName: learner
    replicas: 2
    minReplicas: 2
    maxReplicas: 8
    template:
      metadata:
        annotations: {kai.scheduler/topology: dc-fabric, kai.scheduler/topology-required-placement: example.com/rack, kai.scheduler/topology-preferred-placement: kubernetes.io/hostname}
  - groupName: actor
    replicas: 1
    minReplicas: 1
    maxReplicas: 8
    template:
      metadata:
        annotations: {kai.scheduler/topology: dc-fabric}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: rl-head-
  name: rl-head-b7kq2
  uid: uid-pod-b7kq2
  labels: {ray.io/cluster: rl, ray.io/group: headgroup, ray.io/node-type: head}
  annotations: {kai.scheduler/topology: dc-fabric, kai.scheduler/topology-preferred-placement: example.com/rack}
  ownerReferences:
  - {apiVersion: ray.io/v1, kind: RayCluster, name: rl, uid: uid-cluster-rl, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: rl-learner-worker-
  name: rl-learner-worker-c4xw9
  uid: uid-pod-c4xw9
  labels: {ray.io/cluster: rl, ray.io/group: learner, ray.io/node-type: worker}
  annotations: {kai.scheduler/topology: dc-fabric, kai.scheduler/topology-required-placement: example.com/rack, kai.scheduler/topology-preferred-placement: kubernetes.io/hostname}
  ownerReferences:
  - {apiVersion: ray.io/v1, kind: RayCluster, name: rl, uid: uid-cluster-rl, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: rl-learner-worker-
  name: rl-learner-worker-d9mz5
  uid: uid-pod-d9mz5
  labels: {ray.io/cluster: rl, ray.io/group: learner, ray.io/node-type: worker}
  annotations: {kai.scheduler/topology: dc-fabric, kai.scheduler/topology-required-placement: example.com/rack, kai.scheduler/topology-preferred-placement: kubernetes.io/hostname}
  ownerReferences:
  - {apiVersion: ray.io/v1, kind: RayCluster, name: rl, uid: uid-cluster-rl, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: rl-actor-worker-
  name: rl-actor-worker-f2pv8
  uid: uid-pod-f2pv8
  labels: {ray.io/cluster: rl, ray.io/group: actor, ray.io/node-type: worker}
  annotations: {kai.scheduler/topology: dc-fabric}
  ownerReferences:
  - {apiVersion: ray.io/v1, kind: RayCluster, name: rl, uid: uid-cluster-rl, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
expected:
  podGroups:
    pg-rl-uid-cluster-rl:
      annotations: {kai.scheduler/topology: dc-fabric, kai.scheduler/topology-required-placement: topology.kubernetes.io/zone}
      owners:
      - {apiVersion: ray.io/v1, kind: RayCluster, name: rl, uid: uid-cluster-rl}
      spec:
        minMember: 4
        priorityClassName: train
        queue: default-queue
        subGroups:
        - {minMember: 1, name: actor}
        - minMember: 1
          name: headgroup
          topologyConstraint: {preferredTopologyLevel: example.com/rack, topology: dc-fabric}
        - minMember: 2
          name: learner
          topologyConstraint: {preferredTopologyLevel: kubernetes.io/hostname, requiredTopologyLevel: example.com/rack, topology: dc-fabric}
        topologyConstraint: {requiredTopologyLevel: topology.kubernetes.io/zone, topology: dc-fabric}
      topOwner: {group: ray.io, kind: RayCluster, name: rl, uid: uid-cluster-rl, version: v1}
  pods:
    rl-actor-worker-f2pv8: {podGroup: pg-rl-uid-cluster-rl, subGroup: actor}
    rl-head-b7kq2: {podGroup: pg-rl-uid-cluster-rl, subGroup: headgroup}
    rl-learner-worker-c4xw9: {podGroup: pg-rl-uid-cluster-rl, subGroup: learner}
    rl-learner-worker-d9mz5: {podGroup: pg-rl-uid-cluster-rl, subGroup: learner}
