apiVersion: run.ai/v1alpha1
kind: Karta
metadata:
  name: renderfarm-v1
  uid: uid-karta-renderfarm
  labels: {run.ai/karta-group: cases.example.com, run.ai/karta-version: v1, run.ai/karta-kind: RenderFarm}
spec:
  structureDefinition:
    rootComponent:
      name: farm
      kind: {group: cases.example.com, version: v1, kind: RenderFarm}
      statusDefinition:
        statusMappings: {}
    childComponents:
    - name: dispatcher
      ownerRef: farm
      scaleDefinition: {replicasPath: '1'}
      podSelector:
        componentTypeSelector: {keyPath: .metadata.labels.role, value: dispatch}
    - name: painter
      ownerRef: farm
      scaleDefinition: {replicasPath: .spec.painters.count, minReplicasPath: .spec.painters.atLeast}
      podSelector:
        componentTypeSelector: {keyPath: .metadata.labels.role, value: paint}
  optimizationInstructions:
    gangScheduling:
      podGroup:
        name: frames
        topology: {topologyName: dc-fabric, requiredTopologyLevel: topology.kubernetes.io/zone, preferredTopologyLevel: example.com/block}
        subGroups:
        - {componentName: dispatcher}
        - componentName: painter
          topology: {topologyName: dc-fabric, requiredTopologyLevel: example.com/rack, preferredTopologyLevel: kubernetes.io/hostname}
---
apiVersion: run.ai/v1alpha1
kind: Karta
metadata: {name: renderfarm-v1}
---
apiVersion: cases.example.com/v1
kind: RenderFarm
metadata:
  name: film
  uid: uid-root-film
  labels: {kai.scheduler/queue: team-a}
spec:
  painters: {count: 3, atLeast: 2}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: film-dispatch-
  name: film-dispatch-b7kq2
  uid: uid-pod-b7kq2
  labels: {role: dispatch}
  ownerReferences:
  - {apiVersion: cases.example.com/v1, kind: RenderFarm, name: film, uid: uid-root-film, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: film-paint-
  name: film-paint-c4xw9
  uid: uid-pod-c4xw9
  labels: {role: paint}
  ownerReferences:
  - {apiVersion: cases.example.com/v1, kind: RenderFarm, name: film, uid: uid-root-film, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: film-paint-
  name: film-paint-d9mz5
  uid: uid-pod-d9mz5
  labels: {role: paint}
  ownerReferences:
  - {apiVersion: cases.example.com/v1, kind: RenderFarm, name: film, uid: uid-root-film, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: film-paint-
  name: film-paint-f2pv8
  uid: uid-pod-f2pv8
  labels: {role: paint}
  ownerReferences:
  - {apiVersion: cases.example.com/v1, kind: RenderFarm, name: film, uid: uid-root-film, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
expected:
  podGroups:
    pg-uid-root-film-frames:
      labels: {kai.scheduler/queue: team-a}
      owners:
      - {apiVersion: cases.example.com/v1, kind: RenderFarm, name: film, uid: uid-root-film}
      spec:
        minSubGroup: 2
        priorityClassName: train
        queue: team-a
        subGroups:
        - {minMember: 1, name: dispatcher}
        - minMember: 2
          name: painter
          topologyConstraint: {preferredTopologyLevel: kubernetes.io/hostname, requiredTopologyLevel: example.com/rack, topology: dc-fabric}
        topologyConstraint: {preferredTopologyLevel: example.com/block, requiredTopologyLevel: topology.kubernetes.io/zone, topology: dc-fabric}
      topOwner: {group: cases.example.com, kind: RenderFarm, name: film, uid: uid-root-film, version: v1}
  pods:
    film-dispatch-b7kq2: {podGroup: pg-uid-root-film-frames, subGroup: dispatcher}
    film-paint-c4xw9: {podGroup: pg-uid-root-film-frames, subGroup: painter}
    film-paint-d9mz5: {podGroup: pg-uid-root-film-frames, subGroup: painter}
    film-paint-f2pv8: {podGroup: pg-uid-root-film-frames, subGroup: painter}
