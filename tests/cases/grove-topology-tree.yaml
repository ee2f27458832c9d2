apiVersion: grove.io/v1alpha1
kind: PodCliqueSet
metadata: {name: vlm, uid: uid-pcs-vlm}
spec:
  replicas: 1
  template:
    podCliqueScalingGroups:
    - name: pool
      cliqueNames: [lead, shard]
      replicas: 1
      minAvailable: 1
    cliques:
    - name: api
      spec: {replicas: 1, minAvailable: 1}
    - name: lead
      spec: {replicas: 1, minAvailable: 1}
    - name: shard
      spec: {replicas: 2, minAvailable: 2}
---
apiVersion: grove.io/v1alpha1
kind: PodClique
metadata:
  name: vlm-0-api
  uid: uid-pclq-0-api
  labels: {app.kubernetes.io/part-of: vlm, grove.io/podgang: vlm-0}
  ownerReferences:
  - {apiVersion: grove.io/v1alpha1, kind: PodCliqueSet, name: vlm, uid: uid-pcs-vlm, controller: true}
spec: {replicas: 1, minAvailable: 1}
---
apiVersion: grove.io/v1alpha1
kind: PodCliqueScalingGroup
metadata:
  name: vlm-0-pool
  uid: uid-pcsg-pool
  ownerReferences:
  - {apiVersion: grove.io/v1alpha1, kind: PodCliqueSet, name: vlm, uid: uid-pcs-vlm, controller: true}
spec:
  replicas: 1
  minAvailable: 1
  cliqueNames: [lead, shard]
---
apiVersion: grove.io/v1alpha1
kind: PodClique
metadata:
  name: vlm-0-pool-0-lead
  uid: uid-pclq-0-pool-0-lead
  labels: {app.kubernetes.io/part-of: vlm, grove.io/podgang: vlm-0, grove.io/podcliquescalinggroup: vlm-0-pool}
  ownerReferences:
  - {apiVersion: grove.io/v1alpha1, kind: PodCliqueScalingGroup, name: vlm-0-pool, uid: uid-pcsg-pool, controller: true}
spec: {replicas: 1, minAvailable: 1}
---
apiVersion: grove.io/v1alpha1
kind: PodClique
metadata:
  name: vlm-0-pool-0-shard
  uid: uid-pclq-0-pool-0-shard
  labels: {app.kubernetes.io/part-of: vlm, grove.io/podgang: vlm-0, grove.io/podcliquescalinggroup: vlm-0-pool}
  ownerReferences:
  - {apiVersion: grove.io/v1alpha1, kind: PodCliqueScalingGroup, name: vlm-0-pool, uid: uid-pcsg-pool, controller: true}
spec: {replicas: 2, minAvailable: 2}
---
apiVersion: scheduler.grove.io/v1alpha1
kind: PodGang
metadata:
  name: vlm-0
  uid: uid-gang-vlm-0
  labels: {app.kubernetes.io/part-of: vlm, app.kubernetes.io/component: podgang}
  annotations: {grove.io/topology-name: dc-fabric}
  ownerReferences:
  - {apiVersion: grove.io/v1alpha1, kind: PodCliqueSet, name: vlm, uid: uid-pcs-vlm, controller: true}
spec:
  topologyConstraint:
    packConstraint: {required: topology.kubernetes.io/zone, preferred: example.com/block}
  topologyConstraintGroupConfigs:
  - name: vlm-0-pool-0
    podGroupNames: [vlm-0-pool-0-lead, vlm-0-pool-0-shard]
    topologyConstraint:
      packConstraint: {required: example.com/rack}
  podgroups:
  - name: vlm-0-api
    minReplicas: 1
    podReferences: []
  - name: vlm-0-pool-0-lead
    minReplicas: 1
    podReferences: []
  - name: vlm-0-pool-0-shard
    minReplicas: 2
    podReferences: []
    topologyConstraint:
      packConstraint: {preferred: kubernetes.io/hostname}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: vlm-0-api-
  name: vlm-0-api-b7kq2
  uid: uid-pod-b7kq2
  labels: {app.kubernetes.io/part-of: vlm, grove.io/podgang: vlm-0, grove.io/podclique: vlm-0-api, grove.io/podcliqueset-replica-index: '0'}
  ownerReferences:
  - {apiVersion: grove.io/v1alpha1, kind: PodClique, name: vlm-0-api, uid: uid-pclq-0-api, controller: true}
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
  generateName: vlm-0-pool-0-lead-
  name: vlm-0-pool-0-lead-c4xw9
  uid: uid-pod-c4xw9
  labels: {app.kubernetes.io/part-of: vlm, grove.io/podgang: vlm-0, grove.io/podcliquescalinggroup: vlm-0-pool, grove.io/podclique: vlm-0-pool-0-lead,
    grove.io/podcliqueset-replica-index: '0'}
  ownerReferences:
  - {apiVersion: grove.io/v1alpha1, kind: PodClique, name: vlm-0-pool-0-lead, uid: uid-pclq-0-pool-0-lead, controller: true}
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
  generateName: vlm-0-pool-0-shard-
  name: vlm-0-pool-0-shard-d9mz5
  uid: uid-pod-d9mz5
  labels: {app.kubernetes.io/part-of: vlm, grove.io/podgang: vlm-0, grove.io/podcliquescalinggroup: vlm-0-pool, grove.io/podclique: vlm-0-pool-0-shard,
    grove.io/podcliqueset-replica-index: '0'}
  ownerReferences:
  - {apiVersion: grove.io/v1alpha1, kind: PodClique, name: vlm-0-pool-0-shard, uid: uid-pclq-0-pool-0-shard, controller: true}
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
  generateName: vlm-0-pool-0-shard-
  name: vlm-0-pool-0-shard-f2pv8
  uid: uid-pod-f2pv8
  labels: {app.kubernetes.io/part-of: vlm, grove.io/podgang: vlm-0, grove.io/podcliquescalinggroup: vlm-0-pool, grove.io/podclique: vlm-0-pool-0-shard,
    grove.io/podcliqueset-replica-index: '0'}
  ownerReferences:
  - {apiVersion: grove.io/v1alpha1, kind: PodClique, name: vlm-0-pool-0-shard, uid: uid-pclq-0-pool-0-shard, controller: true}
