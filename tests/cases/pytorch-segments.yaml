apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: shards
  uid: uid-pytorchjob-shards
  labels: {kai.scheduler/queue: team-a}
  annotations: {kai.scheduler/topology: fabric, kai.scheduler/topology-required-placement: zone}
spec:
  pytorchReplicaSpecs:
    Master: {replicas: 1}
    Worker:
      replicas: 5
      template:
        metadata:
          annotations: {kai.scheduler/segment-size: '2', kai.scheduler/segment-topology-required-placement: rack}
        spec:
          schedulerName: kai-scheduler
          containers:
          - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: shards-master-0
  uid: uid-pod-shards-master-0
  labels: {training.kubeflow.org/operator-name: pytorchjob-controller, training.kubeflow.org/job-name: shards, training.kubeflow.org/replica-type: master,
    training.kubeflow.org/replica-index: '0', training.kubeflow.org/job-role: master}
  ownerReferences:
  - {apiVersion: kubeflow.org/v1, kind: PyTorchJob, name: shards, uid: uid-pytorchjob-shards, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: shards-worker-0
  uid: uid-pod-shards-worker-0
  labels: {training.kubeflow.org/operator-name: pytorchjob-controller, training.kubeflow.org/job-name: shards, training.kubeflow.org/replica-type: worker,
    training.kubeflow.org/replica-index: '0'}
  annotations: {kai.scheduler/segment-size: '2', kai.scheduler/segment-topology-required-placement: rack}
  ownerReferences:
  - {apiVersion: kubeflow.org/v1, kind: PyTorchJob, name: shards, uid: uid-pytorchjob-shards, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: shards-worker-1
  uid: uid-pod-shards-worker-1
  labels: {training.kubeflow.org/operator-name: pytorchjob-controller, training.kubeflow.org/job-name: shards, training.kubeflow.org/replica-type: worker,
    training.kubeflow.org/replica-index: '1'}
  annotations: {kai.scheduler/segment-size: '2', kai.scheduler/segment-topology-required-placement: rack}
  ownerReferences:
  - {apiVersion: kubeflow.org/v1, kind: PyTorchJob, name: shards, uid: uid-pytorchjob-shards, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: shards-worker-2
  uid: uid-pod-shards-worker-2
  labels: {training.kubeflow.org/operator-name: pytorchjob-controller, training.kubeflow.org/job-name: shards, training.kubeflow.org/replica-type: worker,
    training.kubeflow.org/replica-index: '2'}
  annotations: {kai.scheduler/segment-size: '2', kai.scheduler/segment-topology-required-placement: rack}
  ownerReferences:
  - {apiVersion: kubeflow.org/v1, kind: PyTorchJob, name: shards, uid: uid-pytorchjob-shards, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: shards-worker-3
  uid: uid-pod-shards-worker-3
  labels: {training.kubeflow.org/operator-name: pytorchjob-controller, training.kubeflow.org/job-name: shards, training.kubeflow.org/replica-type: worker,
    training.kubeflow.org/replica-index: '3'}
  annotations: {kai.scheduler/segment-size: '2', kai.scheduler/segment-topology-required-placement: rack}
  ownerReferences:
  - {apiVersion: kubeflow.org/v1, kind: PyTorchJob, name: shards, uid: uid-pytorchjob-shards, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: shards-worker-4
  uid: uid-pod-shards-worker-4
  labels: {training.kubeflow.org/operator-name: pytorchjob-controller, training.kubeflow.org/job-name: shards, training.kubeflow.org/replica-type: worker,
    training.kubeflow.org/replica-index: '4'}
  annotations: {kai.scheduler/segment-size: '2', kai.scheduler/segment-topology-required-placement: rack}
  ownerReferences:
  - {apiVersion: kubeflow.org/v1, kind: PyTorchJob, name: shards, uid: uid-pytorchjob-shards, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
expected:
  podGroups:
    pg-shards-uid-pytorchjob-shards:
      annotations: {kai.scheduler/topology: fabric, kai.scheduler/topology-required-placement: zone}
      labels: {kai.scheduler/queue: team-a}
      owners:
      - {apiVersion: kubeflow.org/v1, kind: PyTorchJob, name: shards, uid: uid-pytorchjob-shards}
      spec:
        minMember: 6
        priorityClassName: train
        queue: team-a
        subGroups:
        - {minMember: 1, name: master}
        - {minSubGroup: 3, name: worker}
        - minMember: 2
          name: worker-0
          parent: worker
          topologyConstraint: {requiredTopologyLevel: rack, topology: fabric}
        - minMember: 2
          name: worker-1
          parent: worker
          topologyConstraint: {requiredTopologyLevel: rack, topology: fabric}
        - minMember: 1
          name: worker-2
          parent: worker
          topologyConstraint: {requiredTopologyLevel: rack, topology: fabric}
        topologyConstraint: {requiredTopologyLevel: zone, topology: fabric}
      topOwner: {group: kubeflow.org, kind: PyTorchJob, name: shards, uid: uid-pytorchjob-shards, version: v1}
  pods:
    shards-master-0: {podGroup: pg-shards-uid-pytorchjob-shards, subGroup: master}
    shards-worker-0: {podGroup: pg-shards-uid-pytorchjob-shards, subGroup: worker-0}
    shards-worker-1: {podGroup: pg-shards-uid-pytorchjob-shards, subGroup: worker-0}
    shards-worker-2: {podGroup: pg-shards-uid-pytorchjob-shards, subGroup: worker-1}
    shards-worker-3: {podGroup: pg-shards-uid-pytorchjob-shards, subGroup: worker-1}
    shards-worker-4: {podGroup: pg-shards-uid-pytorchjob-shards, subGroup: worker-2}
