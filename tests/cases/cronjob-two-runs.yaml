apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly, uid: uid-cronjob-nightly}
spec:
  schedule: 0 3 * * *
  jobTemplate:
    metadata:
      labels: {kai.scheduler/queue: team-a}
    spec:
      template:
        spec:
          schedulerName: kai-scheduler
          restartPolicy: Never
          containers:
          - {name: main, image: busybox}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: nightly-29000100
  uid: uid-job-nightly-29000100
  labels: {kai.scheduler/queue: team-a}
  ownerReferences:
  - {apiVersion: batch/v1, kind: CronJob, name: nightly, uid: uid-cronjob-nightly, controller: true}
spec:
  template:
    spec:
      schedulerName: kai-scheduler
      restartPolicy: Never
      containers:
      - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: nightly-29000100-bbbbb
  generateName: nightly-29000100-
  uid: uid-pod-nightly-29000100-bbbbb
  labels: {batch.kubernetes.io/job-name: nightly-29000100, batch.kubernetes.io/controller-uid: uid-job-nightly-29000100, job-name: nightly-29000100,
    controller-uid: uid-job-nightly-29000100}
  ownerReferences:
  - {apiVersion: batch/v1, kind: Job, name: nightly-29000100, uid: uid-job-nightly-29000100, controller: true}
spec:
  schedulerName: kai-scheduler
  restartPolicy: Never
  containers:
  - {name: main, image: busybox}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: nightly-29001540
  uid: uid-job-nightly-29001540
  labels: {kai.scheduler/queue: team-a}
  ownerReferences:
  - {apiVersion: batch/v1, kind: CronJob, name: nightly, uid: uid-cronjob-nightly, controller: true}
spec:
  template:
    spec:
      schedulerName: kai-scheduler
      restartPolicy: Never
      containers:
      - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: nightly-29001540-bbbbb
  generateName: nightly-29001540-
  uid: uid-pod-nightly-29001540-bbbbb
  labels: {batch.kubernetes.io/job-name: nightly-29001540, batch.kubernetes.io/controller-uid: uid-job-nightly-29001540, job-name: nightly-29001540,
    controller-uid: uid-job-nightly-29001540}
  ownerReferences:
  - {apiVersion: batch/v1, kind: Job, name: nightly-29001540, uid: uid-job-nightly-29001540, controller: true}
spec:
  schedulerName: kai-scheduler
  restartPolicy: Never
  containers:
  - {name: main, image: busybox}
---
expected:
  podGroups:
    pg-nightly-29000100-uid-job-nightly-29000100:
      labels: {kai.scheduler/queue: team-a}
      owners:
      - {apiVersion: batch/v1, kind: Job, name: nightly-29000100, uid: uid-job-nightly-29000100}
      spec: {minMember: 1, priorityClassName: train, queue: team-a}
      topOwner: {group: batch, kind: Job, name: nightly-29000100, uid: uid-job-nightly-29000100, version: v1}
    pg-nightly-29001540-uid-job-nightly-29001540:
      labels: {kai.scheduler/queue: team-a}
      owners:
      - {apiVersion: batch/v1, kind: Job, name: nightly-29001540, uid: uid-job-nightly-29001540}
      spec: {minMember: 1, priorityClassName: train, queue: team-a}
      topOwner: {group: batch, kind: Job, name: nightly-29001540, uid: uid-job-nightly-29001540, version: v1}
  pods:
    nightly-29000100-bbbbb: {podGroup: pg-nightly-29000100-uid-job-nightly-29000100}
    nightly-29001540-bbbbb: {podGroup: pg-nightly-29001540-uid-job-nightly-29001540}
