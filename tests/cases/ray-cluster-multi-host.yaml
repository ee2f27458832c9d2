apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: slice, uid: uid-cluster-slice}
spec:
  headGroupSpec:
    rayStartParams: {}
  workerGroupSpecs:
  - {groupName: spare, replicas: 0, minReplicas: 0, maxReplicas: 8}
  - {groupName: tpu, replicas: 2, minReplicas: 2, maxReplicas: 8, numOfHosts: 2}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: slice-head-
  name: slice-head-b7kq2
  uid: uid-pod-b7kq2
  labels: {ray.io/cluster: slice, ray.io/group: headgroup, ray.io/node-type: head}
  ownerReferences:
  - {apiVersion: ray.io/v1, kind: RayCluster, name: slice, uid: uid-cluster-slice, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: slice-tpu-worker-
  name: slice-tpu-worker-c4xw9
  uid: uid-pod-c4xw9
  labels: {ray.io/cluster: slice, ray.io/group: tpu, ray.io/node-type: worker}
  ownerReferences:
  - {apiVersion: ray.io/v1, kind: RayCluster, name: slice, uid: uid-cluster-slice, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: slice-tpu-worker-
  name: slice-tpu-worker-d9mz5
  uid: uid-pod-d9mz5
  labels: {ray.io/cluster: slice, ray.io/group: tpu, ray.io/node-type: worker}
  ownerReferences:
  - {apiVersion: ray.io/v1, kind: RayCluster, name: slice, uid: uid-cluster-slice, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: slice-tpu-worker-
  name: slice-tpu-worker-f2pv8
  uid: uid-pod-f2pv8
  labels: {ray.io/cluster: slice, ray.io/group: tpu, ray.io/node-type: worker}
  ownerReferences:
  - {apiVersion: ray.io/v1, kind: RayCluster, name: slice, uid: uid-cluster-slice, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: slice-tpu-worker-
  name: slice-tpu-worker-g6rt4
  uid: uid-pod-g6rt4
  labels: {ray.io/cluster: slice, ray.io/group: tpu, ray.io/node-type: worker}
  ownerReferences:
  - {apiVersion: ray.io/v1, kind: RayCluster, name: slice, uid: uid-cluster-slice, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
expected:
  podGroups:
    pg-slice-uid-cluster-slice:
      owners:
      - {apiVersion: ray.io/v1, kind: RayCluster, name: slice, uid: uid-cluster-slice}
      spec:
        minMember: 5
        priorityClassName: train
        queue: default-queue
        subGroups:
        - {minMember: 1, name: headgroup}
        - {minMember: 4, name: tpu}
      topOwner: {group: ray.io, kind: RayCluster, name: slice, uid: uid-cluster-slice, version: v1}
  pods:
    slice-head-b7kq2: {podGroup: pg-slice-uid-cluster-slice, subGroup: headgroup}
    slice-tpu-worker-c4xw9: {podGroup: pg-slice-uid-cluster-slice, subGroup: tpu}
    slice-tpu-worker-d9mz5: {podGroup: pg-slice-uid-cluster-slice, subGroup: tpu}
    slice-tpu-worker-f2pv8: {podGroup: pg-slice-uid-cluster-slice, subGroup: tpu}
    slice-tpu-worker-g6rt4: {podGroup: pg-slice-uid-cluster-slice, subGroup: tpu}
