apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: sim
  uid: uid-jobset-sim
  annotations: {kai.scheduler/batch-min-member: '1', kai.scheduler/topology: dc-fabric, kai.scheduler/topology-preferred-placement: topology.kubernetes.io/zone}
spec:
  startupPolicy: {startupPolicyOrder: AnyOrder}
  replicatedJobs:
  - name: head
    replicas: 1
    template:
      spec: {parallelism: 1, completions: 1}
  - name: rank
    replicas: 2
    template:
      metadata:
        annotations: {kai.scheduler/batch-min-member: '1', kai.scheduler/topology: dc-fabric, kai.scheduler/topology-required-placement: example.com/rack}
      spec: {parallelism: 2, completions: 2}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: sim-head-0
  uid: uid-job-head-0
  ownerReferences:
  - {apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, name: sim, uid: uid-jobset-sim, controller: true}
spec:
  completionMode: Indexed
  parallelism: 1
  completions: 1
  template:
    metadata:
      labels: {jobset.sigs.k8s.io/jobset-name: sim, jobset.sigs.k8s.io/replicatedjob-name: head, jobset.sigs.k8s.io/job-index: '0'}
    spec:
      schedulerName: kai-scheduler
      restartPolicy: Never
      containers:
      - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: sim-head-0-0-
  name: sim-head-0-0-b7kq2
  uid: uid-pod-b7kq2
  labels: {jobset.sigs.k8s.io/jobset-name: sim, jobset.sigs.k8s.io/replicatedjob-name: head, jobset.sigs.k8s.io/job-index: '0', batch.kubernetes.io/job-name: sim-head-0,
    batch.kubernetes.io/job-completion-index: '0'}
  ownerReferences:
  - {apiVersion: batch/v1, kind: Job, name: sim-head-0, uid: uid-job-head-0, controller: true}
spec:
  schedulerName: kai-scheduler
  restartPolicy: Never
  containers:
  - {name: main, image: pause}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: sim-rank-0
  uid: uid-job-rank-0
  annotations: {kai.scheduler/batch-min-member: '1', kai.scheduler/topology: dc-fabric, kai.scheduler/topology-required-placement: example.com/rack}
  ownerReferences:
  - {apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, name: sim, uid: uid-jobset-sim, controller: true}
spec:
  completionMode: Indexed
  parallelism: 2
  completions: 2
  template:
    metadata:
      labels: {jobset.sigs.k8s.io/jobset-name: sim, jobset.sigs.k8s.io/replicatedjob-name: rank, jobset.sigs.k8s.io/job-index: '0'}
    spec:
      schedulerName: kai-scheduler
      restartPolicy: Never
      containers:
      - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: sim-rank-0-0-
  name: sim-rank-0-0-c4xw9
  uid: uid-pod-c4xw9
  labels: {jobset.sigs.k8s.io/jobset-name: sim, jobset.sigs.k8s.io/replicatedjob-name: rank, jobset.sigs.k8s.io/job-index: '0', batch.kubernetes.io/job-name: sim-rank-0,
    batch.kubernetes.io/job-completion-index: '0'}
  ownerReferences:
  - {apiVersion: batch/v1, kind: Job, name: sim-rank-0, uid: uid-job-rank-0, controller: true}
spec:
  schedulerName: kai-scheduler
  restartPolicy: Never
  containers:
  - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: sim-rank-0-1-
  name: sim-rank-0-1-d9mz5
  uid: uid-pod-d9mz5
  labels: {jobset.sigs.k8s.io/jobset-name: sim, jobset.sigs.k8s.io/replicatedjob-name: rank, jobset.sigs.k8s.io/job-index: '0', batch.kubernetes.io/job-name: sim-rank-0,
    batch.kubernetes.io/job-completion-index: '1'}
  ownerReferences:
  - {apiVersion: batch/v1, kind: Job, name: sim-rank-0, uid: uid-job-rank-0, controller: true}
