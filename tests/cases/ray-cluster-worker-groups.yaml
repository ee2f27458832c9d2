apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: tune
  uid: uid-cluster-tune
  labels: {kai.scheduler/queue: team-a}
spec:
  headGroupSpec:
    rayStartParams: {}
  workerGroupSpecs:
  - {groupName: gpu, replicas: 3, minReplicas: 2, maxReplicas: 8}
  - {groupName: cpu, replicas: 2, minReplicas: 0, maxReplicas: 8}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: tune-head-
  name: tune-head-b7kq2
  uid: uid-pod-b7kq2
  labels: {ray.io/cluster: tune, ray.io/group: headgroup, ray.io/node-type: head}
  ownerReferences:
  - {apiVersion: ray.io/v1, kind: RayCluster, name: tune, uid: uid-cluster-tune, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: tune-gpu-worker-
  name: tune-gpu-worker-c4xw9
  uid: uid-pod-c4xw9
  labels: {ray.io/cluster: tune, ray.io/group: gpu, ray.io/node-type: worker}
  ownerReferences:
  - {apiVersion: ray.io/v1, kind: RayCluster, name: tune, uid: uid-cluster-tune, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: tune-gpu-worker-
  name: tune-gpu-worker-d9mz5
  uid: uid-pod-d9mz5
  labels: {ray.io/cluster: tune, ray.io/group: gpu, ray.io/node-type: worker}
  ownerReferences:
  - {apiVersion: ray.io/v1, kind: RayCluster, name: tune, uid: uid-cluster-tune, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: tune-gpu-worker-
  name: tune-gpu-worker-f2pv8
  uid: uid-pod-f2pv8
  labels: {ray.io/cluster: tune, ray.io/group: gpu, ray.io/node-type: worker}
  ownerReferences:
  - {apiVersion: ray.io/v1, kind: RayCluster, name: tune, uid: uid-cluster-tune, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: tune-cpu-worker-
  name: tune-cpu-worker-g6rt4
  uid: uid-pod-g6rt4
  labels: {ray.io/cluster: tune, ray.io/group: cpu, ray.io/node-type: worker}
  ownerReferences:
  - {apiVersion: ray.io/v1, kind: RayCluster, name: tune, uid: uid-cluster-tune, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: tune-cpu-worker-
  name: tune-cpu-worker-h5nj7
  uid: uid-pod-h5nj7
  labels: {ray.io/cluster: tune, ray.io/group: cpu, ray.io/node-type: worker}
  ownerReferences:
  - {apiVersion: ray.io/v1, kind: RayCluster, name: tune, uid: uid-cluster-tune, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
expected:
  podGroups:
    pg-tune-uid-cluster-tune:
      labels: {kai.scheduler/queue: team-a}
      owners:
      - {apiVersion: ray.io/v1, kind: RayCluster, name: tune, uid: uid-cluster-tune}
      spec:
        minMember: 5
        priorityClassName: train
        queue: team-a
        subGroups:
        - {minMember: 2, name: cpu}
        - {minMember: 2, name: gpu}
        - {minMember: 1, name: headgroup}
      topOwner: {group: ray.io, kind: RayCluster, name: tune, uid: uid-cluster-tune, version: v1}
  pods:
    tune-cpu-worker-g6rt4: {podGroup: pg-tune-uid-cluster-tune, subGroup: cpu}
    tune-cpu-worker-h5nj7: {podGroup: pg-tune-uid-cluster-tune, subGroup: cpu}
    tune-gpu-worker-c4xw9: {podGroup: pg-tune-uid-cluster-tune, subGroup: gpu}
    tune-gpu-worker-d9mz5: {podGroup: pg-tune-uid-cluster-tune, subGroup: gpu}
    tune-gpu-worker-f2pv8: {podGroup: pg-tune-uid-cluster-tune, subGroup: gpu}
    tune-head-b7kq2: {podGroup: pg-tune-uid-cluster-tune, subGroup: headgroup}