spec:
  schedulerName: kai-scheduler
  schedulingGates:
  - {name: grove.io/podgang-pending-creation}
  containers:
  - {name: main, image: pause}
---
apiVersion: scheduler.grove.io/v1alpha1
kind: PodGang
metadata: {name: vlm-0}
spec:
  podgroups:
  - name: vlm-0-api
    minReplicas: 1
    podReferences:
    - {namespace: NAMESPACE, name: vlm-0-api-b7kq2}
  - name: vlm-0-pool-0-lead
    minReplicas: 1
    podReferences:
    - {namespace: NAMESPACE, name: vlm-0-pool-0-lead-c4xw9}
  - name: vlm-0-pool-0-shard
    minReplicas: 2
    podReferences:
    - {namespace: NAMESPACE, name: vlm-0-pool-0-shard-d9mz5}
    - {namespace: NAMESPACE, name: vlm-0-pool-0-shard-f2pv8}
    topologyConstraint:
      packConstraint: {preferred: kubernetes.io/hostname}
---
apiVersion: v1
kind: Pod
metadata: {name: vlm-0-api-b7kq2}
spec: {schedulingGates: null}
---
apiVersion: v1
kind: Pod
metadata: {name: vlm-0-pool-0-lead-c4xw9}
spec: {schedulingGates: null}
---
apiVersion: v1
kind: Pod
metadata: {name: vlm-0-pool-0-shard-d9mz5}
spec: {schedulingGates: null}
---
apiVersion: v1
kind: Pod
metadata: {name: vlm-0-pool-0-shard-f2pv8}
spec: {schedulingGates: null}
---
expected:
  podGroups:
    pg-vlm-0-uid-gang-vlm-0:
      annotations: {grove.io/topology-name: dc-fabric}
      labels: {app.kubernetes.io/component: podgang, app.kubernetes.io/part-of: vlm}
      owners:
      - {apiVersion: scheduler.grove.io/v1alpha1, kind: PodGang, name: vlm-0, uid: uid-gang-vlm-0}
      spec:
        minMember: 4
        priorityClassName: train
        queue: default-queue
        subGroups:
        - {minMember: 1, name: vlm-0-api}
        - minSubGroup: 2
          name: vlm-0-pool-0
          topologyConstraint: {requiredTopologyLevel: example.com/rack, topology: dc-fabric}
        - {minMember: 1, name: vlm-0-pool-0-lead, parent: vlm-0-pool-0}
        - minMember: 2
          name: vlm-0-pool-0-shard
          parent: vlm-0-pool-0
          topologyConstraint: {preferredTopologyLevel: kubernetes.io/hostname, topology: dc-fabric}
        topologyConstraint: {preferredTopologyLevel: example.com/block, requiredTopologyLevel: topology.kubernetes.io/zone, topology: dc-fabric}
      topOwner: {group: scheduler.grove.io, kind: PodGang, name: vlm-0, uid: uid-gang-vlm-0, version: v1alpha1}
  pods:
    vlm-0-api-b7kq2: {podGroup: pg-vlm-0-uid-gang-vlm-0, subGroup: vlm-0-api}
    vlm-0-pool-0-lead-c4xw9: {podGroup: pg-vlm-0-uid-gang-vlm-0, subGroup: vlm-0-pool-0-lead}
    vlm-0-pool-0-shard-d9mz5: {podGroup: pg-vlm-0-uid-gang-vlm-0, subGroup: vlm-0-pool-0-shard}
    vlm-0-pool-0-shard-f2pv8: {podGroup: pg-vlm-0-uid-gang-vlm-0, subGroup: vlm-0-pool-0-shard}
