apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: grow
  uid: uid-pytorchjob-grow
  labels: {kai.scheduler/queue: team-a}
spec:
  pytorchReplicaSpecs:
    Master: {replicas: 1}
    Worker: {replicas: 1}
---
apiVersion: v1
kind: Pod
metadata:
  name: grow-master-0
  uid: uid-pod-grow-master-0
  labels: {training.kubeflow.org/operator-name: pytorchjob-controller, training.kubeflow.org/job-name: grow, training.kubeflow.org/replica-type: master,
    training.kubeflow.org/replica-index: '0', training.kubeflow.org/job-role: master}
  ownerReferences:
  - {apiVersion: kubeflow.org/v1, kind: PyTorchJob, name: grow, uid: uid-pytorchjob-grow, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: grow-worker-0
  uid: uid-pod-grow-worker-0
  labels: {training.kubeflow.org/operator-name: pytorchjob-controller, training.kubeflow.org/job-name: grow, training.kubeflow.org/replica-type: worker,
    training.kubeflow.org/replica-index: '0'}
  ownerReferences:
  - {apiVersion: kubeflow.org/v1, kind: PyTorchJob, name: grow, uid: uid-pytorchjob-grow, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata: {name: grow, uid: uid-pytorchjob-grow}
spec:
  pytorchReplicaSpecs:
    Worker: {replicas: 3}
---
apiVersion: v1
kind: Pod
metadata:
  name: grow-worker-1
  uid: uid-pod-grow-worker-1
  labels: {training.kubeflow.org/operator-name: pytorchjob-controller, training.kubeflow.org/job-name: grow, training.kubeflow.org/replica-type: worker,
    training.kubeflow.org/replica-index: '1'}
  ownerReferences:
  - {apiVersion: kubeflow.org/v1, kind: PyTorchJob, name: grow, uid: uid-pytorchjob-grow, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: grow-worker-2
  uid: uid-pod-grow-worker-2
  labels: {training.kubeflow.org/operator-name: pytorchjob-controller, training.kubeflow.org/job-name: grow, training.kubeflow.org/replica-type: worker,
    training.kubeflow.org/replica-index: '2'}
  ownerReferences:
  - {apiVersion: kubeflow.org/v1, kind: PyTorchJob, name: grow, uid: uid-pytorchjob-grow, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
expected:
  podGroups:
    pg-grow-uid-pytorchjob-grow:
      labels: {kai.scheduler/queue: team-a}
      owners:
      - {apiVersion: kubeflow.org/v1, kind: PyTorchJob, name: grow, uid: uid-pytorchjob-grow}
      spec:
        minMember: 4
        priorityClassName: train
        queue: team-a
        subGroups:
        - {minMember: 1, name: master}
        - {minMember: 3, name: worker}
      topOwner: {group: kubeflow.org, kind: PyTorchJob, name: grow, uid: uid-pytorchjob-grow, version: v1}
  pods:
    grow-master-0: {podGroup: pg-grow-uid-pytorchjob-grow, subGroup: master}
    grow-worker-0: {podGroup: pg-grow-uid-pytorchjob-grow, subGroup: worker}
    grow-worker-1: {podGroup: pg-grow-uid-pytorchjob-grow, subGroup: worker}
    grow-worker-2: {podGroup: pg-grow-uid-pytorchjob-grow, subGroup: worker}
