apiVersion: nvidia.com/v1beta1
kind: DynamoGraphDeployment
metadata:
  name: ocr
  uid: uid-dgd-ocr
  labels: {kai.scheduler/queue: team-a}
spec:
  components:
  - {name: worker, replicas: 2}
---
apiVersion: nvidia.com/v1beta1
kind: DynamoComponentDeployment
metadata:
  name: ocr-worker
  uid: uid-dcd-worker
  ownerReferences:
  - {apiVersion: nvidia.com/v1beta1, kind: DynamoGraphDeployment, name: ocr, uid: uid-dgd-ocr, controller: true}
spec: {replicas: 2}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ocr-worker
  uid: uid-deploy-worker
  ownerReferences:
  - {apiVersion: nvidia.com/v1beta1, kind: DynamoComponentDeployment, name: ocr-worker, uid: uid-dcd-worker, controller: true}
spec:
  replicas: 2
  selector:
    matchLabels: {nvidia.com/selector: ocr-worker}
  template:
    metadata:
      labels: {nvidia.com/selector: ocr-worker}
    spec:
      schedulerName: kai-scheduler
      containers:
      - {name: main, image: pause}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata:
  name: ocr-worker-6d5f8
  uid: uid-rs-worker
  ownerReferences:
  - {apiVersion: apps/v1, kind: Deployment, name: ocr-worker, uid: uid-deploy-worker, controller: true}
spec:
  replicas: 2
  selector:
    matchLabels: {nvidia.com/selector: ocr-worker}
  template:
    metadata:
      labels: {nvidia.com/selector: ocr-worker, pod-template-hash: 6d5f8}
    spec:
      schedulerName: kai-scheduler
      containers:
      - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: ocr-worker-6d5f8-
  name: ocr-worker-6d5f8-b7kq2
  uid: uid-pod-b7kq2
  labels: {nvidia.com/selector: ocr-worker, pod-template-hash: 6d5f8}
  ownerReferences:
  - {apiVersion: apps/v1, kind: ReplicaSet, name: ocr-worker-6d5f8, uid: uid-rs-worker, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: ocr-worker-6d5f8-
  name: ocr-worker-6d5f8-c4xw9
  uid: uid-pod-c4xw9
  labels: {nvidia.com/selector: ocr-worker, pod-template-hash: 6d5f8}
  ownerReferences:
  - {apiVersion: apps/v1, kind: ReplicaSet, name: ocr-worker-6d5f8, uid: uid-rs-worker, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
expected:
  podGroups:
    pg-ocr-worker-6d5f8-b7kq2-uid-pod-b7kq2:
      labels: {kai.scheduler/queue: team-a}
      owners:
      - {apiVersion: v1, kind: Pod, name: ocr-worker-6d5f8-b7kq2, uid: uid-pod-b7kq2}
      spec: {minMember: 1, priorityClassName: inference, queue: team-a}
      topOwner: {group: apps, kind: Deployment, name: ocr-worker, uid: uid-deploy-worker, version: v1}
    pg-ocr-worker-6d5f8-c4xw9-uid-pod-c4xw9:
      labels: {kai.scheduler/queue: team-a}
      owners:
      - {apiVersion: v1, kind: Pod, name: ocr-worker-6d5f8-c4xw9, uid: uid-pod-c4xw9}
      spec: {minMember: 1, priorityClassName: inference, queue: team-a}
      topOwner: {group: apps, kind: Deployment, name: ocr-worker, uid: uid-deploy-worker, version: v1}
  pods:
    ocr-worker-6d5f8-b7kq2: {podGroup: pg-ocr-worker-6d5f8-b7kq2-uid-pod-b7kq2}
    ocr-worker-6d5f8-c4xw9: {podGroup: pg-ocr-worker-6d5f8-c4xw9-uid-pod-c4xw9}
