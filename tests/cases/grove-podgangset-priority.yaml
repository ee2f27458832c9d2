apiVersion: grove.io/v1alpha1
kind: PodGangSet
metadata:
  name: cfd
  uid: uid-pcs-cfd
  labels: {cost-center: aero}
spec:
  replicas: 1
  template:
    priorityClassName: high-priority
    cliques:
    - name: solver
      spec: {replicas: 2, minAvailable: 2}
---
apiVersion: grove.io/v1alpha1
kind: PodClique
metadata:
  name: cfd-0-solver
  uid: uid-pclq-0-solver
  labels: {app.kubernetes.io/part-of: cfd, grove.io/podgang: cfd-0}
  ownerReferences:
  - {apiVersion: grove.io/v1alpha1, kind: PodGangSet, name: cfd, uid: uid-pcs-cfd, controller: true}
spec: {replicas: 2, minAvailable: 2}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: cfd-0-solver-
  name: cfd-0-solver-b7kq2
  uid: uid-pod-b7kq2
  labels: {app.kubernetes.io/part-of: cfd, grove.io/podgang: cfd-0, grove.io/podclique: cfd-0-solver, grove.io/podgangset-replica-index: '0'}
  ownerReferences:
  - {apiVersion: grove.io/v1alpha1, kind: PodClique, name: cfd-0-solver, uid: uid-pclq-0-solver, controller: true}
spec:
  schedulerName: kai-scheduler
  schedulingGates:
  - {name: grove.io/podgang-pending-creation}
  containers:
  - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: cfd-0-solver-
  name: cfd-0-solver-c4xw9
  uid: uid-pod-c4xw9
  labels: {app.kubernetes.io/part-of: cfd, grove.io/podgang: cfd-0, grove.io/podclique: cfd-0-solver, grove.io/podgangset-replica-index: '0'}
  ownerReferences:
  - {apiVersion: grove.io/v1alpha1, kind: PodClique, name: cfd-0-solver, uid: uid-pclq-0-solver, controller: true}
spec:
  schedulerName: kai-scheduler
  schedulingGates:
  - {name: grove.io/podgang-pending-creation}
  containers:
  - {name: main, image: pause}
---
apiVersion: scheduler.grove.io/v1alpha1
kind: PodGang
metadata:
  name: cfd-0
  uid: uid-gang-cfd-0
  labels: {app.kubernetes.io/part-of: cfd, app.kubernetes.io/component: podgang}
  ownerReferences:
  - {apiVersion: grove.io/v1alpha1, kind: PodGangSet, name: cfd, uid: uid-pcs-cfd, controller: true}
spec:
  priorityClassName: high-priority
  podgroups:
  - name: cfd-0-solver
    minReplicas: 2
    podReferences:
    - {namespace: NAMESPACE, name: cfd-0-solver-b7kq2}
    - {namespace: NAMESPACE, name: cfd-0-solver-c4xw9}
---
apiVersion: v1
kind: Pod
metadata: {name: cfd-0-solver-b7kq2}
spec: {schedulingGates: null}
---
apiVersion: v1
kind: Pod
metadata: {name: cfd-0-solver-c4xw9}
spec: {schedulingGates: null}
---
expected:
  podGroups:
    pg-cfd-0-uid-gang-cfd-0:
      labels: {app.kubernetes.io/component: podgang, app.kubernetes.io/part-of: cfd, cost-center: aero}
      owners:
      - {apiVersion: scheduler.grove.io/v1alpha1, kind: PodGang, name: cfd-0, uid: uid-gang-cfd-0}
      spec:
        minMember: 2
        priorityClassName: high-priority
        queue: default-queue
        subGroups:
        - {minMember: 2, name: cfd-0-solver}
      topOwner: {group: scheduler.grove.io, kind: PodGang, name: cfd-0, uid: uid-gang-cfd-0, version: v1alpha1}
  pods:
    cfd-0-solver-b7kq2: {podGroup: pg-cfd-0-uid-gang-cfd-0, subGroup: cfd-0-solver}
    cfd-0-solver-c4xw9: {podGroup: pg-cfd-0-uid-gang-cfd-0, subGroup: cfd-0-solver}
