apiVersion: nvidia.com/v1alpha1
kind: DynamoGraphDeployment
metadata:
  name: embed
  uid: uid-dgd-embed
  labels: {kai.scheduler/queue: team-b, priorityClassName: high-priority, kai.scheduler/preemptibility: non-preemptible, tier: gold}
  annotations: {kai.scheduler/topology: dc-fabric, kai.scheduler/topology-preferred-placement: example.com/rack, kai.scheduler/preemption-delay: 90s}
spec:
  services:
    worker: {replicas: 2}
---
apiVersion: grove.io/v1alpha1
kind: PodCliqueSet
metadata:
  name: embed
  uid: uid-pcs-embed
  labels: {tier: silver}
  ownerReferences:
  - {apiVersion: nvidia.com/v1alpha1, kind: DynamoGraphDeployment, name: embed, uid: uid-dgd-embed, controller: true}
spec:
  replicas: 1
  template:
    cliques:
    - name: worker
      spec: {replicas: 2, minAvailable: 2}
---
apiVersion: grove.io/v1alpha1
kind: PodClique
metadata:
  name: embed-0-worker
  uid: uid-pclq-0-worker
  labels: {app.kubernetes.io/part-of: embed, grove.io/podgang: embed-0}
  ownerReferences:
  - {apiVersion: grove.io/v1alpha1, kind: PodCliqueSet, name: embed, uid: uid-pcs-embed, controller: true}
spec: {replicas: 2, minAvailable: 2}
---
apiVersion: scheduler.grove.io/v1alpha1
kind: PodGang
metadata:
  name: embed-0
  uid: uid-gang-embed-0
  labels: {tier: silver, app.kubernetes.io/part-of: embed, app.kubernetes.io/component: podgang}
  ownerReferences:
  - {apiVersion: grove.io/v1alpha1, kind: PodCliqueSet, name: embed, uid: uid-pcs-embed, controller: true}
spec:
  priorityClassName: build
  podgroups:
  - name: embed-0-worker
    minReplicas: 2
    podReferences: []
---
apiVersion: v1
kind: Pod
metadata:
  generateName: embed-0-worker-
  name: embed-0-worker-b7kq2
  uid: uid-pod-b7kq2
  labels: {app.kubernetes.io/part-of: embed, grove.io/podgang: embed-0, grove.io/podclique: embed-0-worker, grove.io/podcliqueset-replica-index: '0'}
  ownerReferences:
  - {apiVersion: grove.io/v1alpha1, kind: PodClique, name: embed-0-worker, uid: uid-pclq-0-worker, controller: true}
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
  generateName: embed-0-worker-
  name: embed-0-worker-c4xw9
  uid: uid-pod-c4xw9
  labels: {app.kubernetes.io/part-of: embed, grove.io/podgang: embed-0, grove.io/podclique: embed-0-worker, grove.io/podcliqueset-replica-index: '0'}
  ownerReferences:
  - {apiVersion: grove.io/v1alpha1, kind: PodClique, name: embed-0-worker, uid: uid-pclq-0-worker, controller: true}
spec:
  schedulerName: kai-scheduler
  schedulingGates:
  - {name: grove.io/podgang-pending-creation}
  containers:
  - {name: main, image: pause}
---
apiVersion: scheduler.grove.io/v1alpha1
kind: PodGang
metadata: {name: embed-0}
spec:
  podgroups:
  - name: embed-0-worker
    minReplicas: 2
    podReferences:
    - {namespace: NAMESPACE, name: embed-0-worker-b7kq2}
    - {namespace: NAMESPACE, name: embed-0-worker-c4xw9}
---
apiVersion: v1
kind: Pod
metadata: {name: embed-0-worker-b7kq2}
spec: {schedulingGates: null}
---
apiVersion: v1
kind: Pod
metadata: {name: embed-0-worker-c4xw9}
spec: {schedulingGates: null}
---
expected:
  podGroups:
    pg-embed-0-uid-gang-embed-0:
      annotations: {kai.scheduler/preemption-delay: 90s, kai.scheduler/topology: dc-fabric, kai.scheduler/topology-preferred-placement: example.com/rack}
      labels: {app.kubernetes.io/component: podgang, app.kubernetes.io/part-of: embed, kai.scheduler/preemptibility: non-preemptible, kai.scheduler/queue: team-b,
        priorityClassName: high-priority, tier: silver}
      owners:
      - {apiVersion: scheduler.grove.io/v1alpha1, kind: PodGang, name: embed-0, uid: uid-gang-embed-0}
      spec:
        minMember: 2
        preemptibility: non-preemptible
        preemptionDelay: 1m30s
        priorityClassName: high-priority
        queue: team-b
        subGroups:
        - {minMember: 2, name: embed-0-worker}
        topologyConstraint: {preferredTopologyLevel: example.com/rack, topology: dc-fabric}
      topOwner: {group: scheduler.grove.io, kind: PodGang, name: embed-0, uid: uid-gang-embed-0, version: v1alpha1}
  pods:
    embed-0-worker-b7kq2: {podGroup: pg-embed-0-uid-gang-embed-0, subGroup: embed-0-worker}
    embed-0-worker-c4xw9: {podGroup: pg-embed-0-uid-gang-embed-0, subGroup: embed-0-worker}
