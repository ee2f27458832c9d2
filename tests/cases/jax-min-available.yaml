apiVersion: kubeflow.org/v1
kind: JAXJob
metadata:
  name: diffuse
  uid: uid-jaxjob-diffuse
  labels: {kai.scheduler/queue: team-a}
spec:
  runPolicy:
    schedulingPolicy: {minAvailable: 2}
  jaxReplicaSpecs:
    Worker: {replicas: 3}
---
apiVersion: v1
kind: Pod
metadata:
  name: diffuse-worker-0
  uid: uid-pod-diffuse-worker-0
  labels: {training.kubeflow.org/operator-name: jaxjob-controller, training.kubeflow.org/job-name: diffuse, training.kubeflow.org/replica-type: worker,
    training.kubeflow.org/replica-index: '0'}
  ownerReferences:
  - {apiVersion: kubeflow.org/v1, kind: JAXJob, name: diffuse, uid: uid-jaxjob-diffuse, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: diffuse-worker-1
  uid: uid-pod-diffuse-worker-1
  labels: {training.kubeflow.org/operator-name: jaxjob-controller, training.kubeflow.org/job-name: diffuse, training.kubeflow.org/replica-type: worker,
    training.kubeflow.org/replica-index: '1'}
  ownerReferences:
  - {apiVersion: kubeflow.org/v1, kind: JAXJob, name: diffuse, uid: uid-jaxjob-diffuse, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: diffuse-worker-2
  uid: uid-pod-diffuse-worker-2
  labels: {training.kubeflow.org/operator-name: jaxjob-controller, training.kubeflow.org/job-name: diffuse, training.kubeflow.org/replica-type: worker,
    training.kubeflow.org/replica-index: '2'}
  ownerReferences:
  - {apiVersion: kubeflow.org/v1, kind: JAXJob, name: diffuse, uid: uid-jaxjob-diffuse, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
expected:
  podGroups:
    pg-diffuse-uid-jaxjob-diffuse:
      labels: {kai.scheduler/queue: team-a}
      owners:
      - {apiVersion: kubeflow.org/v1, kind: JAXJob, name: diffuse, uid: uid-jaxjob-diffuse}
      spec: {minMember: 2, priorityClassName: train, queue: team-a}
      topOwner: {group: kubeflow.org, kind: JAXJob, name: diffuse, uid: uid-jaxjob-diffuse, version: v1}
  pods:
    diffuse-worker-0: {podGroup: pg-diffuse-uid-jaxjob-diffuse}
    diffuse-worker-1: {podGroup: pg-diffuse-uid-jaxjob-diffuse}
    diffuse-worker-2: {podGroup: pg-diffuse-uid-jaxjob-diffuse}
