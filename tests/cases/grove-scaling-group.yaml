apiVersion: grove.io/v1alpha1
kind: PodCliqueSet
metadata:
  name: moe
  uid: uid-pcs-moe
  labels: {kai.scheduler/queue: team-a}
spec:
  replicas: 1
  template:
    podCliqueScalingGroups:
    - name: pool
      cliqueNames: [lead, shard]
      replicas: 2
      minAvailable: 1
    cliques:
    - name: api
      spec: {replicas: 1, minAvailable: 1}
    - name: lead
      spec: {replicas: 1, minAvailable: 1}
    - name: shard
      spec: {replicas: 1, minAvailable: 1}
---
apiVersion: grove.io/v1alpha1
kind: PodClique
metadata:
  name: moe-0-api
  uid: uid-pclq-0-api
  labels: {app.kubernetes.io/part-of: moe, grove.io/podgang: moe-0}
  ownerReferences:
  - {apiVersion: grove.io/v1alpha1, kind: PodCliqueSet, name: moe, uid: uid-pcs-moe, controller: true}
spec: {replicas: 1, minAvailable: 1}
---
apiVersion: grove.io/v1alpha1
kind: PodCliqueScalingGroup
metadata:
  name: moe-0-pool
  uid: uid-pcsg-pool
  ownerReferences:
  - {apiVersion: grove.io/v1alpha1, kind: PodCliqueSet, name: moe, uid: uid-pcs-moe, controller: true}
spec:
  replicas: 2
  minAvailable: 1
  cliqueNames: [lead, shard]
---
apiVersion: grove.io/v1alpha1
kind: PodClique
metadata:
  name: moe-0-pool-0-lead
  uid: uid-pclq-0-pool-0-lead
  labels: {app.kubernetes.io/part-of: moe, grove.io/podgang: moe-0, grove.io/podcliquescalinggroup: moe-0-pool}
  ownerReferences:
  - {apiVersion: grove.io/v1alpha1, kind: PodCliqueScalingGroup, name: moe-0-pool, uid: uid-pcsg-pool, controller: true}
spec: {replicas: 1, minAvailable: 1}
---
apiVersion: grove.io/v1alpha1
kind: PodClique
metadata:
  name: moe-0-pool-0-shard
  uid: uid-pclq-0-pool-0-shard
  labels: {app.kubernetes.io/part-of: moe, grove.io/podgang: moe-0, grove.io/podcliquescalinggroup: moe-0-pool}
  ownerReferences:
  - {apiVersion: grove.io/v1alpha1, kind: PodCliqueScalingGroup, name: moe-0-pool, uid: uid-pcsg-pool, controller: true}
spec: {replicas: 1, minAvailable: 1}
---
apiVersion: grove.io/v1alpha1
kind: PodClique
metadata:
  name: moe-0-pool-1-lead
  uid: uid-pclq-0-pool-1-lead
  labels: {app.kubernetes.io/part-of: moe, grove.io/podgang: moe-0-pool-0, grove.io/podcliquescalinggroup: moe-0-pool, grove.io/base-podgang: moe-0}
  ownerReferences:
  - {apiVersion: grove.io/v1alpha1, kind: PodCliqueScalingGroup, name: moe-0-pool, uid: uid-pcsg-pool, controller: true}
spec: {replicas: 1, minAvailable: 1}
---
apiVersion: grove.io/v1alpha1
kind: PodClique
metadata:
  name: moe-0-pool-1-shard
  uid: uid-pclq-0-pool-1-shard
  labels: {app.kubernetes.io/part-of: moe, grove.io/podgang: moe-0-pool-0, grove.io/podcliquescalinggroup: moe-0-pool, grove.io/base-podgang: moe-0}
  ownerReferences:
  - {apiVersion: grove.io/v1alpha1, kind: PodCliqueScalingGroup, name: moe-0-pool, uid: uid-pcsg-pool, controller: true}
spec: {replicas: 1, minAvailable: 1}
---
apiVersion: scheduler.grove.io/v1alpha1
kind: PodGang
metadata:
  name: moe-0
  uid: uid-gang-base
  labels: {kai.scheduler/queue: team-a, app.kubernetes.io/part-of: moe, app.kubernetes.io/component: podgang}
  ownerReferences:
  - {apiVersion: grove.io/v1alpha1, kind: PodCliqueSet, name: moe, uid: uid-pcs-moe, controller: true}
