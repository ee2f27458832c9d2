apiVersion: nvidia.com/v1beta1
kind: DynamoGraphDeployment
metadata:
  name: llm
  uid: uid-dgd-llm
  labels: {kai.scheduler/queue: team-a, priorityClassName: inference}
  annotations: {kai.scheduler/topology: dc-fabric, kai.scheduler/topology-required-placement: kubernetes.io/hostname}
spec:
  components:
  - {name: frontend, replicas: 1}
  - {name: prefill, replicas: 2}
  - {name: decode, replicas: 2}
---
apiVersion: grove.io/v1alpha1
kind: PodCliqueSet
metadata:
  name: llm
  uid: uid-pcs-llm
  ownerReferences:
  - {apiVersion: nvidia.com/v1beta1, kind: DynamoGraphDeployment, name: llm, uid: uid-dgd-llm, controller: true}
spec:
  replicas: 1
  template:
    cliques:
    - name: frontend
      spec: {replicas: 1, minAvailable: 1}
    - name: prefill
      spec: {replicas: 2, minAvailable: 2}
    - name: decode
      spec: {replicas: 2, minAvailable: 1}
---
apiVersion: grove.io/v1alpha1
kind: PodClique
metadata:
  name: llm-0-frontend
  uid: uid-pclq-0-frontend
  labels: {app.kubernetes.io/part-of: llm, grove.io/podgang: llm-0, kai.scheduler/queue: team-a, nvidia.com/dynamo-graph-deployment-name: llm}
  ownerReferences:
  - {apiVersion: grove.io/v1alpha1, kind: PodCliqueSet, name: llm, uid: uid-pcs-llm, controller: true}
spec: {replicas: 1, minAvailable: 1}
---
apiVersion: grove.io/v1alpha1
kind: PodClique
metadata:
  name: llm-0-prefill
  uid: uid-pclq-0-prefill
  labels: {app.kubernetes.io/part-of: llm, grove.io/podgang: llm-0, kai.scheduler/queue: team-a, nvidia.com/dynamo-graph-deployment-name: llm}
  ownerReferences:
  - {apiVersion: grove.io/v1alpha1, kind: PodCliqueSet, name: llm, uid: uid-pcs-llm, controller: true}
spec: {replicas: 2, minAvailable: 2}
---
apiVersion: grove.io/v1alpha1
kind: PodClique
metadata:
  name: llm-0-decode
  uid: uid-pclq-0-decode
  labels: {app.kubernetes.io/part-of: llm, grove.io/podgang: llm-0, kai.scheduler/queue: team-a, nvidia.com/dynamo-graph-deployment-name: llm}
  ownerReferences:
  - {apiVersion: grove.io/v1alpha1, kind: PodCliqueSet, name: llm, uid: uid-pcs-llm, controller: true}
spec: {replicas: 2, minAvailable: 1}
---
apiVersion: scheduler.grove.io/v1alpha1
kind: PodGang
metadata:
  name: llm-0
  uid: uid-gang-llm-0
  labels: {app.kubernetes.io/part-of: llm, app.kubernetes.io/component: podgang}
  annotations: {grove.io/topology-name: dc-fabric}
  ownerReferences:
  - {apiVersion: grove.io/v1alpha1, kind: PodCliqueSet, name: llm, uid: uid-pcs-llm, controller: true}
spec:
  topologyConstraint:
    packConstraint: {required: topology.kubernetes.io/zone}
  podgroups:
  - name: llm-0-frontend
    minReplicas: 1
    podReferences: []
  - name: llm-0-prefill
    minReplicas: 2
    podReferences: []
    topologyConstraint:
      packConstraint: {required: kubernetes.io/hostname}
  - name: llm-0-decode
    minReplicas: 1
    podReferences: []
    topologyConstraint:
      packConstraint: {required: kubernetes.io/hostname}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: llm-0-frontend-
  name: llm-0-frontend-b7kq2
  uid: uid-pod-b7kq2
  labels: {app.kubernetes.io/part-of: llm, grove.io/podgang: llm-0, kai.scheduler/queue: team-a, nvidia.com/dynamo-graph-deployment-name: llm,
    grove.io/podclique: llm-0-frontend, grove.io/podcliqueset-replica-index: '0'}
  ownerReferences:
  - {apiVersion: grove.io/v1alpha1, kind: PodClique, name: llm-0-frontend, uid: uid-pclq-0-frontend, controller: true}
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
  generateName: llm-0-prefill-
  name: llm-0-prefill-c4xw9
  uid: uid-pod-c4xw9
  labels: {app.kubernetes.io/part-of: llm, grove.io/podgang: llm-0, kai.scheduler/queue: team-a, nvidia.com/dynamo-graph-deployment-name: llm,
    grove.io/podclique: llm-0-prefill, grove.io/podcliqueset-replica-index: '0'}
  ownerReferences:
  - {apiVersion: grove.io/v1alpha1, kind: PodClique, name: llm-0-prefill, uid: uid-pclq-0-prefill, controller: true}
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
  generateName: llm-0-prefill-
  name: llm-0-prefill-d9mz5
  uid: uid-pod-d9mz5
  labels: {app.kubernetes.io/part-of: llm, grove.io/podgang: llm-0, kai.scheduler/queue: team-a, nvidia.com/dynamo-graph-deployment-name: llm,
    grove.io/podclique: llm-0-prefill, grove.io/podcliqueset-replica-index: '0'}
  ownerReferences:
  - {apiVersion: grove.io/v1alpha1, kind: PodClique, name: llm-0-prefill, uid: uid-pclq-0-prefill, controller: true}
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
  generateName: llm-0-decode-
  name: llm-0-decode-f2pv8
  uid: uid-pod-f2pv8
  labels: {app.kubernetes.io/part-of: llm, grove.io/podgang: llm-0, kai.scheduler/queue: team-a, nvidia.com/dynamo-graph-deployment-name: llm,
    grove.io/podclique: llm-0-decode, grove.io/podcliqueset-replica-index: '0'}
  ownerReferences:
  - {apiVersion: grove.io/v1alpha1, kind: PodClique, name: llm-0-decode, uid: uid-pclq-0-decode, controller: true}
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
  generateName: llm-0-decode-
  name: llm-0-decode-g6rt4
  uid: uid-pod-g6rt4
  labels: {app.kubernetes.io/part-of: llm, grove.io/podgang: llm-0, kai.scheduler/queue: team-a, nvidia.com/dynamo-graph-deployment-name: llm,
    grove.io/podclique: llm-0-decode, grove.io/podcliqueset-replica-index: '0'}
  ownerReferences:
  - {apiVersion: grove.io/v1alpha1, kind: PodClique, name: llm-0-decode, uid: uid-pclq-0-decode, controller: true}
