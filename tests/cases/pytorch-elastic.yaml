apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: stretch
  uid: uid-pytorchjob-stretch
  labels: {kai.scheduler/queue: team-a}
spec:
  elasticPolicy: {minReplicas: 2, maxReplicas: 6}
  pytorchReplicaSpecs:
    Worker: {replicas: 4}
---
apiVersion: v1
kind: Pod
metadata:
  name: stretch-worker-0
  uid: uid-pod-stretch-worker-0
  labels: {training.kubeflow.org/operator-name: pytorchjob-controller, training.kubeflow.org/job-name: stretch, training.kubeflow.org/replica-type: worker,
    training.kubeflow.org/replica-index: '0', training.kubeflow.org/job-role: master}
  ownerReferences:
  - {apiVersion: kubeflow.org/v1, kind: PyTorchJob, name: stretch, uid: uid-pytorchjob-stretch, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: stretch-worker-1
  uid: uid-pod-stretch-worker-1
  labels: {training.kubeflow.org/operator-name: pytorchjob-controller, training.kubeflow.org/job-name: stretch, training.kubeflow.org/replica-type: worker,
    training.kubeflow.org/replica-index: '1'}
  ownerReferences:
  - {apiVersion: kubeflow.org/v1, kind: PyTorchJob, name: stretch, uid: uid-pytorchjob-stretch, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: stretch-worker-2
  uid: uid-pod-stretch-worker-2
  labels: {training.kubeflow.org/operator-name: pytorchjob-controller, training.kubeflow.org/job-name: stretch, training.kubeflow.org/replica-type: worker,
    training.kubeflow.org/replica-index: '2'}
  ownerReferences:
  - {apiVersion: kubeflow.org/v1, kind: PyTorchJob, name: stretch, uid: uid-pytorchjob-stretch, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
expected:
  podGroups:
    pg-stretch-uid-pytorchjob-stretch:
      labels: {kai.scheduler/queue: team-a}
      owners:
      - {apiVersion: kubeflow.org/v1, kind: PyTorchJob, name: stretch, uid: uid-pytorchjob-stretch}
      spec:
        minMember: 2
        priorityClassName: train
        queue: team-a
        subGroups:
        - {minMember: 2, name: worker}
      topOwner: {group: kubeflow.org, kind: PyTorchJob, name: stretch, uid: uid-pytorchjob-stretch, version: v1}
  pods:
    stretch-worker-0: {podGroup: pg-stretch-uid-pytorchjob-stretch, subGroup: worker}
    stretch-worker-1: {podGroup: pg-stretch-uid-pytorchjob-stretch, subGroup: worker}
    stretch-worker-2: {podGroup: pg-stretch-uid-pytorchjob-stretch, subGroup: worker}
