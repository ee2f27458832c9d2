apiVersion: example.com/v1
kind: Simulation
metadata:
  name: tides
  uid: uid-simulation-tides
  labels: {kai.scheduler/queue: team-a}
spec: {workers: 2}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: tides-run
  uid: uid-job-tides-run
  annotations: {kai.scheduler/batch-min-member: '2'}
  ownerReferences:
  - {apiVersion: example.com/v1, kind: Simulation, name: tides, uid: uid-simulation-tides, controller: true}
spec:
  parallelism: 2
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
  name: tides-run-bbbbb
  generateName: tides-run-
  uid: uid-pod-tides-run-bbbbb
  labels: {batch.kubernetes.io/job-name: tides-run, batch.kubernetes.io/controller-uid: uid-job-tides-run, job-name: tides-run, controller-uid: uid-job-tides-run}
  ownerReferences:
  - {apiVersion: batch/v1, kind: Job, name: tides-run, uid: uid-job-tides-run, controller: true}
spec:
  schedulerName: kai-scheduler
  restartPolicy: Never
  containers:
  - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: tides-run-ccccc
  generateName: tides-run-
  uid: uid-pod-tides-run-ccccc
  labels: {batch.kubernetes.io/job-name: tides-run, batch.kubernetes.io/controller-uid: uid-job-tides-run, job-name: tides-run, controller-uid: uid-job-tides-run}
  ownerReferences:
  - {apiVersion: batch/v1, kind: Job, name: tides-run, uid: uid-job-tides-run, controller: true}
spec:
  schedulerName: kai-scheduler
  restartPolicy: Never
  containers:
  - {name: main, image: busybox}
---
expected:
  podGroups:
    pg-tides-run-uid-job-tides-run:
      annotations: {kai.scheduler/batch-min-member: '2'}
      labels: {batch.kubernetes.io/controller-uid: uid-job-tides-run, batch.kubernetes.io/job-name: tides-run, controller-uid: uid-job-tides-run,
        job-name: tides-run, kai.scheduler/queue: team-a}
      owners:
      - {apiVersion: batch/v1, kind: Job, name: tides-run, uid: uid-job-tides-run}
      spec: {minMember: 2, priorityClassName: train, queue: team-a}
      topOwner: {group: batch, kind: Job, name: tides-run, uid: uid-job-tides-run, version: v1}
  pods:
    tides-run-bbbbb: {podGroup: pg-tides-run-uid-job-tides-run}
    tides-run-ccccc: {podGroup: pg-tides-run-uid-job-tides-run}