spec:
  schedulerName: kai-scheduler
  schedulingGates:
  - {name: grove.io/podgang-pending-creation}
  containers:
  - {name: main, image: pause}
---
apiVersion: scheduler.grove.io/v1alpha1
kind: PodGang
metadata: {name: llm-0}
spec:
  podgroups:
  - name: llm-0-frontend
    minReplicas: 1
    podReferences:
    - {namespace: NAMESPACE, name: llm-0-frontend-b7kq2}
  - name: llm-0-prefill
    minReplicas: 2
    podReferences:
    - {namespace: NAMESPACE, name: llm-0-prefill-c4xw9}
    - {namespace: NAMESPACE, name: llm-0-prefill-d9mz5}
    topologyConstraint:
      packConstraint: {required: kubernetes.io/hostname}
  - name: llm-0-decode
    minReplicas: 1
    podReferences:
    - {namespace: NAMESPACE, name: llm-0-decode-f2pv8}
    - {namespace: NAMESPACE, name: llm-0-decode-g6rt4}
    topologyConstraint:
      packConstraint: {required: kubernetes.io/hostname}
---
apiVersion: v1
kind: Pod
metadata: {name: llm-0-frontend-b7kq2}
spec: {schedulingGates: null}
---
apiVersion: v1
kind: Pod
metadata: {name: llm-0-prefill-c4xw9}
spec: {schedulingGates: null}
---
apiVersion: v1
kind: Pod
metadata: {name: llm-0-prefill-d9mz5}
spec: {schedulingGates: null}
---
apiVersion: v1
kind: Pod
metadata: {name: llm-0-decode-f2pv8}
spec: {schedulingGates: null}
---
apiVersion: v1
kind: Pod
metadata: {name: llm-0-decode-g6rt4}
spec: {schedulingGates: null}
---
expected:
  podGroups:
    pg-llm-0-uid-gang-llm-0:
      annotations: {grove.io/topology-name: dc-fabric, kai.scheduler/topology: dc-fabric, kai.scheduler/topology-required-placement: kubernetes.io/hostname}
      labels: {app.kubernetes.io/component: podgang, app.kubernetes.io/part-of: llm, kai.scheduler/queue: team-a, priorityClassName: inference}
      owners:
      - {apiVersion: scheduler.grove.io/v1alpha1, kind: PodGang, name: llm-0, uid: uid-gang-llm-0}
      spec:
        minMember: 4
        priorityClassName: inference
        queue: team-a
        subGroups:
        - minMember: 1
          name: llm-0-decode
          topologyConstraint: {requiredTopologyLevel: kubernetes.io/hostname, topology: dc-fabric}
        - {minMember: 1, name: llm-0-frontend}
        - minMember: 2
          name: llm-0-prefill
          topologyConstraint: {requiredTopologyLevel: kubernetes.io/hostname, topology: dc-fabric}
        topologyConstraint: {requiredTopologyLevel: topology.kubernetes.io/zone, topology: dc-fabric}
      topOwner: {group: scheduler.grove.io, kind: PodGang, name: llm-0, uid: uid-gang-llm-0, version: v1alpha1}
  pods:
    llm-0-decode-f2pv8: {podGroup: pg-llm-0-uid-gang-llm-0, subGroup: llm-0-decode}
    llm-0-decode-g6rt4: {podGroup: pg-llm-0-uid-gang-llm-0, subGroup: llm-0-decode}
    llm-0-frontend-b7kq2: {podGroup: pg-llm-0-uid-gang-llm-0, subGroup: llm-0-frontend}
    llm-0-prefill-c4xw9: {podGroup: pg-llm-0-uid-gang-llm-0, subGroup: llm-0-prefill}
    llm-0-prefill-d9mz5: {podGroup: pg-llm-0-uid-gang-llm-0, subGroup: llm-0-prefill}
