apiVersion: grove.io/v1alpha1
kind: PodCliqueSet
metadata: {name: search, uid: uid-pcs-search}
spec:
  replicas: 1
  template:
    cliques:
    - name: reader
      spec: {replicas: 1, minAvailable: 1}
    - name: ranker
      spec: {replicas: 2, minAvailable: 2}
---
apiVersion: grove.io/v1alpha1
kind: PodClique
metadata:
  name: search-0-reader
  uid: uid-pclq-0-reader
  labels: {app.kubernetes.io/part-of: search, grove.io/podgang: search-0, kai.scheduler/queue: team-b}
  ownerReferences:
  - {apiVersion: grove.io/v1alpha1, kind: PodCliqueSet, name: search, uid: uid-pcs-search, controller: true}
spec: {replicas: 1, minAvailable: 1}
---
apiVersion: grove.io/v1alpha1
kind: PodClique
metadata:
  name: search-0-ranker
  uid: uid-pclq-0-ranker
  labels: {app.kubernetes.io/part-of: search, grove.io/podgang: search-0, kai.scheduler/queue: team-b}
  ownerReferences:
  - {apiVersion: grove.io/v1alpha1, kind: PodCliqueSet, name: search, uid: uid-pcs-search, controller: true}
spec: {replicas: 2, minAvailable: 2}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: search-0-reader-
  name: search-0-reader-b7kq2
  uid: uid-pod-b7kq2
  labels: {app.kubernetes.io/part-of: search, grove.io/podgang: search-0, kai.scheduler/queue: team-b, grove.io/podclique: search-0-reader, grove.io/podcliqueset-replica-index: '0'}
  ownerReferences:
  - {apiVersion: grove.io/v1alpha1, kind: PodClique, name: search-0-reader, uid: uid-pclq-0-reader, controller: true}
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
  generateName: search-0-ranker-
  name: search-0-ranker-c4xw9
  uid: uid-pod-c4xw9
  labels: {app.kubernetes.io/part-of: search, grove.io/podgang: search-0, kai.scheduler/queue: team-b, grove.io/podclique: search-0-ranker, grove.io/podcliqueset-replica-index: '0'}
  ownerReferences:
  - {apiVersion: grove.io/v1alpha1, kind: PodClique, name: search-0-ranker, uid: uid-pclq-0-ranker, controller: true}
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
  generateName: search-0-ranker-
  name: search-0-ranker-d9mz5
  uid: uid-pod-d9mz5
  labels: {app.kubernetes.io/part-of: search, grove.io/podgang: search-0, kai.scheduler/queue: team-b, grove.io/podclique: search-0-ranker, grove.io/podcliqueset-replica-index: '0'}
  ownerReferences:
  - {apiVersion: grove.io/v1alpha1, kind: PodClique, name: search-0-ranker, uid: uid-pclq-0-ranker, controller: true}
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
  name: search-0
  uid: uid-gang-search-0
  labels: {app.kubernetes.io/part-of: search, app.kubernetes.io/component: podgang}
  ownerReferences:
  - {apiVersion: grove.io/v1alpha1, kind: PodCliqueSet, name: search, uid: uid-pcs-search, controller: true}
spec:
  podgroups:
  - name: search-0-reader
    minReplicas: 1
    podReferences:
    - {namespace: NAMESPACE, name: search-0-reader-b7kq2}
  - name: search-0-ranker
    minReplicas: 2
    podReferences:
    - {namespace: NAMESPACE, name: search-0-ranker-c4xw9}
    - {namespace: NAMESPACE, name: search-0-ranker-d9mz5}
---
apiVersion: v1
kind: Pod
metadata: {name: search-0-reader-b7kq2}
spec: {schedulingGates: null}
---
apiVersion: v1
kind: Pod
metadata: {name: search-0-ranker-c4xw9}
spec: {schedulingGates: null}
---
apiVersion: v1
kind: Pod
metadata: {name: search-0-ranker-d9mz5}
spec: {schedulingGates: null}
---
expected:
  podGroups:
    pg-search-0-uid-gang-search-0:
      labels: {app.kubernetes.io/component: podgang, app.kubernetes.io/part-of: search}
      owners:
      - {apiVersion: scheduler.grove.io/v1alpha1, kind: PodGang, name: search-0, uid: uid-gang-search-0}
      spec:
        minMember: 3
        priorityClassName: train
        queue: team-b
        subGroups:
        - {minMember: 2, name: search-0-ranker}
        - {minMember: 1, name: search-0-reader}
      topOwner: {group: scheduler.grove.io, kind: PodGang, name: search-0, uid: uid-gang-search-0, version: v1alpha1}
  pods:
    search-0-ranker-c4xw9: {podGroup: pg-search-0-uid-gang-search-0, subGroup: search-0-ranker}
    search-0-ranker-d9mz5: {podGroup: pg-search-0-uid-gang-search-0, subGroup: search-0-ranker}
    search-0-reader-b7kq2: {podGroup: pg-search-0-uid-gang-search-0, subGroup: search-0-reader}
