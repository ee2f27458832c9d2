apiVersion: kubeflow.org/v1beta1
kind: Notebook
metadata:
  name: lab
  uid: uid-notebook-lab
  labels: {kai.scheduler/queue: team-a}
spec:
  template:
    spec:
      schedulerName: kai-scheduler
      containers:
      - {name: main, image: busybox}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: lab
  uid: uid-sts-lab
  ownerReferences:
  - {apiVersion: kubeflow.org/v1beta1, kind: Notebook, name: lab, uid: uid-notebook-lab, controller: true}
spec:
  replicas: 1
  selector:
    matchLabels: {statefulset: lab}
  template:
    metadata:
      labels: {statefulset: lab, notebook-name: lab}
    spec:
      schedulerName: kai-scheduler
      containers:
      - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: lab-0
  uid: uid-pod-lab-0
  labels: {statefulset: lab, notebook-name: lab, statefulset.kubernetes.io/pod-name: lab-0, apps.kubernetes.io/pod-index: '0', controller-revision-hash: lab-7c9d5b}
  ownerReferences:
  - {apiVersion: apps/v1, kind: StatefulSet, name: lab, uid: uid-sts-lab, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
expected:
  podGroups:
    pg-lab-uid-notebook-lab:
      labels: {kai.scheduler/queue: team-a}
      owners:
      - {apiVersion: kubeflow.org/v1beta1, kind: Notebook, name: lab, uid: uid-notebook-lab}
      spec: {minMember: 1, priorityClassName: build, queue: team-a}
      topOwner: {group: kubeflow.org, kind: Notebook, name: lab, uid: uid-notebook-lab, version: v1beta1}
  pods:
    lab-0: {podGroup: pg-lab-uid-notebook-lab}