spec:
  schedulerName: kai-scheduler
  restartPolicy: Never
  containers:
  - {name: main, image: pause}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: sim-rank-1
  uid: uid-job-rank-1
  annotations: {kai.scheduler/batch-min-member: '1', kai.scheduler/topology: dc-fabric, kai.scheduler/topology-required-placement: example.com/rack}
  ownerReferences:
  - {apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, name: sim, uid: uid-jobset-sim, controller: true}
spec:
  completionMode: Indexed
  parallelism: 2
  completions: 2
  template:
    metadata:
      labels: {jobset.sigs.k8s.io/jobset-name: sim, jobset.sigs.k8s.io/replicatedjob-name: rank, jobset.sigs.k8s.io/job-index: '1'}
    spec:
      schedulerName: kai-scheduler
      restartPolicy: Never
      containers:
      - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: sim-rank-1-0-
  name: sim-rank-1-0-f2pv8
  uid: uid-pod-f2pv8
  labels: {jobset.sigs.k8s.io/jobset-name: sim, jobset.sigs.k8s.io/replicatedjob-name: rank, jobset.sigs.k8s.io/job-index: '1', batch.kubernetes.io/job-name: sim-rank-1,
    batch.kubernetes.io/job-completion-index: '0'}
  ownerReferences:
  - {apiVersion: batch/v1, kind: Job, name: sim-rank-1, uid: uid-job-rank-1, controller: true}
spec:
  schedulerName: kai-scheduler
  restartPolicy: Never
  containers:
  - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: sim-rank-1-1-
  name: sim-rank-1-1-g6rt4
  uid: uid-pod-g6rt4
  labels: {jobset.sigs.k8s.io/jobset-name: sim, jobset.sigs.k8s.io/replicatedjob-name: rank, jobset.sigs.k8s.io/job-index: '1', batch.kubernetes.io/job-name: sim-rank-1,
    batch.kubernetes.io/job-completion-index: '1'}
  ownerReferences:
  - {apiVersion: batch/v1, kind: Job, name: sim-rank-1, uid: uid-job-rank-1, controller: true}
spec:
  schedulerName: kai-scheduler
  restartPolicy: Never
  containers:
  - {name: main, image: pause}
---
expected:
  podGroups:
    pg-sim-uid-jobset-sim:
      annotations: {kai.scheduler/batch-min-member: '1', kai.scheduler/topology: dc-fabric, kai.scheduler/topology-preferred-placement: topology.kubernetes.io/zone}
      owners:
      - {apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, name: sim, uid: uid-jobset-sim}
      spec:
        minSubGroup: 1
        priorityClassName: train
        queue: default-queue
        subGroups:
        - {minSubGroup: 1, name: head}
        - {minMember: 1, name: head-replica-0, parent: head}
        - {minSubGroup: 2, name: rank}
        - minMember: 1
          name: rank-replica-0
          parent: rank
          topologyConstraint: {requiredTopologyLevel: example.com/rack, topology: dc-fabric}
        - minMember: 1
          name: rank-replica-1
          parent: rank
          topologyConstraint: {requiredTopologyLevel: example.com/rack, topology: dc-fabric}
        topologyConstraint: {preferredTopologyLevel: topology.kubernetes.io/zone, topology: dc-fabric}
      topOwner: {group: jobset.x-k8s.io, kind: JobSet, name: sim, uid: uid-jobset-sim, version: v1alpha2}
  pods:
    sim-head-0-0-b7kq2: {podGroup: pg-sim-uid-jobset-sim, subGroup: head-replica-0}
    sim-rank-0-0-c4xw9: {podGroup: pg-sim-uid-jobset-sim, subGroup: rank-replica-0}
    sim-rank-0-1-d9mz5: {podGroup: pg-sim-uid-jobset-sim, subGroup: rank-replica-0}
    sim-rank-1-0-f2pv8: {podGroup: pg-sim-uid-jobset-sim, subGroup: rank-replica-1}
    sim-rank-1-1-g6rt4: {podGroup: pg-sim-uid-jobset-sim, subGroup: rank-replica-1}
