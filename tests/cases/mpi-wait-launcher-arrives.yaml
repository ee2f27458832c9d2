apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: torus
  uid: uid-mpijob-torus
  labels: {kai.scheduler/queue: team-a}
spec:
  launcherCreationPolicy: WaitForWorkersReady
  mpiReplicaSpecs:
    Launcher: {replicas: 1}
    Worker: {replicas: 2}
---
apiVersion: v1
kind: Pod
metadata:
  name: torus-worker-0
  uid: uid-pod-torus-worker-0
  labels: {training.kubeflow.org/operator-name: mpi-operator, training.kubeflow.org/job-name: torus, training.kubeflow.org/job-role: worker, training.kubeflow.org/replica-index: '0'}
  ownerReferences:
  - {apiVersion: kubeflow.org/v2beta1, kind: MPIJob, name: torus, uid: uid-mpijob-torus, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: torus-worker-1
  uid: uid-pod-torus-worker-1
  labels: {training.kubeflow.org/operator-name: mpi-operator, training.kubeflow.org/job-name: torus, training.kubeflow.org/job-role: worker, training.kubeflow.org/replica-index: '1'}
  ownerReferences:
  - {apiVersion: kubeflow.org/v2beta1, kind: MPIJob, name: torus, uid: uid-mpijob-torus, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: torus-launcher
  uid: uid-job-torus-launcher
  labels: {app: torus}
  ownerReferences:
  - {apiVersion: kubeflow.org/v2beta1, kind: MPIJob, name: torus, uid: uid-mpijob-torus, controller: true}
spec:
  template:
    metadata:
      labels: {training.kubeflow.org/operator-name: mpi-operator, training.kubeflow.org/job-name: torus, training.kubeflow.org/job-role: launcher}
    spec:
      schedulerName: kai-scheduler
      restartPolicy: Never
      containers:
      - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: torus-launcher-bbbbb
  generateName: torus-launcher-
  uid: uid-pod-torus-launcher-bbbbb
  labels: {training.kubeflow.org/operator-name: mpi-operator, training.kubeflow.org/job-name: torus, training.kubeflow.org/job-role: launcher,
    batch.kubernetes.io/job-name: torus-launcher, batch.kubernetes.io/controller-uid: uid-job-torus-launcher, job-name: torus-launcher, controller-uid: uid-job-torus-launcher}
  ownerReferences:
  - {apiVersion: batch/v1, kind: Job, name: torus-launcher, uid: uid-job-torus-launcher, controller: true}
spec:
  schedulerName: kai-scheduler
  restartPolicy: Never
  containers:
  - {name: main, image: busybox}
---
expected:
  podGroups:
    pg-torus-uid-mpijob-torus:
      labels: {kai.scheduler/queue: team-a}
      owners:
      - {apiVersion: kubeflow.org/v2beta1, kind: MPIJob, name: torus, uid: uid-mpijob-torus}
      spec: {minMember: 3, priorityClassName: train, queue: team-a}
      topOwner: {group: kubeflow.org, kind: MPIJob, name: torus, uid: uid-mpijob-torus, version: v2beta1}
  pods:
    torus-launcher-bbbbb: {podGroup: pg-torus-uid-mpijob-torus}
    torus-worker-0: {podGroup: pg-torus-uid-mpijob-torus}
    torus-worker-1: {podGroup: pg-torus-uid-mpijob-torus}
