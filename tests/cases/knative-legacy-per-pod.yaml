apiVersion: serving.knative.dev/v1
kind: Service
metadata: {name: old, uid: uid-ksvc-old}
---
apiVersion: serving.knative.dev/v1
kind: Configuration
metadata:
  name: old
  uid: uid-config-old
  labels: {serving.knative.dev/service: old}
  ownerReferences:
  - {apiVersion: serving.knative.dev/v1, kind: Service, name: old, uid: uid-ksvc-old, controller: true}
---
apiVersion: serving.knative.dev/v1
kind: Revision
metadata:
  name: old-00001
  uid: uid-rev-1
  labels: {serving.knative.dev/service: old}
  annotations: {autoscaling.knative.dev/min-scale: '2'}
  ownerReferences:
  - {apiVersion: serving.knative.dev/v1, kind: Configuration, name: old, uid: uid-config-old, controller: true}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: old-00001-deployment
  uid: uid-deploy-1
  ownerReferences:
  - {apiVersion: serving.knative.dev/v1, kind: Revision, name: old-00001, uid: uid-rev-1, controller: true}
spec:
  replicas: 2
  selector:
    matchLabels: {serving.knative.dev/revisionUID: uid-rev-1}
  template:
    metadata:
      labels: {serving.knative.dev/revisionUID: uid-rev-1, serving.knative.dev/revision: old-00001, serving.knative.dev/service: old}
      annotations: {autoscaling.knative.dev/min-scale: '2'}
    spec:
      schedulerName: kai-scheduler
      containers:
      - {name: main, image: pause}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata:
  name: old-00001-deployment-6d5f8
  uid: uid-rs-1
  ownerReferences:
  - {apiVersion: apps/v1, kind: Deployment, name: old-00001-deployment, uid: uid-deploy-1, controller: true}
spec:
  replicas: 2
  selector:
    matchLabels: {serving.knative.dev/revisionUID: uid-rev-1}
  template:
    metadata:
      labels: {serving.knative.dev/revisionUID: uid-rev-1, serving.knative.dev/revision: old-00001, serving.knative.dev/service: old, pod-template-hash: 6d5f8}
      annotations: {autoscaling.knative.dev/min-scale: '2'}
    spec:
      schedulerName: kai-scheduler
      containers:
      - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: old-00001-deployment-6d5f8-
  name: old-00001-deployment-6d5f8-b7kq2
  uid: uid-pod-b7kq2
  labels: {serving.knative.dev/revisionUID: uid-rev-1, serving.knative.dev/revision: old-00001, serving.knative.dev/service: old, pod-template-hash: 6d5f8}
  annotations: {autoscaling.knative.dev/min-scale: '2', kai.scheduler/skip-podgrouper: 'true'}
  ownerReferences:
  - {apiVersion: apps/v1, kind: ReplicaSet, name: old-00001-deployment-6d5f8, uid: uid-rs-1, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
apiVersion: scheduling.run.ai/v2alpha2
kind: PodGroup
metadata:
  name: pg-old-00001-deployment-6d5f8-b7kq2-uid-pod-b7kq2
  uid: uid-group-6
  ownerReferences:
  - {apiVersion: v1, kind: Pod, name: old-00001-deployment-6d5f8-b7kq2, uid: uid-pod-b7kq2}
spec: {minMember: 1, queue: default-queue, priorityClassName: inference}
---
apiVersion: v1
kind: Pod
metadata:
  name: old-00001-deployment-6d5f8-b7kq2
  annotations: {kai.scheduler/skip-podgrouper: null, pod-group-name: pg-old-00001-deployment-6d5f8-b7kq2-uid-pod-b7kq2}
---
apiVersion: serving.knative.dev/v1
kind: Revision
metadata: {name: old-00001}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: old-00001-deployment-6d5f8-
  name: old-00001-deployment-6d5f8-c4xw9
  uid: uid-pod-c4xw9
  labels: {serving.knative.dev/revisionUID: uid-rev-1, serving.knative.dev/revision: old-00001, serving.knative.dev/service: old, pod-template-hash: 6d5f8}
  annotations: {autoscaling.knative.dev/min-scale: '2'}
  ownerReferences:
  - {apiVersion: apps/v1, kind: ReplicaSet, name: old-00001-deployment-6d5f8, uid: uid-rs-1, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
expected:
  podGroups:
    pg-old-00001-deployment-6d5f8-b7kq2-uid-pod-b7kq2:
      annotations: {autoscaling.knative.dev/min-scale: '2'}
      labels: {serving.knative.dev/service: old}
      owners:
      - {apiVersion: v1, kind: Pod, name: old-00001-deployment-6d5f8-b7kq2, uid: uid-pod-b7kq2}
      spec: {minMember: 1, priorityClassName: inference, queue: default-queue}
      topOwner: {group: serving.knative.dev, kind: Revision, name: old-00001, uid: uid-rev-1, version: v1}
    pg-old-00001-deployment-6d5f8-c4xw9-uid-pod-c4xw9:
      annotations: {autoscaling.knative.dev/min-scale: '2'}
      labels: {serving.knative.dev/service: old}
      owners:
      - {apiVersion: v1, kind: Pod, name: old-00001-deployment-6d5f8-c4xw9, uid: uid-pod-c4xw9}
      spec: {minMember: 1, priorityClassName: inference, queue: default-queue}
      topOwner: {group: serving.knative.dev, kind: Revision, name: old-00001, uid: uid-rev-1, version: v1}
  pods:
    old-00001-deployment-6d5f8-b7kq2: {podGroup: pg-old-00001-deployment-6d5f8-b7kq2-uid-pod-b7kq2}
    old-00001-deployment-6d5f8-c4xw9: {podGroup: pg-old-00001-deployment-6d5f8-c4xw9-uid-pod-c4xw9}
