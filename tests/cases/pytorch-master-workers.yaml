apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: vision
  uid: uid-pytorchjob-vision
  labels: {kai.scheduler/queue: team-a}
spec:
  pytorchReplicaSpecs:
    Master: {replicas: 1}
    Worker: {replicas: 2}
---
apiVersion: v1
kind: Pod
metadata:
  name: vision-master-0
  uid: uid-pod-vision-master-0
  labels: {training.kubeflow.org/operator-name: pytorchjob-controller, training.kubeflow.org/job-name: vision, training.kubeflow.org/replica-type: master,
    training.kubeflow.org/replica-index: '0', training.kubeflow.org/job-role: master}
  ownerReferences:
  - {apiVersion: kubeflow.org/v1, kind: PyTorchJob, name: vision, uid: uid-pytorchjob-vision, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: vision-worker-0
  uid: uid-pod-vision-worker-0
  labels: {training.kubeflow.org/operator-name: pytorchjob-controller, training.kubeflow.org/job-name: vision, training.kubeflow.org/replica-type: worker,
    training.kubeflow.org/replica-index: '0'}
  ownerReferences:
  - {apiVersion: kubeflow.org/v1, kind: PyTorchJob, name: vision, uid: uid-pytorchjob-vision, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: vision-worker-1
  uid: uid-pod-vision-worker-1
  labels: {training.kubeflow.org/operator-name: pytorchjob-controller, training.kubeflow.org/job-name: vision, training.kubeflow.org/replica-type: worker,
    training.kubeflow.org/replica-index: '1'}
  ownerReferences:
  - {apiVersion: kubeflow.org/v1, kind: PyTorchJob, name: vision, uid: uid-pytorchjob-vision, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
expected:
  podGroups:
    pg-vision-uid-pytorchjob-vision:
      labels: {kai.scheduler/queue: team-a}
      owners:
      - {apiVersion: kubeflow.org/v1, kind: PyTorchJob, name: vision, uid: uid-pytorchjob-vision}
      spec:
        minMember: 3
        priorityClassName: train
        queue: team-a
        subGroups:
        - {minMember: 1, name: master}
        - {minMember: 2, name: worker}
      topOwner: {group: kubeflow.org, kind: PyTorchJob, name: vision, uid: uid-pytorchjob-vision, version: v1}
  pods:
    vision-master-0: {podGroup: pg-vision-uid-pytorchjob-vision, subGroup: master}
    vision-worker-0: {podGroup: pg-vision-uid-pytorchjob-vision, subGroup: worker}
    vision-worker-1: {podGroup: pg-vision-uid-pytorchjob-vision, subGroup: worker}
