apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: mesh
  uid: uid-mpijob-mesh
  labels: {kai.scheduler/queue: team-a}
spec:
  launcherCreationPolicy: WaitForWorkersReady
  mpiReplicaSpecs:
    Launcher: {replicas: 1}
    Worker: {replicas: 3}
---
apiVersion: v1
kind: Pod
metadata:
  name: mesh-worker-0
  uid: uid-pod-mesh-worker-0
  labels: {training.kubeflow.org/operator-name: mpi-operator, training.kubeflow.org/job-name: mesh, training.kubeflow.org/job-role: worker, training.kubeflow.org/replica-index: '0'}
  ownerReferences:
  - {apiVersion: kubeflow.org/v2beta1, kind: MPIJob, name: mesh, uid: uid-mpijob-mesh, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: mesh-worker-1
  uid: uid-pod-mesh-worker-1
  labels: {training.kubeflow.org/operator-name: mpi-operator, training.kubeflow.org/job-name: mesh, training.kubeflow.org/job-role: worker, training.kubeflow.org/replica-index: '1'}
  ownerReferences:
  - {apiVersion: kubeflow.org/v2beta1, kind: MPIJob, name: mesh, uid: uid-mpijob-mesh, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: mesh-worker-2
  uid: uid-pod-mesh-worker-2
  labels: {training.kubeflow.org/operator-name: mpi-operator, training.kubeflow.org/job-name: mesh, training.kubeflow.org/job-role: worker, training.kubeflow.org/replica-index: '2'}
  ownerReferences:
  - {apiVersion: kubeflow.org/v2beta1, kind: MPIJob, name: mesh, uid: uid-mpijob-mesh, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
expected:
  podGroups:
    pg-mesh-uid-mpijob-mesh:
      labels: {kai.scheduler/queue: team-a}
      owners:
      - {apiVersion: kubeflow.org/v2beta1, kind: MPIJob, name: mesh, uid: uid-mpijob-mesh}
      spec: {minMember: 3, priorityClassName: train, queue: team-a}
      topOwner: {group: kubeflow.org, kind: MPIJob, name: mesh, uid: uid-mpijob-mesh, version: v2beta1}
  pods:
    mesh-worker-0: {podGroup: pg-mesh-uid-mpijob-mesh}
    mesh-worker-1: {podGroup: pg-mesh-uid-mpijob-mesh}
    mesh-worker-2: {podGroup: pg-mesh-uid-mpijob-mesh}
