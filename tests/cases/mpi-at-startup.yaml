apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: ring
  uid: uid-mpijob-ring
  labels: {kai.scheduler/queue: team-a}
spec:
  mpiReplicaSpecs:
    Launcher: {replicas: 1}
    Worker: {replicas: 2}
---
apiVersion: v1
kind: Pod
metadata:
  name: ring-worker-0
  uid: uid-pod-ring-worker-0
  labels: {training.kubeflow.org/operator-name: mpi-operator, training.kubeflow.org/job-name: ring, training.kubeflow.org/job-role: worker, training.kubeflow.org/replica-index: '0'}
  ownerReferences:
  - {apiVersion: kubeflow.org/v2beta1, kind: MPIJob, name: ring, uid: uid-mpijob-ring, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: ring-worker-1
  uid: uid-pod-ring-worker-1
  labels: {training.kubeflow.org/operator-name: mpi-operator, training.kubeflow.org/job-name: ring, training.kubeflow.org/job-role: worker, training.kubeflow.org/replica-index: '1'}
  ownerReferences:
  - {apiVersion: kubeflow.org/v2beta1, kind: MPIJob, name: ring, uid: uid-mpijob-ring, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: ring-launcher
  uid: uid-job-ring-launcher
  labels: {app: ring}
  ownerReferences:
  - {apiVersion: kubeflow.org/v2beta1, kind: MPIJob, name: ring, uid: uid-mpijob-ring, controller: true}
spec:
  template:
    metadata:
      labels: {training.kubeflow.org/operator-name: mpi-operator, training.kubeflow.org/job-name: ring, training.kubeflow.org/job-role: launcher}
    spec:
      schedulerName: kai-scheduler
      restartPolicy: Never
      containers:
      - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: ring-launcher-bbbbb
  generateName: ring-launcher-
  uid: uid-pod-ring-launcher-bbbbb
  labels: {training.kubeflow.org/operator-name: mpi-operator, training.kubeflow.org/job-name: ring, training.kubeflow.org/job-role: launcher,
    batch.kubernetes.io/job-name: ring-launcher, batch.kubernetes.io/controller-uid: uid-job-ring-launcher, job-name: ring-launcher, controller-uid: uid-job-ring-launcher}
  ownerReferences:
  - {apiVersion: batch/v1, kind: Job, name: ring-launcher, uid: uid-job-ring-launcher, controller: true}
spec:
  schedulerName: kai-scheduler
  restartPolicy: Never
  containers:
  - {name: main, image: busybox}
---
expected:
  podGroups:
    pg-ring-uid-mpijob-ring:
      labels: {kai.scheduler/queue: team-a}
      owners:
      - {apiVersion: kubeflow.org/v2beta1, kind: MPIJob, name: ring, uid: uid-mpijob-ring}
      spec: {minMember: 3, priorityClassName: train, queue: team-a}
      topOwner: {group: kubeflow.org, kind: MPIJob, name: ring, uid: uid-mpijob-ring, version: v2beta1}
  pods:
    ring-launcher-bbbbb: {podGroup: pg-ring-uid-mpijob-ring}
    ring-worker-0: {podGroup: pg-ring-uid-mpijob-ring}
    ring-worker-1: {podGroup: pg-ring-uid-mpijob-ring}
