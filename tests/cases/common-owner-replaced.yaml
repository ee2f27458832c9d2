apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, uid: uid-sts-db}
spec:
  replicas: 1
  selector:
    matchLabels: {app: db}
  template:
    metadata:
      labels: {app: db}
    spec:
      schedulerName: kai-scheduler
      containers:
      - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: db-0
  uid: uid-pod-db-0
  labels: {app: db, statefulset.kubernetes.io/pod-name: db-0, apps.kubernetes.io/pod-index: '0', controller-revision-hash: db-7c9d5b}
  ownerReferences:
  - {apiVersion: apps/v1, kind: StatefulSet, name: db, uid: 11111111-2222-4333-8444-555555555555, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
expected:
  podGroups: {}
  pods:
    db-0: {}
