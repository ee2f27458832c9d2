apiVersion: batch/v1
kind: Job
metadata:
  name: crunch
  uid: uid-job-crunch
  labels: {kai.scheduler/queue: team-a}
  annotations: {kai.scheduler/batch-min-member: '2'}
spec:
  parallelism: 2
  template:
    spec:
      schedulerName: kai-scheduler
      restartPolicy: Never
      containers:
      - {name: main, image: busybox}
---
apiVersion: scheduling.run.ai/v2alpha2
kind: PodGroup
metadata:
  name: pg-crunch-bbbbb-uid-job-crunch
  uid: uid-group-legacy
  ownerReferences:
  - {apiVersion: batch/v1, kind: Job, name: crunch, uid: uid-job-crunch}
spec: {minMember: 1, queue: team-a, priorityClassName: train}
---
apiVersion: v1
kind: Pod
metadata:
  name: crunch-bbbbb
  uid: uid-pod-crunch-bbbbb
  labels: {batch.kubernetes.io/job-name: crunch, batch.kubernetes.io/controller-uid: uid-job-crunch, job-name: crunch, controller-uid: uid-job-crunch}
  ownerReferences:
  - {apiVersion: batch/v1, kind: Job, name: crunch, uid: uid-job-crunch, controller: true}
spec:
  schedulerName: kai-scheduler
  restartPolicy: Never
  containers:
  - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: crunch-ccccc
  generateName: crunch-
  uid: uid-pod-crunch-ccccc
  labels: {batch.kubernetes.io/job-name: crunch, batch.kubernetes.io/controller-uid: uid-job-crunch, job-name: crunch, controller-uid: uid-job-crunch}
  ownerReferences:
  - {apiVersion: batch/v1, kind: Job, name: crunch, uid: uid-job-crunch, controller: true}
spec:
  schedulerName: kai-scheduler
  restartPolicy: Never
  containers:
  - {name: main, image: busybox}
---
expected:
  podGroups:
    pg-crunch-bbbbb-uid-job-crunch:
      annotations: {kai.scheduler/batch-min-member: '2'}
      labels: {kai.scheduler/queue: team-a}
      owners:
      - {apiVersion: batch/v1, kind: Job, name: crunch, uid: uid-job-crunch}
      spec: {minMember: 1, priorityClassName: train, queue: team-a}
      topOwner: {group: batch, kind: Job, name: crunch, uid: uid-job-crunch, version: v1}
    pg-crunch-uid-job-crunch:
      annotations: {kai.scheduler/batch-min-member: '2'}
      labels: {kai.scheduler/queue: team-a}
      owners:
      - {apiVersion: batch/v1, kind: Job, name: crunch, uid: uid-job-crunch}
      spec: {minMember: 2, priorityClassName: train, queue: team-a}
      topOwner: {group: batch, kind: Job, name: crunch, uid: uid-job-crunch, version: v1}
  pods:
    crunch-bbbbb: {podGroup: pg-crunch-bbbbb-uid-job-crunch}
    crunch-ccccc: {podGroup: pg-crunch-uid-job-crunch}
