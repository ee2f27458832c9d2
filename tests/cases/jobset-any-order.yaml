apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: fit
  uid: uid-jobset-fit
  labels: {kai.scheduler/queue: team-a}
spec:
  startupPolicy: {startupPolicyOrder: AnyOrder}
  replicatedJobs:
  - name: driver
    replicas: 1
    template:
      spec: {parallelism: 1, completions: 1}
  - name: trainer
    replicas: 2
    template:
      spec: {parallelism: 2, completions: 2}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: fit-driver-0
  uid: uid-job-driver-0
  ownerReferences:
  - {apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, name: fit, uid: uid-jobset-fit, controller: true}
spec:
  completionMode: Indexed
  parallelism: 1
  completions: 1
  template:
    metadata:
      labels: {jobset.sigs.k8s.io/jobset-name: fit, jobset.sigs.k8s.io/replicatedjob-name: driver, jobset.sigs.k8s.io/job-index: '0'}
    spec:
      schedulerName: kai-scheduler
      restartPolicy: Never
      containers:
      - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: fit-driver-0-0-
  name: fit-driver-0-0-b7kq2
  uid: uid-pod-b7kq2
  labels: {jobset.sigs.k8s.io/jobset-name: fit, jobset.sigs.k8s.io/replicatedjob-name: driver, jobset.sigs.k8s.io/job-index: '0', batch.kubernetes.io/job-name: fit-driver-0,
    batch.kubernetes.io/job-completion-index: '0'}
  ownerReferences:
  - {apiVersion: batch/v1, kind: Job, name: fit-driver-0, uid: uid-job-driver-0, controller: true}
spec:
  schedulerName: kai-scheduler
  restartPolicy: Never
  containers:
  - {name: main, image: pause}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: fit-trainer-0
  uid: uid-job-trainer-0
  ownerReferences:
  - {apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, name: fit, uid: uid-jobset-fit, controller: true}
spec:
  completionMode: Indexed
  parallelism: 2
  completions: 2
  template:
    metadata:
      labels: {jobset.sigs.k8s.io/jobset-name: fit, jobset.sigs.k8s.io/replicatedjob-name: trainer, jobset.sigs.k8s.io/job-index: '0'}
    spec:
      schedulerName: kai-scheduler
      restartPolicy: Never
      containers:
      - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: fit-trainer-0-0-
  name: fit-trainer-0-0-c4xw9
  uid: uid-pod-c4xw9
  labels: {jobset.sigs.k8s.io/jobset-name: fit, jobset.sigs.k8s.io/replicatedjob-name: trainer, jobset.sigs.k8s.io/job-index: '0', batch.kubernetes.io/job-name: fit-trainer-0,
    batch.kubernetes.io/job-completion-index: '0'}
  ownerReferences:
  - {apiVersion: batch/v1, kind: Job, name: fit-trainer-0, uid: uid-job-trainer-0, controller: true}
spec:
  schedulerName: kai-scheduler
  restartPolicy: Never
  containers:
  - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: fit-trainer-0-1-
  name: fit-trainer-0-1-d9mz5
  uid: uid-pod-d9mz5
  labels: {jobset.sigs.k8s.io/jobset-name: fit, jobset.sigs.k8s.io/replicatedjob-name: trainer, jobset.sigs.k8s.io/job-index: '0', batch.kubernetes.io/job-name: fit-trainer-0,
    batch.kubernetes.io/job-completion-index: '1'}
  ownerReferences:
  - {apiVersion: batch/v1, kind: Job, name: fit-trainer-0, uid: uid-job-trainer-0, controller: true}
spec:
  schedulerName: kai-scheduler
  restartPolicy: Never
  containers:
  - {name: main, image: pause}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: fit-trainer-1
  uid: uid-job-trainer-1
  ownerReferences:
  - {apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, name: fit, uid: uid-jobset-fit, controller: true}
spec:
  completionMode: Indexed
  parallelism: 2
  completions: 2
  template:
    metadata:
      labels: {jobset.sigs.k8s.io/jobset-name: fit, jobset.sigs.k8s.io/replicatedjob-name: trainer, jobset.sigs.k8s.io/job-index: '1'}
    spec:
      schedulerName: kai-scheduler
      restartPolicy: Never
      containers:
      - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: fit-trainer-1-0-
  name: fit-trainer-1-0-f2pv8
  uid: uid-pod-f2pv8
  labels: {jobset.sigs.k8s.io/jobset-name: fit, jobset.sigs.k8s.io/replicatedjob-name: trainer, jobset.sigs.k8s.io/job-index: '1', batch.kubernetes.io/job-name: fit-trainer-1,
    batch.kubernetes.io/job-completion-index: '0'}
  ownerReferences:
  - {apiVersion: batch/v1, kind: Job, name: fit-trainer-1, uid: uid-job-trainer-1, controller: true}
spec:
  schedulerName: kai-scheduler
  restartPolicy: Never
  containers:
  - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: fit-trainer-1-1-
  name: fit-trainer-1-1-g6rt4
  uid: uid-pod-g6rt4
  labels: {jobset.sigs.k8s.io/jobset-name: fit, jobset.sigs.k8s.io/replicatedjob-name: trainer, jobset.sigs.k8s.io/job-index: '1', batch.kubernetes.io/job-name: fit-trainer-1,
    batch.kubernetes.io/job-completion-index: '1'}
  ownerReferences:
  - {apiVersion: batch/v1, kind: Job, name: fit-trainer-1, uid: uid-job-trainer-1, controller: true}
spec:
  schedulerName: kai-scheduler
  restartPolicy: Never
  containers:
  - {name: main, image: pause}
---
expected:
  podGroups:
    pg-fit-uid-jobset-fit:
      labels: {kai.scheduler/queue: team-a}
      owners:
      - {apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, name: fit, uid: uid-jobset-fit}
      spec:
        minSubGroup: 2
        priorityClassName: train
        queue: team-a
        subGroups:
        - {minSubGroup: 1, name: driver}
        - {minMember: 1, name: driver-replica-0, parent: driver}
        - {minSubGroup: 2, name: trainer}
        - {minMember: 2, name: trainer-replica-0, parent: trainer}
        - {minMember: 2, name: trainer-replica-1, parent: trainer}
      topOwner: {group: jobset.x-k8s.io, kind: JobSet, name: fit, uid: uid-jobset-fit, version: v1alpha2}
  pods:
    fit-driver-0-0-b7kq2: {podGroup: pg-fit-uid-jobset-fit, subGroup: driver-replica-0}
    fit-trainer-0-0-c4xw9: {podGroup: pg-fit-uid-jobset-fit, subGroup: trainer-replica-0}
    fit-trainer-0-1-d9mz5: {podGroup: pg-fit-uid-jobset-fit, subGroup: trainer-replica-0}
    fit-trainer-1-0-f2pv8: {podGroup: pg-fit-uid-jobset-fit, subGroup: trainer-replica-1}
    fit-trainer-1-1-g6rt4: {podGroup: pg-fit-uid-jobset-fit, subGroup: trainer-replica-1}
