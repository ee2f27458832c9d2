apiVersion: batch/v1
kind: Job
metadata:
  name: render
  uid: uid-job-render
  labels: {kai.scheduler/queue: team-a}
spec:
  completions: 3
  parallelism: 3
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
  name: render-bbbbb
  generateName: render-
  uid: uid-pod-render-bbbbb
  labels: {batch.kubernetes.io/job-name: render, batch.kubernetes.io/controller-uid: uid-job-render, job-name: render, controller-uid: uid-job-render}
  ownerReferences:
  - {apiVersion: batch/v1, kind: Job, name: render, uid: uid-job-render, controller: true}
spec:
  schedulerName: kai-scheduler
  restartPolicy: Never
  containers:
  - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: render-ccccc
  generateName: render-
  uid: uid-pod-render-ccccc
  labels: {batch.kubernetes.io/job-name: render, batch.kubernetes.io/controller-uid: uid-job-render, job-name: render, controller-uid: uid-job-render}
  ownerReferences:
  - {apiVersion: batch/v1, kind: Job, name: render, uid: uid-job-render, controller: true}
spec:
  schedulerName: kai-scheduler
  restartPolicy: Never
  containers:
  - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: render-ddddd
  generateName: render-
  uid: uid-pod-render-ddddd
  labels: {batch.kubernetes.io/job-name: render, batch.kubernetes.io/controller-uid: uid-job-render, job-name: render, controller-uid: uid-job-render}
  ownerReferences:
  - {apiVersion: batch/v1, kind: Job, name: render, uid: uid-job-render, controller: true}
spec:
  schedulerName: kai-scheduler
  restartPolicy: Never
  containers:
  - {name: main, image: busybox}
---
expected:
  podGroups:
    pg-render-uid-job-render:
      labels: {kai.scheduler/queue: team-a}
      owners:
      - {apiVersion: batch/v1, kind: Job, name: render, uid: uid-job-render}
      spec: {minMember: 1, priorityClassName: train, queue: team-a}
      topOwner: {group: batch, kind: Job, name: render, uid: uid-job-render, version: v1}
  pods:
    render-bbbbb: {podGroup: pg-render-uid-job-render}
    render-ccccc: {podGroup: pg-render-uid-job-render}
    render-ddddd: {podGroup: pg-render-uid-job-render}
