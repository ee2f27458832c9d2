apiVersion: serving.knative.dev/v1
kind: Service
metadata:
  name: detect
  uid: uid-ksvc-detect
  labels: {kai.scheduler/queue: team-b}
---
apiVersion: serving.knative.dev/v1
kind: Configuration
metadata:
  name: detect
  uid: uid-config-detect
  labels: {serving.knative.dev/service: detect}
  ownerReferences:
  - {apiVersion: serving.knative.dev/v1, kind: Service, name: detect, uid: uid-ksvc-detect, controller: true}
---
apiVersion: serving.knative.dev/v1
kind: Revision
metadata:
  name: detect-00001
  uid: uid-rev-1
  labels: {serving.knative.dev/service: detect}
  ownerReferences:
  - {apiVersion: serving.knative.dev/v1, kind: Configuration, name: detect, uid: uid-config-detect, controller: true}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: detect-00001-deployment
  uid: uid-deploy-1
  ownerReferences:
  - {apiVersion: serving.knative.dev/v1, kind: Revision, name: detect-00001, uid: uid-rev-1, controller: true}
spec:
  replicas: 1
  selector:
    matchLabels: {serving.knative.dev/revisionUID: uid-rev-1}
  template:
    metadata:
      labels: {serving.knative.dev/revisionUID: uid-rev-1, serving.knative.dev/revision: detect-00001, serving.knative.dev/service: detect}
    spec:
      schedulerName: kai-scheduler
      containers:
      - {name: main, image: pause}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata:
  name: detect-00001-deployment-6d5f8
  uid: uid-rs-1
  ownerReferences:
  - {apiVersion: apps/v1, kind: Deployment, name: detect-00001-deployment, uid: uid-deploy-1, controller: true}
spec:
  replicas: 1
  selector:
    matchLabels: {serving.knative.dev/revisionUID: uid-rev-1}
  template:
    metadata:
      labels: {serving.knative.dev/revisionUID: uid-rev-1, serving.knative.dev/revision: detect-00001, serving.knative.dev/service: detect, pod-template-hash: 6d5f8}
    spec:
      schedulerName: kai-scheduler
      containers:
      - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: detect-00001-deployment-6d5f8-
  name: detect-00001-deployment-6d5f8-b7kq2
  uid: uid-pod-b7kq2
  labels: {serving.knative.dev/revisionUID: uid-rev-1, serving.knative.dev/revision: detect-00001, serving.knative.dev/service: detect, pod-template-hash: 6d5f8}
  ownerReferences:
  - {apiVersion: apps/v1, kind: ReplicaSet, name: detect-00001-deployment-6d5f8, uid: uid-rs-1, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
apiVersion: serving.knative.dev/v1
kind: Revision
metadata:
  name: detect-00002
  uid: uid-rev-2
  labels: {serving.knative.dev/service: detect, priorityClassName: high-priority}
  ownerReferences:
  - {apiVersion: serving.knative.dev/v1, kind: Configuration, name: detect, uid: uid-config-detect, controller: true}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: detect-00002-deployment
  uid: uid-deploy-2
  ownerReferences:
  - {apiVersion: serving.knative.dev/v1, kind: Revision, name: detect-00002, uid: uid-rev-2, controller: true}
spec:
  replicas: 2
  selector:
    matchLabels: {serving.knative.dev/revisionUID: uid-rev-2}
  template:
    metadata:
      labels: {serving.knative.dev/revisionUID: uid-rev-2, serving.knative.dev/revision: detect-00002, serving.knative.dev/service: detect, priorityClassName: high-priority}
    spec:
      schedulerName: kai-scheduler
      containers:
      - {name: main, image: pause}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata:
  name: detect-00002-deployment-6d5f8
  uid: uid-rs-2
  ownerReferences:
  - {apiVersion: apps/v1, kind: Deployment, name: detect-00002-deployment, uid: uid-deploy-2, controller: true}
spec:
  replicas: 2
  selector:
    matchLabels: {serving.knative.dev/revisionUID: uid-rev-2}
  template:
    metadata:
      labels: {serving.knative.dev/revisionUID: uid-rev-2, serving.knative.dev/revision: detect-00002, serving.knative.dev/service: detect, priorityClassName: high-priority,
        pod-template-hash: 6d5f8}
    spec:
      schedulerName: kai-scheduler
      containers:
      - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: detect-00002-deployment-6d5f8-
  name: detect-00002-deployment-6d5f8-c4xw9
  uid: uid-pod-c4xw9
  labels: {serving.knative.dev/revisionUID: uid-rev-2, serving.knative.dev/revision: detect-00002, serving.knative.dev/service: detect, priorityClassName: high-priority,
    pod-template-hash: 6d5f8}
  ownerReferences:
  - {apiVersion: apps/v1, kind: ReplicaSet, name: detect-00002-deployment-6d5f8, uid: uid-rs-2, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: detect-00002-deployment-6d5f8-
  name: detect-00002-deployment-6d5f8-d9mz5
  uid: uid-pod-d9mz5
  labels: {serving.knative.dev/revisionUID: uid-rev-2, serving.knative.dev/revision: detect-00002, serving.knative.dev/service: detect, priorityClassName: high-priority,
    pod-template-hash: 6d5f8}
  ownerReferences:
  - {apiVersion: apps/v1, kind: ReplicaSet, name: detect-00002-deployment-6d5f8, uid: uid-rs-2, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
expected:
  podGroups:
    pg-detect-00001-uid-rev-1:
      labels: {serving.knative.dev/service: detect}
      owners:
      - {apiVersion: serving.knative.dev/v1, kind: Revision, name: detect-00001, uid: uid-rev-1}
      spec: {minMember: 1, priorityClassName: inference, queue: team-b}
      topOwner: {group: serving.knative.dev, kind: Revision, name: detect-00001, uid: uid-rev-1, version: v1}
    pg-detect-00002-uid-rev-2:
      labels: {priorityClassName: high-priority, serving.knative.dev/service: detect}
      owners:
      - {apiVersion: serving.knative.dev/v1, kind: Revision, name: detect-00002, uid: uid-rev-2}
      spec: {minMember: 1, priorityClassName: high-priority, queue: team-b}
      topOwner: {group: serving.knative.dev, kind: Revision, name: detect-00002, uid: uid-rev-2, version: v1}
  pods:
    detect-00001-deployment-6d5f8-b7kq2: {podGroup: pg-detect-00001-uid-rev-1}
    detect-00002-deployment-6d5f8-c4xw9: {podGroup: pg-detect-00002-uid-rev-2}
    detect-00002-deployment-6d5f8-d9mz5: {podGroup: pg-detect-00002-uid-rev-2}
