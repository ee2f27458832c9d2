apiVersion: batch/v1
kind: Job
metadata:
  name: sweep
  uid: uid-job-sweep
  labels: {kai.scheduler/queue: team-a}
  annotations: {kai.scheduler/batch-min-member: '3'}
spec:
  parallelism: 4
  completions: 4
  completionMode: Indexed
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
  name: sweep-0-bbbbb
  generateName: sweep-0-
  uid: uid-pod-sweep-0-bbbbb
  labels: {batch.kubernetes.io/job-name: sweep, batch.kubernetes.io/controller-uid: uid-job-sweep, job-name: sweep, controller-uid: uid-job-sweep,
    batch.kubernetes.io/job-completion-index: '0'}
  annotations: {batch.kubernetes.io/job-completion-index: '0'}
  ownerReferences:
  - {apiVersion: batch/v1, kind: Job, name: sweep, uid: uid-job-sweep, controller: true}
spec:
  schedulerName: kai-scheduler
  restartPolicy: Never
  containers:
  - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: sweep-1-ccccc
  generateName: sweep-1-
  uid: uid-pod-sweep-1-ccccc
  labels: {batch.kubernetes.io/job-name: sweep, batch.kubernetes.io/controller-uid: uid-job-sweep, job-name: sweep, controller-uid: uid-job-sweep,
    batch.kubernetes.io/job-completion-index: '1'}
  annotations: {batch.kubernetes.io/job-completion-index: '1'}
  ownerReferences:
  - {apiVersion: batch/v1, kind: Job, name: sweep, uid: uid-job-sweep, controller: true}
spec:
  schedulerName: kai-scheduler
  restartPolicy: Never
  containers:
  - {name: main, image: busybox}
---
expected:
  podGroups:
    pg-sweep-uid-job-sweep:
      annotations: {kai.scheduler/batch-min-member: '3'}
      labels: {kai.scheduler/queue: team-a}
      owners:
      - {apiVersion: batch/v1, kind: Job, name: sweep, uid: uid-job-sweep}
      spec: {minMember: 3, priorityClassName: train, queue: team-a}
      topOwner: {group: batch, kind: Job, name: sweep, uid: uid-job-sweep, version: v1}
  pods:
    sweep-0-bbbbb: {podGroup: pg-sweep-uid-job-sweep}
    sweep-1-ccccc: {podGroup: pg-sweep-uid-job-sweep}
