apiVersion: batch/v1
kind: Job
metadata:
  name: zero
  uid: uid-job-zero
  labels: {kai.scheduler/queue: team-a}
  annotations: {kai.scheduler/batch-min-member: '0'}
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
  name: zero-bbbbb
  generateName: zero-
  uid: uid-pod-zero-bbbbb
  labels: {batch.kubernetes.io/job-name: zero, batch.kubernetes.io/controller-uid: uid-job-zero, job-name: zero, controller-uid: uid-job-zero}
  ownerReferences:
  - {apiVersion: batch/v1, kind: Job, name: zero, uid: uid-job-zero, controller: true}
spec:
  schedulerName: kai-scheduler
  restartPolicy: Never
  containers:
  - {name: main, image: busybox}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: word
  uid: uid-job-word
  labels: {kai.scheduler/queue: team-a}
  annotations: {kai.scheduler/batch-min-member: all}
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
  name: word-bbbbb
  generateName: word-
  uid: uid-pod-word-bbbbb
  labels: {batch.kubernetes.io/job-name: word, batch.kubernetes.io/controller-uid: uid-job-word, job-name: word, controller-uid: uid-job-word}
  ownerReferences:
  - {apiVersion: batch/v1, kind: Job, name: word, uid: uid-job-word, controller: true}
spec:
  schedulerName: kai-scheduler
  restartPolicy: Never
  containers:
  - {name: main, image: busybox}
---
expected:
  podGroups:
    pg-zero-uid-job-zero:
      annotations: {kai.scheduler/batch-min-member: '0'}
      labels: {kai.scheduler/queue: team-a}
      owners:
      - {apiVersion: batch/v1, kind: Job, name: zero, uid: uid-job-zero}
      spec: {minMember: 0, priorityClassName: train, queue: team-a}
      topOwner: {group: batch, kind: Job, name: zero, uid: uid-job-zero, version: v1}
  pods:
    word-bbbbb: {}
    zero-bbbbb: {podGroup: pg-zero-uid-job-zero}
