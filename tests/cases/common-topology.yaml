apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: onowner
  uid: uid-sts-onowner
  annotations: {kai.scheduler/topology: fabric, kai.scheduler/topology-required-placement: zone, kai.scheduler/topology-preferred-placement: rack}
spec:
  replicas: 1
  selector:
    matchLabels: {app: onowner}
  template:
    metadata:
      labels: {app: onowner}
    spec:
      schedulerName: kai-scheduler
      containers:
      - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: onowner-0
  uid: uid-pod-onowner-0
  labels: {app: onowner, statefulset.kubernetes.io/pod-name: onowner-0, apps.kubernetes.io/pod-index: '0', controller-revision-hash: onowner-7c9d5b}
  ownerReferences:
  - {apiVersion: apps/v1, kind: StatefulSet, name: onowner, uid: uid-sts-onowner, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: onpod, uid: uid-sts-onpod}
spec:
  replicas: 1
  selector:
    matchLabels: {app: onpod}
  template:
    metadata:
      labels: {app: onpod}
      annotations: {kai.scheduler/topology: fabric, kai.scheduler/topology-required-placement: zone}
    spec:
      schedulerName: kai-scheduler
      containers:
      - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: onpod-0
  uid: uid-pod-onpod-0
  labels: {app: onpod, statefulset.kubernetes.io/pod-name: onpod-0, apps.kubernetes.io/pod-index: '0', controller-revision-hash: onpod-7c9d5b}
  annotations: {kai.scheduler/topology: fabric, kai.scheduler/topology-required-placement: zone}
  ownerReferences:
  - {apiVersion: apps/v1, kind: StatefulSet, name: onpod, uid: uid-sts-onpod, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
expected:
  podGroups:
    pg-onowner-uid-sts-onowner:
      annotations: {kai.scheduler/topology: fabric, kai.scheduler/topology-preferred-placement: rack, kai.scheduler/topology-required-placement: zone}
      owners:
      - {apiVersion: apps/v1, kind: StatefulSet, name: onowner, uid: uid-sts-onowner}
      spec:
        minMember: 1
        priorityClassName: train
        queue: default-queue
        topologyConstraint: {preferredTopologyLevel: rack, requiredTopologyLevel: zone, topology: fabric}
      topOwner: {group: apps, kind: StatefulSet, name: onowner, uid: uid-sts-onowner, version: v1}
    pg-onpod-uid-sts-onpod:
      owners:
      - {apiVersion: apps/v1, kind: StatefulSet, name: onpod, uid: uid-sts-onpod}
      spec: {minMember: 1, priorityClassName: train, queue: default-queue}
      topOwner: {group: apps, kind: StatefulSet, name: onpod, uid: uid-sts-onpod, version: v1}
  pods:
    onowner-0: {podGroup: pg-onowner-uid-sts-onowner}
    onpod-0: {podGroup: pg-onpod-uid-sts-onpod}
