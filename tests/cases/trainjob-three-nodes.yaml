apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata:
  name: lora
  uid: uid-trainjob-lora
  labels: {kai.scheduler/queue: team-b, priorityClassName: build}
  annotations: {kai.scheduler/topology: dc-fabric, kai.scheduler/topology-required-placement: example.com/rack}
spec:
  runtimeRef: {name: site-runtime}
  trainer: {numNodes: 3}
---
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: lora
  uid: uid-jobset-lora
  ownerReferences:
  - {apiVersion: trainer.kubeflow.org/v1alpha1, kind: TrainJob, name: lora, uid: uid-trainjob-lora, controller: true}
spec:
  startupPolicy: {startupPolicyOrder: AnyOrder}
  replicatedJobs:
  - name: node
    replicas: 1
    template:
      spec: {parallelism: 3, completions: 3}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: lora-node-0
  uid: uid-job-node-0
  ownerReferences:
  - {apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, name: lora, uid: uid-jobset-lora, controller: true}
spec:
  completionMode: Indexed
  parallelism: 3
  completions: 3
  template:
    metadata:
      labels: {jobset.sigs.k8s.io/jobset-name: lora, jobset.sigs.k8s.io/replicatedjob-name: node, jobset.sigs.k8s.io/job-index: '0'}
    spec:
      schedulerName: kai-scheduler
      restartPolicy: Never
      containers:
      - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: lora-node-0-0-
  name: lora-node-0-0-b7kq2
  uid: uid-pod-b7kq2
  labels: {jobset.sigs.k8s.io/jobset-name: lora, jobset.sigs.k8s.io/replicatedjob-name: node, jobset.sigs.k8s.io/job-index: '0', batch.kubernetes.io/job-name: lora-node-0,
    batch.kubernetes.io/job-completion-index: '0'}
  ownerReferences:
  - {apiVersion: batch/v1, kind: Job, name: lora-node-0, uid: uid-job-node-0, controller: true}
spec:
  schedulerName: kai-scheduler
  restartPolicy: Never
  containers:
  - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: lora-node-0-1-
  name: lora-node-0-1-c4xw9
  uid: uid-pod-c4xw9
  labels: {jobset.sigs.k8s.io/jobset-name: lora, jobset.sigs.k8s.io/replicatedjob-name: node, jobset.sigs.k8s.io/job-index: '0', batch.kubernetes.io/job-name: lora-node-0,
    batch.kubernetes.io/job-completion-index: '1'}
  ownerReferences:
  - {apiVersion: batch/v1, kind: Job, name: lora-node-0, uid: uid-job-node-0, controller: true}
spec:
  schedulerName: kai-scheduler
  restartPolicy: Never
  containers:
  - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: lora-node-0-2-
  name: lora-node-0-2-d9mz5
  uid: uid-pod-d9mz5
  labels: {jobset.sigs.k8s.io/jobset-name: lora, jobset.sigs.k8s.io/replicatedjob-name: node, jobset.sigs.k8s.io/job-index: '0', batch.kubernetes.io/job-name: lora-node-0,
    batch.kubernetes.io/job-completion-index: '2'}
  ownerReferences:
  - {apiVersion: batch/v1, kind: Job, name: lora-node-0, uid: uid-job-node-0, controller: true}
spec:
  schedulerName: kai-scheduler
  restartPolicy: Never
  containers:
  - {name: main, image: pause}
---
expected:
  podGroups:
    pg-lora-uid-jobset-lora:
      annotations: {kai.scheduler/topology: dc-fabric, kai.scheduler/topology-required-placement: example.com/rack}
      labels: {kai.scheduler/queue: team-b, priorityClassName: build}
      owners:
      - {apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, name: lora, uid: uid-jobset-lora}
      spec:
        minSubGroup: 1
        priorityClassName: build
        queue: team-b
        subGroups:
        - {minSubGroup: 1, name: node}
        - {minMember: 3, name: node-replica-0, parent: node}
        topologyConstraint: {requiredTopologyLevel: example.com/rack, topology: dc-fabric}
      topOwner: {group: jobset.x-k8s.io, kind: JobSet, name: lora, uid: uid-jobset-lora, version: v1alpha2}
  pods:
    lora-node-0-0-b7kq2: {podGroup: pg-lora-uid-jobset-lora, subGroup: node-replica-0}
    lora-node-0-1-c4xw9: {podGroup: pg-lora-uid-jobset-lora, subGroup: node-replica-0}
    lora-node-0-2-d9mz5: {podGroup: pg-lora-uid-jobset-lora, subGroup: node-replica-0}
