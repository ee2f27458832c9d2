apiVersion: run.ai/v2alpha1
kind: TrainingWorkload
metadata:
  name: study
  uid: uid-trainingworkload-study
  labels: {kai.scheduler/queue: team-a}
  annotations: {kai.scheduler/batch-min-member: '2'}
spec: {}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: study
  uid: uid-job-study
  ownerReferences:
  - {apiVersion: run.ai/v2alpha1, kind: TrainingWorkload, name: study, uid: uid-trainingworkload-study, controller: true}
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
  name: study-bbbbb
  generateName: study-
  uid: uid-pod-study-bbbbb
  labels: {batch.kubernetes.io/job-name: study, batch.kubernetes.io/controller-uid: uid-job-study, job-name: study, controller-uid: uid-job-study}
  ownerReferences:
  - {apiVersion: batch/v1, kind: Job, name: study, uid: uid-job-study, controller: true}
spec:
  schedulerName: kai-scheduler
  restartPolicy: Never
  containers:
  - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: study-ccccc
  generateName: study-
  uid: uid-pod-study-ccccc
  labels: {batch.kubernetes.io/job-name: study, batch.kubernetes.io/controller-uid: uid-job-study, job-name: study, controller-uid: uid-job-study}
  ownerReferences:
  - {apiVersion: batch/v1, kind: Job, name: study, uid: uid-job-study, controller: true}
spec:
  schedulerName: kai-scheduler
  restartPolicy: Never
  containers:
  - {name: main, image: busybox}
---
expected:
  podGroups:
    pg-study-uid-job-study:
      annotations: {kai.scheduler/batch-min-member: '2'}
      labels: {batch.kubernetes.io/controller-uid: uid-job-study, batch.kubernetes.io/job-name: study, controller-uid: uid-job-study, job-name: study,
        kai.scheduler/queue: team-a}
      owners:
      - {apiVersion: batch/v1, kind: Job, name: study, uid: uid-job-study}
      spec: {minMember: 2, priorityClassName: train, queue: team-a}
      topOwner: {group: batch, kind: Job, name: study, uid: uid-job-study, version: v1}
  pods:
    study-bbbbb: {podGroup: pg-study-uid-job-study}
    study-ccccc: {podGroup: pg-study-uid-job-study}
