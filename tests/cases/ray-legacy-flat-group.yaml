apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: old, uid: uid-cluster-old}
spec:
  headGroupSpec:
    rayStartParams: {}
  workerGroupSpecs:
  - {groupName: gpu, replicas: 2, minReplicas: 2, maxReplicas: 8}
---
apiVersion: scheduling.run.ai/v2alpha2
kind: PodGroup
metadata:
  name: pg-old-uid-cluster-old
  uid: uid-group-1
  ownerReferences:
  - {apiVersion: ray.io/v1, kind: RayCluster, name: old, uid: uid-cluster-old}
spec: {minMember: 2, queue: default-queue, priorityClassName: train}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: old-head-
  name: old-head-b7kq2
  uid: uid-pod-b7kq2
  labels: {ray.io/cluster: old, ray.io/group: headgroup, ray.io/node-type: head}
  ownerReferences:
  - {apiVersion: ray.io/v1, kind: RayCluster, name: old, uid: uid-cluster-old, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: old-gpu-worker-
  name: old-gpu-worker-c4xw9
  uid: uid-pod-c4xw9
  labels: {ray.io/cluster: old, ray.io/group: gpu, ray.io/node-type: worker}
  ownerReferences:
  - {apiVersion: ray.io/v1, kind: RayCluster, name: old, uid: uid-cluster-old, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: old-gpu-worker-
  name: old-gpu-worker-d9mz5
  uid: uid-pod-d9mz5
  labels: {ray.io/cluster: old, ray.io/group: gpu, ray.io/node-type: worker}
  ownerReferences:
  - {apiVersion: ray.io/v1, kind: RayCluster, name: old, uid: uid-cluster-old, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
expected:
  podGroups:
    pg-old-uid-cluster-old:
      owners:
      - {apiVersion: ray.io/v1, kind: RayCluster, name: old, uid: uid-cluster-old}
      spec: {minMember: 3, priorityClassName: train, queue: default-queue}
      topOwner: {group: ray.io, kind: RayCluster, name: old, uid: uid-cluster-old, version: v1}
  pods:
    old-gpu-worker-c4xw9: {podGroup: pg-old-uid-cluster-old}
    old-gpu-worker-d9mz5: {podGroup: pg-old-uid-cluster-old}
    old-head-b7kq2: {podGroup: pg-old-uid-cluster-old}
