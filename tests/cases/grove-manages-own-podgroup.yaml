apiVersion: grove.io/v1alpha1
kind: PodCliqueSet
metadata:
  name: asr
  uid: uid-pcs-asr
  labels: {kai.scheduler/queue: team-a}
spec:
  replicas: 1
  template:
    cliques:
    - name: engine
      spec: {replicas: 2, minAvailable: 2}
---
apiVersion: grove.io/v1alpha1
kind: PodClique
metadata:
  name: asr-0-engine
  uid: uid-pclq-0-engine
  labels: {app.kubernetes.io/part-of: asr, grove.io/podgang: asr-0}
  ownerReferences:
  - {apiVersion: grove.io/v1alpha1, kind: PodCliqueSet, name: asr, uid: uid-pcs-asr, controller: true}
spec: {replicas: 2, minAvailable: 2}
---
apiVersion: scheduler.grove.io/v1alpha1
kind: PodGang
metadata:
  name: asr-0
  uid: uid-gang-asr-0
  labels: {kai.scheduler/queue: team-a, app.kubernetes.io/part-of: asr, app.kubernetes.io/component: podgang}
  annotations: {kai.scheduler/skip-podgrouper: 'true'}
  ownerReferences:
  - {apiVersion: grove.io/v1alpha1, kind: PodCliqueSet, name: asr, uid: uid-pcs-asr, controller: true}
spec:
  podgroups:
  - name: asr-0-engine
    minReplicas: 2
    podReferences: []
---
apiVersion: scheduling.run.ai/v2alpha2
kind: PodGroup
metadata:
  name: asr-0
  uid: uid-group-3
  ownerReferences:
  - {apiVersion: scheduler.grove.io/v1alpha1, kind: PodGang, name: asr-0, uid: uid-gang-asr-0, controller: true}
spec:
  minMember: 2
  queue: team-a
  subGroups:
  - {name: asr-0-engine, minMember: 2}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: asr-0-engine-
  name: asr-0-engine-b7kq2
  uid: uid-pod-b7kq2
  labels: {app.kubernetes.io/part-of: asr, grove.io/podgang: asr-0, grove.io/podclique: asr-0-engine, grove.io/podcliqueset-replica-index: '0',
    kai.scheduler/subgroup-name: asr-0-engine}
  annotations: {kai.scheduler/skip-podgrouper: 'true', pod-group-name: asr-0}
  ownerReferences:
  - {apiVersion: grove.io/v1alpha1, kind: PodClique, name: asr-0-engine, uid: uid-pclq-0-engine, controller: true}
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
  generateName: asr-0-engine-
  name: asr-0-engine-c4xw9
  uid: uid-pod-c4xw9
  labels: {app.kubernetes.io/part-of: asr, grove.io/podgang: asr-0, grove.io/podclique: asr-0-engine, grove.io/podcliqueset-replica-index: '0',
    kai.scheduler/subgroup-name: asr-0-engine}
  annotations: {kai.scheduler/skip-podgrouper: 'true', pod-group-name: asr-0}
  ownerReferences:
  - {apiVersion: grove.io/v1alpha1, kind: PodClique, name: asr-0-engine, uid: uid-pclq-0-engine, controller: true}
spec:
  schedulerName: kai-scheduler
  schedulingGates:
  - {name: grove.io/podgang-pending-creation}
  containers:
  - {name: main, image: pause}
---
apiVersion: scheduler.grove.io/v1alpha1
kind: PodGang
metadata: {name: asr-0}
spec:
  podgroups:
  - name: asr-0-engine
    minReplicas: 2
    podReferences:
    - {namespace: NAMESPACE, name: asr-0-engine-b7kq2}
    - {namespace: NAMESPACE, name: asr-0-engine-c4xw9}
---
apiVersion: v1
kind: Pod
metadata: {name: asr-0-engine-b7kq2}
spec: {schedulingGates: null}
---
apiVersion: v1
kind: Pod
metadata: {name: asr-0-engine-c4xw9}
spec: {schedulingGates: null}
---
expected:
  podGroups:
    asr-0:
      owners:
      - {apiVersion: scheduler.grove.io/v1alpha1, kind: PodGang, name: asr-0, uid: uid-gang-asr-0}
      spec:
        minMember: 2
        queue: team-a
        subGroups:
        - {minMember: 2, name: asr-0-engine}
  pods:
    asr-0-engine-b7kq2: {podGroup: asr-0, subGroup: asr-0-engine}
    asr-0-engine-c4xw9: {podGroup: asr-0, subGroup: asr-0-engine}
