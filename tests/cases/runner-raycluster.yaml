apiVersion: run.ai/v1alpha1
kind: WorkloadRunner
metadata:
  name: sweep
  uid: uid-runner-sweep
  labels: {kai.scheduler/queue: team-b, ray.io/priority-class-name: build}
---
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: sweep
  uid: uid-cluster-sweep
  ownerReferences:
  - {apiVersion: run.ai/v1alpha1, kind: WorkloadRunner, name: sweep, uid: uid-runner-sweep, controller: true}
spec:
  headGroupSpec:
    rayStartParams: {}
  workerGroupSpecs:
  - {groupName: gpu, replicas: 2, minReplicas: 2, maxReplicas: 8}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: sweep-head-
  name: sweep-head-b7kq2
  uid: uid-pod-b7kq2
  labels: {ray.io/cluster: sweep, ray.io/group: headgroup, ray.io/node-type: head}
  ownerReferences:
  - {apiVersion: ray.io/v1, kind: RayCluster, name: sweep, uid: uid-cluster-sweep, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: sweep-gpu-worker-
  name: sweep-gpu-worker-c4xw9
  uid: uid-pod-c4xw9
  labels: {ray.io/cluster: sweep, ray.io/group: gpu, ray.io/node-type: worker}
  ownerReferences:
  - {apiVersion: ray.io/v1, kind: RayCluster, name: sweep, uid: uid-cluster-sweep, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: sweep-gpu-worker-
  name: sweep-gpu-worker-d9mz5
  uid: uid-pod-d9mz5
  labels: {ray.io/cluster: sweep, ray.io/group: gpu, ray.io/node-type: worker}
  ownerReferences:
  - {apiVersion: ray.io/v1, kind: RayCluster, name: sweep, uid: uid-cluster-sweep, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
expected:
  podGroups:
    pg-sweep-uid-cluster-sweep:
      labels: {kai.scheduler/queue: team-b, ray.io/priority-class-name: build}
      owners:
      - {apiVersion: ray.io/v1, kind: RayCluster, name: sweep, uid: uid-cluster-sweep}
      spec:
        minMember: 3
        priorityClassName: build
        queue: team-b
        subGroups:
        - {minMember: 2, name: gpu}
        - {minMember: 1, name: headgroup}
      topOwner: {group: ray.io, kind: RayCluster, name: sweep, uid: uid-cluster-sweep, version: v1}
  pods:
    sweep-gpu-worker-c4xw9: {podGroup: pg-sweep-uid-cluster-sweep, subGroup: gpu}
    sweep-gpu-worker-d9mz5: {podGroup: pg-sweep-uid-cluster-sweep, subGroup: gpu}
    sweep-head-b7kq2: {podGroup: pg-sweep-uid-cluster-sweep, subGroup: headgroup}
