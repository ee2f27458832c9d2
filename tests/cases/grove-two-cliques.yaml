apiVersion: grove.io/v1alpha1
kind: PodCliqueSet
metadata:
  name: chat
  uid: uid-pcs-chat
  labels: {kai.scheduler/queue: team-a}
spec:
  replicas: 1
  template:
    cliques:
    - name: router
      spec: {replicas: 1, minAvailable: 1}
    - name: engine
      spec: {replicas: 3, minAvailable: 2}
---
apiVersion: grove.io/v1alpha1
kind: PodClique
metadata:
  name: chat-0-router
  uid: uid-pclq-0-router
  labels: {app.kubernetes.io/part-of: chat, grove.io/podgang: chat-0}
  ownerReferences:
  - {apiVersion: grove.io/v1alpha1, kind: PodCliqueSet, name: chat, uid: uid-pcs-chat, controller: true}
spec: {replicas: 1, minAvailable: 1}
---
apiVersion: grove.io/v1alpha1
kind: PodClique
metadata:
  name: chat-0-engine
  uid: uid-pclq-0-engine
  labels: {app.kubernetes.io/part-of: chat, grove.io/podgang: chat-0}
  ownerReferences:
  - {apiVersion: grove.io/v1alpha1, kind: PodCliqueSet, name: chat, uid: uid-pcs-chat, controller: true}
spec: {replicas: 3, minAvailable: 2}
---
apiVersion: scheduler.grove.io/v1alpha1
kind: PodGang
metadata:
  name: chat-0
  uid: uid-gang-chat-0
  labels: {kai.scheduler/queue: team-a, app.kubernetes.io/part-of: chat, app.kubernetes.io/component: podgang}
  ownerReferences:
  - {apiVersion: grove.io/v1alpha1, kind: PodCliqueSet, name: chat, uid: uid-pcs-chat, controller: true}
spec:
  podgroups:
  - name: chat-0-router
    minReplicas: 1
    podReferences: []
  - name: chat-0-engine
    minReplicas: 2
    podReferences: []
---
apiVersion: v1
kind: Pod
metadata:
  generateName: chat-0-router-
  name: chat-0-router-b7kq2
  uid: uid-pod-b7kq2
  labels: {app.kubernetes.io/part-of: chat, grove.io/podgang: chat-0, grove.io/podclique: chat-0-router, grove.io/podcliqueset-replica-index: '0'}
  ownerReferences:
  - {apiVersion: grove.io/v1alpha1, kind: PodClique, name: chat-0-router, uid: uid-pclq-0-router, controller: true}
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
  generateName: chat-0-engine-
  name: chat-0-engine-c4xw9
  uid: uid-pod-c4xw9
  labels: {app.kubernetes.io/part-of: chat, grove.io/podgang: chat-0, grove.io/podclique: chat-0-engine, grove.io/podcliqueset-replica-index: '0'}
  ownerReferences:
  - {apiVersion: grove.io/v1alpha1, kind: PodClique, name: chat-0-engine, uid: uid-pclq-0-engine, controller: true}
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
  generateName: chat-0-engine-
  name: chat-0-engine-d9mz5
  uid: uid-pod-d9mz5
  labels: {app.kubernetes.io/part-of: chat, grove.io/podgang: chat-0, grove.io/podclique: chat-0-engine, grove.io/podcliqueset-replica-index: '0'}
  ownerReferences:
  - {apiVersion: grove.io/v1alpha1, kind: PodClique, name: chat-0-engine, uid: uid-pclq-0-engine, controller: true}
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
  generateName: chat-0-engine-
  name: chat-0-engine-f2pv8
  uid: uid-pod-f2pv8
  labels: {app.kubernetes.io/part-of: chat, grove.io/podgang: chat-0, grove.io/podclique: chat-0-engine, grove.io/podcliqueset-replica-index: '0'}
  ownerReferences:
  - {apiVersion: grove.io/v1alpha1, kind: PodClique, name: chat-0-engine, uid: uid-pclq-0-engine, controller: true}
spec:
  schedulerName: kai-scheduler
  schedulingGates:
  - {name: grove.io/podgang-pending-creation}
  containers:
  - {name: main, image: pause}
---
apiVersion: scheduler.grove.io/v1alpha1
kind: PodGang
metadata: {name: chat-0}
spec:
  podgroups:
  - name: chat-0-router
    minReplicas: 1
    podReferences:
    - {namespace: NAMESPACE, name: chat-0-router-b7kq2}
  - name: chat-0-engine
    minReplicas: 2
    podReferences:
    - {namespace: NAMESPACE, name: chat-0-engine-c4xw9}
    - {namespace: NAMESPACE, name: chat-0-engine-d9mz5}
    - {namespace: NAMESPACE, name: chat-0-engine-f2pv8}
---
apiVersion: v1
kind: Pod
metadata: {name: chat-0-router-b7kq2}
spec: {schedulingGates: null}
---
apiVersion: v1
kind: Pod
metadata: {name: chat-0-engine-c4xw9}
spec: {schedulingGates: null}
---
apiVersion: v1
kind: Pod
metadata: {name: chat-0-engine-d9mz5}
spec: {schedulingGates: null}
---
apiVersion: v1
kind: Pod
metadata: {name: chat-0-engine-f2pv8}
spec: {schedulingGates: null}
---
expected:
  podGroups:
    pg-chat-0-uid-gang-chat-0:
      labels: {app.kubernetes.io/component: podgang, app.kubernetes.io/part-of: chat, kai.scheduler/queue: team-a}
      owners:
      - {apiVersion: scheduler.grove.io/v1alpha1, kind: PodGang, name: chat-0, uid: uid-gang-chat-0}
      spec:
        minMember: 3
        priorityClassName: train
        queue: team-a
        subGroups:
        - {minMember: 2, name: chat-0-engine}
        - {minMember: 1, name: chat-0-router}
      topOwner: {group: scheduler.grove.io, kind: PodGang, name: chat-0, uid: uid-gang-chat-0, version: v1alpha1}
  pods:
    chat-0-engine-c4xw9: {podGroup: pg-chat-0-uid-gang-chat-0, subGroup: chat-0-engine}
    chat-0-engine-d9mz5: {podGroup: pg-chat-0-uid-gang-chat-0, subGroup: chat-0-engine}
    chat-0-engine-f2pv8: {podGroup: pg-chat-0-uid-gang-chat-0, subGroup: chat-0-engine}
    chat-0-router-b7kq2: {podGroup: pg-chat-0-uid-gang-chat-0, subGroup: chat-0-router}
