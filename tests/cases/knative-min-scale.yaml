apiVersion: serving.knative.dev/v1
kind: Service
metadata: {name: caption, uid: uid-ksvc-caption}
---
apiVersion: serving.knative.dev/v1
kind: Configuration
metadata:
  name: caption
  uid: uid-config-caption
  labels: {serving.knative.dev/service: caption}
  ownerReferences:
  - {apiVersion: serving.knative.dev/v1, kind: Service, name: caption, uid: uid-ksvc-caption, controller: true}
---
apiVersion: serving.knative.dev/v1
kind: Revision
metadata:
  name: caption-00001
  uid: uid-rev-1
  labels: {serving.knative.dev/service: caption, kai.scheduler/queue: team-a}
  annotations: {autoscaling.knative.dev/min-scale: '2'}
  ownerReferences:
  - {apiVersion: serving.knative.dev/v1, kind: Configuration, name: caption, uid: uid-config-caption, controller: true}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: caption-00001-deployment
  uid: uid-deploy-1
  ownerReferences:
  - {apiVersion: serving.knative.dev/v1, kind: Revision, name: caption-00001, uid: uid-rev-1, controller: true}
spec:
  replicas: 3
  selector:
    matchLabels: {serving.knative.dev/revisionUID: uid-rev-1}
  template:
    metadata:
      labels: {serving.knative.dev/revisionUID: uid-rev-1, serving.knative.dev/revision: caption-00001, serving.knative.dev/service: caption,
        kai.scheduler/queue: team-a}
      annotations: {autoscaling.knative.dev/min-scale: '2'}
    spec:
      schedulerName: kai-scheduler
      containers:
      - {name: main, image: pause}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata:
  name: caption-00001-deployment-6d5f8
  uid: uid-rs-1
  ownerReferences:
  - {apiVersion: apps/v1, kind: Deployment, name: caption-00001-deployment, uid: uid-deploy-1, controller: true}
spec:
  replicas: 3
  selector:
    matchLabels: {serving.knative.dev/revisionUID: uid-rev-1}
  template:
    metadata:
      labels: {serving.knative.dev/revisionUID: uid-rev-1, serving.knative.dev/revision: caption-00001, serving.knative.dev/service: caption,
        kai.scheduler/queue: team-a, pod-template-hash: 6d5f8}
      annotations: {autoscaling.knative.dev/min-scale: '2'}
    spec:
      schedulerName: kai-scheduler
      containers:
      - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: caption-00001-deployment-6d5f8-
  name: caption-00001-deployment-6d5f8-b7kq2
  uid: uid-pod-b7kq2
  labels: {serving.knative.dev/revisionUID: uid-rev-1, serving.knative.dev/revision: caption-00001, serving.knative.dev/service: caption, kai.scheduler/queue: team-a,
    pod-template-hash: 6d5f8}
  annotations: {autoscaling.knative.dev/min-scale: '2'}
  ownerReferences:
  - {apiVersion: apps/v1, kind: ReplicaSet, name: caption-00001-deployment-6d5f8, uid: uid-rs-1, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: caption-00001-deployment-6d5f8-
  name: caption-00001-deployment-6d5f8-c4xw9
  uid: uid-pod-c4xw9
  labels: {serving.knative.dev/revisionUID: uid-rev-1, serving.knative.dev/revision: caption-00001, serving.knative.dev/service: caption, kai.scheduler/queue: team-a,
    pod-template-hash: 6d5f8}
  annotations: {autoscaling.knative.dev/min-scale: '2'}
  ownerReferences:
  - {apiVersion: apps/v1, kind: ReplicaSet, name: caption-00001-deployment-6d5f8, uid: uid-rs-1, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: caption-00001-deployment-6d5f8-
  name: caption-00001-deployment-6d5f8-d9mz5
  uid: uid-pod-d9mz5
  labels: {serving.knative.dev/revisionUID: uid-rev-1, serving.knative.dev/revision: caption-00001, serving.knative.dev/service: caption, kai.scheduler/queue: team-a,
    pod-template-hash: 6d5f8}
  annotations: {autoscaling.knative.dev/min-scale: '2'}
  ownerReferences:
  - {apiVersion: apps/v1, kind: ReplicaSet, name: caption-00001-deployment-6d5f8, uid: uid-rs-1, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
expected:
  podGroups:
    pg-caption-00001-uid-rev-1:
      annotations: {autoscaling.knative.dev/min-scale: '2'}
      labels: {kai.scheduler/queue: team-a, serving.knative.dev/service: caption}
      owners:
      - {apiVersion: serving.knative.dev/v1, kind: Revision, name: caption-00001, uid: uid-rev-1}
      spec: {minMember: 2, priorityClassName: inference, queue: team-a}
      topOwner: {group: serving.knative.dev, kind: Revision, name: caption-00001, uid: uid-rev-1, version: v1}
  pods:
    caption-00001-deployment-6d5f8-b7kq2: {podGroup: pg-caption-00001-uid-rev-1}
    caption-00001-deployment-6d5f8-c4xw9: {podGroup: pg-caption-00001-uid-rev-1}
    caption-00001-deployment-6d5f8-d9mz5: {podGroup: pg-caption-00001-uid-rev-1}
