apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {name: first, uid: uid-wf-first}
spec: {entrypoint: main}
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {name: second, uid: uid-wf-second}
spec: {entrypoint: main}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: shared
  uid: uid-job-shared
  ownerReferences:
  - {apiVersion: argoproj.io/v1alpha1, kind: Workflow, name: first, uid: uid-wf-first, controller: true}
  - {apiVersion: argoproj.io/v1alpha1, kind: Workflow, name: second, uid: uid-wf-second}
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
  name: shared-bbbbb
  generateName: shared-
  uid: uid-pod-shared-bbbbb
  labels: {batch.kubernetes.io/job-name: shared, batch.kubernetes.io/controller-uid: uid-job-shared, job-name: shared, controller-uid: uid-job-shared}
  ownerReferences:
  - {apiVersion: batch/v1, kind: Job, name: shared, uid: uid-job-shared, controller: true}
spec:
  schedulerName: kai-scheduler
  restartPolicy: Never
  containers:
  - {name: main, image: busybox}
---
expected:
  podGroups:
    pg-shared-uid-job-shared:
      labels: {batch.kubernetes.io/controller-uid: uid-job-shared, batch.kubernetes.io/job-name: shared, controller-uid: uid-job-shared, job-name: shared}
      owners:
      - {apiVersion: batch/v1, kind: Job, name: shared, uid: uid-job-shared}
      spec: {minMember: 1, priorityClassName: train, queue: default-queue}
      topOwner: {group: batch, kind: Job, name: shared, uid: uid-job-shared, version: v1}
  pods:
    shared-bbbbb: {podGroup: pg-shared-uid-job-shared}