spec:
  podgroups:
  - name: moe-0-api
    minReplicas: 1
    podReferences: []
  - name: moe-0-pool-0-lead
    minReplicas: 1
    podReferences: []
  - name: moe-0-pool-0-shard
    minReplicas: 1
    podReferences: []
---
apiVersion: scheduler.grove.io/v1alpha1
kind: PodGang
metadata:
  name: moe-0-pool-0
  uid: uid-gang-scaled
  labels: {kai.scheduler/queue: team-a, app.kubernetes.io/part-of: moe, app.kubernetes.io/component: podgang}
  ownerReferences:
  - {apiVersion: grove.io/v1alpha1, kind: PodCliqueSet, name: moe, uid: uid-pcs-moe, controller: true}
spec:
  podgroups:
  - name: moe-0-pool-1-lead
    minReplicas: 1
    podReferences: []
  - name: moe-0-pool-1-shard
    minReplicas: 1
    podReferences: []
---
apiVersion: v1
kind: Pod
metadata:
  generateName: moe-0-api-
  name: moe-0-api-b7kq2
  uid: uid-pod-b7kq2
  labels: {app.kubernetes.io/part-of: moe, grove.io/podgang: moe-0, grove.io/podclique: moe-0-api, grove.io/podcliqueset-replica-index: '0'}
  ownerReferences:
  - {apiVersion: grove.io/v1alpha1, kind: PodClique, name: moe-0-api, uid: uid-pclq-0-api, controller: true}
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
  generateName: moe-0-pool-0-lead-
  name: moe-0-pool-0-lead-c4xw9
  uid: uid-pod-c4xw9
  labels: {app.kubernetes.io/part-of: moe, grove.io/podgang: moe-0, grove.io/podcliquescalinggroup: moe-0-pool, grove.io/podclique: moe-0-pool-0-lead,
    grove.io/podcliqueset-replica-index: '0'}
  ownerReferences:
  - {apiVersion: grove.io/v1alpha1, kind: PodClique, name: moe-0-pool-0-lead, uid: uid-pclq-0-pool-0-lead, controller: true}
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
  generateName: moe-0-pool-0-shard-
  name: moe-0-pool-0-shard-d9mz5
  uid: uid-pod-d9mz5
  labels: {app.kubernetes.io/part-of: moe, grove.io/podgang: moe-0, grove.io/podcliquescalinggroup: moe-0-pool, grove.io/podclique: moe-0-pool-0-shard,
    grove.io/podcliqueset-replica-index: '0'}
  ownerReferences:
  - {apiVersion: grove.io/v1alpha1, kind: PodClique, name: moe-0-pool-0-shard, uid: uid-pclq-0-pool-0-shard, controller: true}
spec:
  schedulerName: kai-scheduler
  schedulingGates:
  - {name: grove.io/podgang-pending-creation}
  containers:
  - {name: main, image: pause}
---
apiVersion: scheduler.grove.io/v1alpha1
kind: PodGang
metadata: {name: moe-0}
spec:
  podgroups:
  - name: moe-0-api
    minReplicas: 1
    podReferences:
    - {namespace: NAMESPACE, name: moe-0-api-b7kq2}
  - name: moe-0-pool-0-lead
    minReplicas: 1
    podReferences:
    - {namespace: NAMESPACE, name: moe-0-pool-0-lead-c4xw9}
  - name: moe-0-pool-0-shard
    minReplicas: 1
    podReferences:
    - {namespace: NAMESPACE, name: moe-0-pool-0-shard-d9mz5}
