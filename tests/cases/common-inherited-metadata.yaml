apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
  uid: uid-sts-db
  labels: {kai.scheduler/queue: team-a, cost-centre: r42}
  annotations: {example.com/ticket: ops-17}
spec:
  replicas: 1
  selector:
    matchLabels: {app: db}
  template:
    metadata:
      labels: {app: db, user: maya, tier: backend}
      annotations: {user: maya@example.com, example.com/scrape: 'true'}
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
  labels: {app: db, user: maya, tier: backend, statefulset.kubernetes.io/pod-name: db-0, apps.kubernetes.io/pod-index: '0', controller-revision-hash: db-7c9d5b}
  annotations: {user: maya@example.com, example.com/scrape: 'true'}
  ownerReferences:
  - {apiVersion: apps/v1, kind: StatefulSet, name: db, uid: uid-sts-db, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
expected:
  podGroups:
    pg-db-uid-sts-db:
      annotations: {example.com/ticket: ops-17, user: maya@example.com}
      labels: {cost-centre: r42, kai.scheduler/queue: team-a, user: maya}
      owners:
      - {apiVersion: apps/v1, kind: StatefulSet, name: db, uid: uid-sts-db}
      spec: {minMember: 1, priorityClassName: train, queue: team-a}
      topOwner: {group: apps, kind: StatefulSet, name: db, uid: uid-sts-db, version: v1}
  pods:
    db-0: {podGroup: pg-db-uid-sts-db}
