apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: etl
  uid: uid-rayjob-etl
  labels: {kai.scheduler/queue: team-b, priorityClassName: build, ray.io/priority-class-name: high-priority}
spec:
  submissionMode: HTTPMode
  rayClusterSpec:
    headGroupSpec:
      rayStartParams: {}
    workerGroupSpecs:
    - {groupName: gpu, replicas: 2, minReplicas: 2, maxReplicas: 8}
---
apiVersion: ray.io/v1
kind: RayJob
metadata: {name: etl}
status: {rayClusterName: etl-q8r2w}
---
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: etl-q8r2w
  uid: uid-cluster-etl-q8r2w
  labels: {kai.scheduler/queue: team-b, priorityClassName: build, ray.io/priority-class-name: high-priority}
  ownerReferences:
  - {apiVersion: ray.io/v1, kind: RayJob, name: etl, uid: uid-rayjob-etl, controller: true}
spec:
  headGroupSpec:
    rayStartParams: {}
  workerGroupSpecs:
  - {groupName: gpu, replicas: 2, minReplicas: 2, maxReplicas: 8}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: etl-q8r2w-head-
  name: etl-q8r2w-head-b7kq2
  uid: uid-pod-b7kq2
  labels: {ray.io/cluster: etl-q8r2w, ray.io/group: headgroup, ray.io/node-type: head}
  ownerReferences:
  - {apiVersion: ray.io/v1, kind: RayCluster, name: etl-q8r2w, uid: uid-cluster-etl-q8r2w, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: etl-q8r2w-gpu-worker-
  name: etl-q8r2w-gpu-worker-c4xw9
  uid: uid-pod-c4xw9
  labels: {ray.io/cluster: etl-q8r2w, ray.io/group: gpu, ray.io/node-type: worker}
  ownerReferences:
  - {apiVersion: ray.io/v1, kind: RayCluster, name: etl-q8r2w, uid: uid-cluster-etl-q8r2w, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: etl-q8r2w-gpu-worker-
  name: etl-q8r2w-gpu-worker-d9mz5
  uid: uid-pod-d9mz5
  labels: {ray.io/cluster: etl-q8r2w, ray.io/group: gpu, ray.io/node-type: worker}
  ownerReferences:
  - {apiVersion: ray.io/v1, kind: RayCluster, name: etl-q8r2w, uid: uid-cluster-etl-q8r2w, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
expected:
  podGroups:
    pg-etl-uid-rayjob-etl:
      labels: {kai.scheduler/queue: team-b, priorityClassName: build, ray.io/priority-class-name: high-priority}
      owners:
      - {apiVersion: ray.io/v1, kind: RayJob, name: etl, uid: uid-rayjob-etl}
      spec:
        minMember: 3
        priorityClassName: high-priority
        queue: team-b
        subGroups:
        - {minMember: 2, name: gpu}
        - {minMember: 1, name: headgroup}
      topOwner: {group: ray.io, kind: RayJob, name: etl, uid: uid-rayjob-etl, version: v1}
  pods:
    etl-q8r2w-gpu-worker-c4xw9: {podGroup: pg-etl-uid-rayjob-etl, subGroup: gpu}
    etl-q8r2w-gpu-worker-d9mz5: {podGroup: pg-etl-uid-rayjob-etl, subGroup: gpu}
    etl-q8r2w-head-b7kq2: {podGroup: pg-etl-uid-rayjob-etl, subGroup: headgroup}
