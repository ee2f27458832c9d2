apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: bands
  uid: uid-pytorchjob-bands
  labels: {kai.scheduler/queue: team-a}
spec:
  elasticPolicy: {minReplicas: 4, maxReplicas: 9}
  pytorchReplicaSpecs:
    Worker:
      replicas: 9
      template:
        metadata:
          annotations: {kai.scheduler/segment-size: '3'}
        spec:
          schedulerName: kai-scheduler
          containers:
          - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: bands-worker-0
  uid: uid-pod-bands-worker-0
  labels: {training.kubeflow.org/operator-name: pytorchjob-controller, training.kubeflow.org/job-name: bands, training.kubeflow.org/replica-type: worker,
    training.kubeflow.org/replica-index: '0', training.kubeflow.org/job-role: master}
  annotations: {kai.scheduler/segment-size: '3'}
  ownerReferences:
  - {apiVersion: kubeflow.org/v1, kind: PyTorchJob, name: bands, uid: uid-pytorchjob-bands, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: bands-worker-4
  uid: uid-pod-bands-worker-4
  labels: {training.kubeflow.org/operator-name: pytorchjob-controller, training.kubeflow.org/job-name: bands, training.kubeflow.org/replica-type: worker,
    training.kubeflow.org/replica-index: '4'}
  annotations: {kai.scheduler/segment-size: '3'}
  ownerReferences:
  - {apiVersion: kubeflow.org/v1, kind: PyTorchJob, name: bands, uid: uid-pytorchjob-bands, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: bands-worker-8
  uid: uid-pod-bands-worker-8
  labels: {training.kubeflow.org/operator-name: pytorchjob-controller, training.kubeflow.org/job-name: bands, training.kubeflow.org/replica-type: worker,
    training.kubeflow.org/replica-index: '8'}
  annotations: {kai.scheduler/segment-size: '3'}
  ownerReferences:
  - {apiVersion: kubeflow.org/v1, kind: PyTorchJob, name: bands, uid: uid-pytorchjob-bands, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
expected:
  podGroups:
    pg-bands-uid-pytorchjob-bands:
      labels: {kai.scheduler/queue: team-a}
      owners:
      - {apiVersion: kubeflow.org/v1, kind: PyTorchJob, name: bands, uid: uid-pytorchjob-bands}
      spec:
        minMember: 4
        priorityClassName: train
        queue: team-a
        subGroups:
        - {minSubGroup: 3, name: worker}
        - {minMember: 3, name: worker-0, parent: worker}
        - {minMember: 3, name: worker-1, parent: worker}
        - {minMember: 0, name: worker-2, parent: worker}
      topOwner: {group: kubeflow.org, kind: PyTorchJob, name: bands, uid: uid-pytorchjob-bands, version: v1}
  pods:
    bands-worker-0: {podGroup: pg-bands-uid-pytorchjob-bands, subGroup: worker-0}
    bands-worker-4: {podGroup: pg-bands-uid-pytorchjob-bands, subGroup: worker-1}
    bands-worker-8: {podGroup: pg-bands-uid-pytorchjob-bands, subGroup: worker-2}