---
apiVersion: v1
kind: Pod
metadata: {name: moe-0-api-b7kq2}
spec: {schedulingGates: null}
---
apiVersion: v1
kind: Pod
metadata: {name: moe-0-pool-0-lead-c4xw9}
spec: {schedulingGates: null}
---
apiVersion: v1
kind: Pod
metadata: {name: moe-0-pool-0-shard-d9mz5}
spec: {schedulingGates: null}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: moe-0-pool-1-lead-
  name: moe-0-pool-1-lead-f2pv8
  uid: uid-pod-f2pv8
  labels: {app.kubernetes.io/part-of: moe, grove.io/podgang: moe-0-pool-0, grove.io/podcliquescalinggroup: moe-0-pool, grove.io/base-podgang: moe-0,
    grove.io/podclique: moe-0-pool-1-lead, grove.io/podcliqueset-replica-index: '0'}
  ownerReferences:
  - {apiVersion: grove.io/v1alpha1, kind: PodClique, name: moe-0-pool-1-lead, uid: uid-pclq-0-pool-1-lead, controller: true}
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
  generateName: moe-0-pool-1-shard-
  name: moe-0-pool-1-shard-g6rt4
  uid: uid-pod-g6rt4
  labels: {app.kubernetes.io/part-of: moe, grove.io/podgang: moe-0-pool-0, grove.io/podcliquescalinggroup: moe-0-pool, grove.io/base-podgang: moe-0,
    grove.io/podclique: moe-0-pool-1-shard, grove.io/podcliqueset-replica-index: '0'}
  ownerReferences:
  - {apiVersion: grove.io/v1alpha1, kind: PodClique, name: moe-0-pool-1-shard, uid: uid-pclq-0-pool-1-shard, controller: true}
spec:
  schedulerName: kai-scheduler
  schedulingGates:
  - {name: grove.io/podgang-pending-creation}
  containers:
  - {name: main, image: pause}
---
apiVersion: scheduler.grove.io/v1alpha1
kind: PodGang
metadata: {name: moe-0-pool-0}
spec:
  podgroups:
  - name: moe-0-pool-1-lead
    minReplicas: 1
    podReferences:
    - {namespace: NAMESPACE, name: moe-0-pool-1-lead-f2pv8}
  - name: moe-0-pool-1-shard
    minReplicas: 1
    podReferences:
    - {namespace: NAMESPACE, name: moe-0-pool-1-shard-g6rt4}
---
apiVersion: v1
kind: Pod
metadata: {name: moe-0-pool-1-lead-f2pv8}
spec: {schedulingGates: null}
---
apiVersion: v1
kind: Pod
metadata: {name: moe-0-pool-1-shard-g6rt4}
spec: {schedulingGates: null}
---
expected:
  podGroups:
    pg-moe-0-pool-0-uid-gang-scaled:
      labels: {app.kubernetes.io/component: podgang, app.kubernetes.io/part-of: moe, kai.scheduler/queue: team-a}
      owners:
      - {apiVersion: scheduler.grove.io/v1alpha1, kind: PodGang, name: moe-0-pool-0, uid: uid-gang-scaled}
      spec:
        minMember: 2
        priorityClassName: train
        queue: team-a
        subGroups:
        - {minMember: 1, name: moe-0-pool-1-lead}
        - {minMember: 1, name: moe-0-pool-1-shard}
      topOwner: {group: scheduler.grove.io, kind: PodGang, name: moe-0-pool-0, uid: uid-gang-scaled, version: v1alpha1}
    pg-moe-0-uid-gang-base:
      labels: {app.kubernetes.io/component: podgang, app.kubernetes.io/part-of: moe, kai.scheduler/queue: team-a}
      owners:
      - {apiVersion: scheduler.grove.io/v1alpha1, kind: PodGang, name: moe-0, uid: uid-gang-base}
      spec:
        minMember: 3
        priorityClassName: train
        queue: team-a
        subGroups:
        - {minMember: 1, name: moe-0-api}
        - {minMember: 1, name: moe-0-pool-0-lead}
        - {minMember: 1, name: moe-0-pool-0-shard}
      topOwner: {group: scheduler.grove.io, kind: PodGang, name: moe-0, uid: uid-gang-base, version: v1alpha1}
  pods:
    moe-0-api-b7kq2: {podGroup: pg-moe-0-uid-gang-base, subGroup: moe-0-api}
    moe-0-pool-0-lead-c4xw9: {podGroup: pg-moe-0-uid-gang-base, subGroup: moe-0-pool-0-lead}
    moe-0-pool-0-shard-d9mz5: {podGroup: pg-moe-0-uid-gang-base, subGroup: moe-0-pool-0-shard}
    moe-0-pool-1-lead-f2pv8: {podGroup: pg-moe-0-pool-0-uid-gang-scaled, subGroup: moe-0-pool-1-lead}
    moe-0-pool-1-shard-g6rt4: {podGroup: pg-moe-0-pool-0-uid-gang-scaled, subGroup: moe-0-pool-1-shard}
