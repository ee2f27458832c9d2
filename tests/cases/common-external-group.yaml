apiVersion: scheduling.run.ai/v2alpha2
kind: PodGroup
metadata: {name: pipeline, uid: uid-group-pipeline}
spec:
  minMember: 2
  queue: team-b
  subGroups:
  - {name: feed, minMember: 1}
  - {name: fit, minMember: 1}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: feed
  uid: uid-job-feed
  annotations: {kai.scheduler/skip-podgrouper: 'true'}
spec:
  template:
    metadata:
      labels: {kai.scheduler/subgroup-name: feed}
      annotations: {pod-group-name: pipeline}
    spec:
      schedulerName: kai-scheduler
      restartPolicy: Never
      containers:
      - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: feed-bbbbb
  generateName: feed-
  uid: uid-pod-feed-bbbbb
  labels: {kai.scheduler/subgroup-name: feed, batch.kubernetes.io/job-name: feed, batch.kubernetes.io/controller-uid: uid-job-feed, job-name: feed,
    controller-uid: uid-job-feed}
  annotations: {pod-group-name: pipeline}
  ownerReferences:
  - {apiVersion: batch/v1, kind: Job, name: feed, uid: uid-job-feed, controller: true}
spec:
  schedulerName: kai-scheduler
  restartPolicy: Never
  containers:
  - {name: main, image: busybox}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: fit
  uid: uid-job-fit
  annotations: {kai.scheduler/skip-podgrouper: 'true'}
spec:
  template:
    metadata:
      labels: {kai.scheduler/subgroup-name: fit}
      annotations: {pod-group-name: pipeline}
    spec:
      schedulerName: kai-scheduler
      restartPolicy: Never
      containers:
      - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: fit-bbbbb
  generateName: fit-
  uid: uid-pod-fit-bbbbb
  labels: {kai.scheduler/subgroup-name: fit, batch.kubernetes.io/job-name: fit, batch.kubernetes.io/controller-uid: uid-job-fit, job-name: fit,
    controller-uid: uid-job-fit}
  annotations: {pod-group-name: pipeline}
  ownerReferences:
  - {apiVersion: batch/v1, kind: Job, name: fit, uid: uid-job-fit, controller: true}
spec:
  schedulerName: kai-scheduler
  restartPolicy: Never
  containers:
  - {name: main, image: busybox}
---
expected:
  podGroups:
    pipeline:
      spec:
        minMember: 2
        queue: team-b
        subGroups:
        - {minMember: 1, name: feed}
        - {minMember: 1, name: fit}
  pods:
    feed-bbbbb: {podGroup: pipeline, subGroup: feed}
    fit-bbbbb: {podGroup: pipeline, subGroup: fit}
