apiVersion: kubeflow.org/v1
kind: TFJob
metadata:
  name: ranker
  uid: uid-tfjob-ranker
  labels: {kai.scheduler/queue: team-a}
spec:
  tfReplicaSpecs:
    Chief: {replicas: 1}
    PS: {replicas: 1}
    Worker: {replicas: 2}
---
apiVersion: v1
kind: Pod
metadata:
  name: ranker-chief-0
  uid: uid-pod-ranker-chief-0
  labels: {training.kubeflow.org/operator-name: tfjob-controller, training.kubeflow.org/job-name: ranker, training.kubeflow.org/replica-type: chief,
    training.kubeflow.org/replica-index: '0', training.kubeflow.org/job-role: master}
  ownerReferences:
  - {apiVersion: kubeflow.org/v1, kind: TFJob, name: ranker, uid: uid-tfjob-ranker, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: ranker-ps-0
  uid: uid-pod-ranker-ps-0
  labels: {training.kubeflow.org/operator-name: tfjob-controller, training.kubeflow.org/job-name: ranker, training.kubeflow.org/replica-type: ps,
    training.kubeflow.org/replica-index: '0'}
  ownerReferences:
  - {apiVersion: kubeflow.org/v1, kind: TFJob, name: ranker, uid: uid-tfjob-ranker, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: ranker-worker-0
  uid: uid-pod-ranker-worker-0
  labels: {training.kubeflow.org/operator-name: tfjob-controller, training.kubeflow.org/job-name: ranker, training.kubeflow.org/replica-type: worker,
    training.kubeflow.org/replica-index: '0'}
  ownerReferences:
  - {apiVersion: kubeflow.org/v1, kind: TFJob, name: ranker, uid: uid-tfjob-ranker, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: ranker-worker-1
  uid: uid-pod-ranker-worker-1
  labels: {training.kubeflow.org/operator-name: tfjob-controller, training.kubeflow.org/job-name: ranker, training.kubeflow.org/replica-type: worker,
    training.kubeflow.org/replica-index: '1'}
  ownerReferences:
  - {apiVersion: kubeflow.org/v1, kind: TFJob, name: ranker, uid: uid-tfjob-ranker, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
expected:
  podGroups:
    pg-ranker-uid-tfjob-ranker:
      labels: {kai.scheduler/queue: team-a}
      owners:
      - {apiVersion: kubeflow.org/v1, kind: TFJob, name: ranker, uid: uid-tfjob-ranker}
      spec: {minMember: 4, priorityClassName: train, queue: team-a}
      topOwner: {group: kubeflow.org, kind: TFJob, name: ranker, uid: uid-tfjob-ranker, version: v1}
  pods:
    ranker-chief-0: {podGroup: pg-ranker-uid-tfjob-ranker}
    ranker-ps-0: {podGroup: pg-ranker-uid-tfjob-ranker}
    ranker-worker-0: {podGroup: pg-ranker-uid-tfjob-ranker}
    ranker-worker-1: {podGroup: pg-ranker-uid-tfjob-ranker}
