apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata: {name: steps, uid: uid-jobset-steps}
spec:
  startupPolicy: {startupPolicyOrder: InOrder}
  replicatedJobs:
  - name: stage
    replicas: 1
    template:
      spec: {parallelism: 2, completions: 2}
  - name: crunch
    replicas: 2
    template:
      spec: {parallelism: 3, completions: 3}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: steps-stage-0
  uid: uid-job-stage-0
  ownerReferences:
  - {apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, name: steps, uid: uid-jobset-steps, controller: true}
spec:
  completionMode: Indexed
  parallelism: 2
  completions: 2
  template:
    metadata:
      labels: {jobset.sigs.k8s.io/jobset-name: steps, jobset.sigs.k8s.io/replicatedjob-name: stage, jobset.sigs.k8s.io/job-index: '0'}
    spec:
      schedulerName: kai-scheduler
      restartPolicy: Never
      containers:
      - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: steps-stage-0-0-
  name: steps-stage-0-0-b7kq2
  uid: uid-pod-b7kq2
  labels: {jobset.sigs.k8s.io/jobset-name: steps, jobset.sigs.k8s.io/replicatedjob-name: stage, jobset.sigs.k8s.io/job-index: '0', batch.kubernetes.io/job-name: steps-stage-0,
    batch.kubernetes.io/job-completion-index: '0'}
  ownerReferences:
  - {apiVersion: batch/v1, kind: Job, name: steps-stage-0, uid: uid-job-stage-0, controller: true}
spec:
  schedulerName: kai-scheduler
  restartPolicy: Never
  containers:
  - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: steps-stage-0-1-
  name: steps-stage-0-1-c4xw9
  uid: uid-pod-c4xw9
  labels: {jobset.sigs.k8s.io/jobset-name: steps, jobset.sigs.k8s.io/replicatedjob-name: stage, jobset.sigs.k8s.io/job-index: '0', batch.kubernetes.io/job-name: steps-stage-0,
    batch.kubernetes.io/job-completion-index: '1'}
  ownerReferences:
  - {apiVersion: batch/v1, kind: Job, name: steps-stage-0, uid: uid-job-stage-0, controller: true}
spec:
  schedulerName: kai-scheduler
  restartPolicy: Never
  containers:
  - {name: main, image: pause}
---
expected:
  podGroups:
    pg-steps-uid-jobset-steps:
      owners:
      - {apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, name: steps, uid: uid-jobset-steps}
      spec:
        minSubGroup: 1
        priorityClassName: train
        queue: default-queue
        subGroups:
        - {minSubGroup: 1, name: stage}
        - {minMember: 2, name: stage-replica-0, parent: stage}
      topOwner: {group: jobset.x-k8s.io, kind: JobSet, name: steps, uid: uid-jobset-steps, version: v1alpha2}
  pods:
    steps-stage-0-0-b7kq2: {podGroup: pg-steps-uid-jobset-steps, subGroup: stage-replica-0}
    steps-stage-0-1-c4xw9: {podGroup: pg-steps-uid-jobset-steps, subGroup: stage-replica-0}
