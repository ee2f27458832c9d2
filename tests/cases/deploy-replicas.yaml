apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  uid: uid-deploy-web
  labels: {kai.scheduler/queue: team-a}
  annotations: {deployment.kubernetes.io/revision: '1'}
spec:
  replicas: 2
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      schedulerName: kai-scheduler
      containers:
      - {name: main, image: busybox}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata:
  name: web-5f7b9c
  uid: uid-rs-web-5f7b9c
  labels: {app: web, pod-template-hash: 5f7b9c}
  annotations: {deployment.kubernetes.io/revision: '1'}
  ownerReferences:
  - {apiVersion: apps/v1, kind: Deployment, name: web, uid: uid-deploy-web, controller: true}
spec:
  replicas: 2
  selector:
    matchLabels: {app: web, pod-template-hash: 5f7b9c}
  template:
    metadata:
      labels: {app: web, pod-template-hash: 5f7b9c}
    spec:
      schedulerName: kai-scheduler
      containers:
      - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: web-5f7b9c-bbbbb
  generateName: web-5f7b9c-
  uid: uid-pod-web-5f7b9c-bbbbb
  labels: {app: web, pod-template-hash: 5f7b9c}
  ownerReferences:
  - {apiVersion: apps/v1, kind: ReplicaSet, name: web-5f7b9c, uid: uid-rs-web-5f7b9c, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: web-5f7b9c-ccccc
  generateName: web-5f7b9c-
  uid: uid-pod-web-5f7b9c-ccccc
  labels: {app: web, pod-template-hash: 5f7b9c}
  ownerReferences:
  - {apiVersion: apps/v1, kind: ReplicaSet, name: web-5f7b9c, uid: uid-rs-web-5f7b9c, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
expected:
  podGroups:
    pg-web-5f7b9c-bbbbb-uid-pod-web-5f7b9c-bbbbb:
      annotations: {deployment.kubernetes.io/revision: '1'}
      labels: {kai.scheduler/queue: team-a}
      owners:
      - {apiVersion: v1, kind: Pod, name: web-5f7b9c-bbbbb, uid: uid-pod-web-5f7b9c-bbbbb}
      spec: {minMember: 1, priorityClassName: inference, queue: team-a}
      topOwner: {group: apps, kind: Deployment, name: web, uid: uid-deploy-web, version: v1}
    pg-web-5f7b9c-ccccc-uid-pod-web-5f7b9c-ccccc:
      annotations: {deployment.kubernetes.io/revision: '1'}
      labels: {kai.scheduler/queue: team-a}
      owners:
      - {apiVersion: v1, kind: Pod, name: web-5f7b9c-ccccc, uid: uid-pod-web-5f7b9c-ccccc}
      spec: {minMember: 1, priorityClassName: inference, queue: team-a}
      topOwner: {group: apps, kind: Deployment, name: web, uid: uid-deploy-web, version: v1}
  pods:
    web-5f7b9c-bbbbb: {podGroup: pg-web-5f7b9c-bbbbb-uid-pod-web-5f7b9c-bbbbb}
    web-5f7b9c-ccccc: {podGroup: pg-web-5f7b9c-ccccc-uid-pod-web-5f7b9c-ccccc}
