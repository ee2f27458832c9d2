apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata: {name: old, uid: uid-jobset-old}
spec:
  startupPolicy: {startupPolicyOrder: InOrder}
  replicatedJobs:
  - name: prep
    replicas: 1
    template:
      spec: {parallelism: 1, completions: 1}
  - name: main
    replicas: 1
    template:
      spec: {parallelism: 2, completions: 2}
---
apiVersion: scheduling.run.ai/v2alpha2
kind: PodGroup
metadata:
  name: pg-old-uid-jobset-old-prep
  uid: uid-group-1
  ownerReferences:
  - {apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, name: old, uid: uid-jobset-old}
spec: {minMember: 1, queue: default-queue, priorityClassName: train}
---
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata: {name: old}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: old-prep-0
  uid: uid-job-prep-0
  ownerReferences:
  - {apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, name: old, uid: uid-jobset-old, controller: true}
spec:
  completionMode: Indexed
  parallelism: 1
  completions: 1
  template:
    metadata:
      labels: {jobset.sigs.k8s.io/jobset-name: old, jobset.sigs.k8s.io/replicatedjob-name: prep, jobset.sigs.k8s.io/job-index: '0'}
    spec:
      schedulerName: kai-scheduler
      restartPolicy: Never
      containers:
      - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: old-prep-0-0-
  name: old-prep-0-0-b7kq2
  uid: uid-pod-b7kq2
  labels: {jobset.sigs.k8s.io/jobset-name: old, jobset.sigs.k8s.io/replicatedjob-name: prep, jobset.sigs.k8s.io/job-index: '0', batch.kubernetes.io/job-name: old-prep-0,
    batch.kubernetes.io/job-completion-index: '0'}
  ownerReferences:
  - {apiVersion: batch/v1, kind: Job, name: old-prep-0, uid: uid-job-prep-0, controller: true}
spec:
  schedulerName: kai-scheduler
  restartPolicy: Never
  containers:
  - {name: main, image: pause}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: old-main-0
  uid: uid-job-main-0
  ownerReferences:
  - {apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, name: old, uid: uid-jobset-old, controller: true}
spec:
  completionMode: Indexed
  parallelism: 2
  completions: 2
  template:
    metadata:
      labels: {jobset.sigs.k8s.io/jobset-name: old, jobset.sigs.k8s.io/replicatedjob-name: main, jobset.sigs.k8s.io/job-index: '0'}
    spec:
      schedulerName: kai-scheduler
      restartPolicy: Never
      containers:
      - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: old-main-0-0-
  name: old-main-0-0-c4xw9
  uid: uid-pod-c4xw9
  labels: {jobset.sigs.k8s.io/jobset-name: old, jobset.sigs.k8s.io/replicatedjob-name: main, jobset.sigs.k8s.io/job-index: '0', batch.kubernetes.io/job-name: old-main-0,
    batch.kubernetes.io/job-completion-index: '0'}
  ownerReferences:
  - {apiVersion: batch/v1, kind: Job, name: old-main-0, uid: uid-job-main-0, controller: true}
spec:
  schedulerName: kai-scheduler
  restartPolicy: Never
  containers:
  - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: old-main-0-1-
  name: old-main-0-1-d9mz5
  uid: uid-pod-d9mz5
  labels: {jobset.sigs.k8s.io/jobset-name: old, jobset.sigs.k8s.io/replicatedjob-name: main, jobset.sigs.k8s.io/job-index: '0', batch.kubernetes.io/job-name: old-main-0,
    batch.kubernetes.io/job-completion-index: '1'}
  ownerReferences:
  - {apiVersion: batch/v1, kind: Job, name: old-main-0, uid: uid-job-main-0, controller: true}
spec:
  schedulerName: kai-scheduler
  restartPolicy: Never
  containers:
  - {name: main, image: pause}
---
expected:
  podGroups:
    pg-old-uid-jobset-old-main:
      owners:
      - {apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, name: old, uid: uid-jobset-old}
      spec: {minMember: 1, priorityClassName: train, queue: default-queue}
      topOwner: {group: jobset.x-k8s.io, kind: JobSet, name: old, uid: uid-jobset-old, version: v1alpha2}
    pg-old-uid-jobset-old-prep:
      owners:
      - {apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, name: old, uid: uid-jobset-old}
      spec: {minMember: 1, priorityClassName: train, queue: default-queue}
      topOwner: {group: jobset.x-k8s.io, kind: JobSet, name: old, uid: uid-jobset-old, version: v1alpha2}
  pods:
    old-main-0-0-c4xw9: {podGroup: pg-old-uid-jobset-old-main}
    old-main-0-1-d9mz5: {podGroup: pg-old-uid-jobset-old-main}
    old-prep-0-0-b7kq2: {podGroup: pg-old-uid-jobset-old-prep}
