apiVersion: ray.io/v1
kind: RayService
metadata:
  name: reco
  uid: uid-rayservice-reco
  labels: {kai.scheduler/queue: team-a}
spec:
  rayClusterConfig:
    headGroupSpec:
      rayStartParams: {}
    workerGroupSpecs:
    - {groupName: serve, replicas: 2, minReplicas: 1, maxReplicas: 8}
---
apiVersion: ray.io/v1
kind: RayService
metadata: {name: reco}
status:
  pendingServiceStatus: {rayClusterName: reco-v5n7t}
---
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: reco-v5n7t
  uid: uid-cluster-reco-v5n7t
  ownerReferences:
  - {apiVersion: ray.io/v1, kind: RayService, name: reco, uid: uid-rayservice-reco, controller: true}
spec:
  headGroupSpec:
    rayStartParams: {}
  workerGroupSpecs:
  - {groupName: serve, replicas: 2, minReplicas: 1, maxReplicas: 8}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: reco-v5n7t-head-
  name: reco-v5n7t-head-b7kq2
  uid: uid-pod-b7kq2
  labels: {ray.io/cluster: reco-v5n7t, ray.io/group: headgroup, ray.io/node-type: head}
  ownerReferences:
  - {apiVersion: ray.io/v1, kind: RayCluster, name: reco-v5n7t, uid: uid-cluster-reco-v5n7t, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: reco-v5n7t-serve-worker-
  name: reco-v5n7t-serve-worker-c4xw9
  uid: uid-pod-c4xw9
  labels: {ray.io/cluster: reco-v5n7t, ray.io/group: serve, ray.io/node-type: worker}
  ownerReferences:
  - {apiVersion: ray.io/v1, kind: RayCluster, name: reco-v5n7t, uid: uid-cluster-reco-v5n7t, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: reco-v5n7t-serve-worker-
  name: reco-v5n7t-serve-worker-d9mz5
  uid: uid-pod-d9mz5
  labels: {ray.io/cluster: reco-v5n7t, ray.io/group: serve, ray.io/node-type: worker}
  ownerReferences:
  - {apiVersion: ray.io/v1, kind: RayCluster, name: reco-v5n7t, uid: uid-cluster-reco-v5n7t, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
expected:
  podGroups:
    pg-reco-uid-rayservice-reco:
      labels: {kai.scheduler/queue: team-a}
      owners:
      - {apiVersion: ray.io/v1, kind: RayService, name: reco, uid: uid-rayservice-reco}
      spec:
        minMember: 2
        priorityClassName: train
        queue: team-a
        subGroups:
        - {minMember: 1, name: headgroup}
        - {minMember: 1, name: serve}
      topOwner: {group: ray.io, kind: RayService, name: reco, uid: uid-rayservice-reco, version: v1}
  pods:
    reco-v5n7t-head-b7kq2: {podGroup: pg-reco-uid-rayservice-reco, subGroup: headgroup}
    reco-v5n7t-serve-worker-c4xw9: {podGroup: pg-reco-uid-rayservice-reco, subGroup: serve}
    reco-v5n7t-serve-worker-d9mz5: {podGroup: pg-reco-uid-rayservice-reco, subGroup: serve}
