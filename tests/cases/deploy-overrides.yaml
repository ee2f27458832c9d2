apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
  uid: uid-deploy-api
  labels: {priorityClassName: high-priority, kai.scheduler/preemptibility: preemptible}
  annotations: {kai.scheduler/topology: fabric, kai.scheduler/topology-preferred-placement: rack}
spec:
  replicas: 1
  selector:
    matchLabels: {app: api}
  template:
    metadata:
      labels: {app: api, kai.scheduler/queue: team-b}
    spec:
      schedulerName: kai-scheduler
      containers:
      - {name: main, image: busybox}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata:
  name: api-5f7b9c
  uid: uid-rs-api-5f7b9c
  labels: {app: api, pod-template-hash: 5f7b9c, kai.scheduler/queue: team-b}
  annotations: {kai.scheduler/topology: fabric, kai.scheduler/topology-preferred-placement: rack}
  ownerReferences:
  - {apiVersion: apps/v1, kind: Deployment, name: api, uid: uid-deploy-api, controller: true}
spec:
  replicas: 1
  selector:
    matchLabels: {app: api, pod-template-hash: 5f7b9c}
  template:
    metadata:
      labels: {app: api, pod-template-hash: 5f7b9c, kai.scheduler/queue: team-b}
    spec:
      schedulerName: kai-scheduler
      containers:
      - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: api-5f7b9c-bbbbb
  generateName: api-5f7b9c-
  uid: uid-pod-api-5f7b9c-bbbbb
  labels: {app: api, pod-template-hash: 5f7b9c, kai.scheduler/queue: team-b}
  ownerReferences:
  - {apiVersion: apps/v1, kind: ReplicaSet, name: api-5f7b9c, uid: uid-rs-api-5f7b9c, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
expected:
  podGroups:
    pg-api-5f7b9c-bbbbb-uid-pod-api-5f7b9c-bbbbb:
      annotations: {kai.scheduler/topology: fabric, kai.scheduler/topology-preferred-placement: rack}
      labels: {kai.scheduler/preemptibility: preemptible, priorityClassName: high-priority}
      owners:
      - {apiVersion: v1, kind: Pod, name: api-5f7b9c-bbbbb, uid: uid-pod-api-5f7b9c-bbbbb}
      spec:
        minMember: 1
        preemptibility: preemptible
        priorityClassName: high-priority
        queue: team-b
        topologyConstraint: {preferredTopologyLevel: rack, topology: fabric}
      topOwner: {group: apps, kind: Deployment, name: api, uid: uid-deploy-api, version: v1}
  pods:
    api-5f7b9c-bbbbb: {podGroup: pg-api-5f7b9c-bbbbb-uid-pod-api-5f7b9c-bbbbb}
