apiVersion: run.ai/v1alpha1
kind: Karta
metadata:
  name: weatherrun-v1
  uid: uid-karta-weatherrun
  labels: {run.ai/karta-group: cases.example.com, run.ai/karta-version: v1, run.ai/karta-kind: WeatherRun}
spec:
  structureDefinition:
    rootComponent:
      name: run
      scaleDefinition: {replicasPath: .spec.members}
      kind: {group: cases.example.com, version: v1, kind: WeatherRun}
      statusDefinition:
        statusMappings: {}
    childComponents:
    - name: ocean
      ownerRef: run
      scaleDefinition: {replicasPath: .spec.oceanRanks}
    - name: air
      ownerRef: run
      scaleDefinition: {replicasPath: .spec.airRanks}
  optimizationInstructions:
    gangScheduling:
      podGroup: {name: forecast}
---
apiVersion: run.ai/v1alpha1
kind: Karta
metadata: {name: weatherrun-v1}
---
apiVersion: cases.example.com/v1
kind: WeatherRun
metadata:
  name: gale
  uid: uid-root-gale
  annotations: {kai.scheduler/topology: dc-fabric, kai.scheduler/topology-preferred-placement: example.com/rack}
spec: {members: 2, oceanRanks: 1, airRanks: 2}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: gale-ocean-
  name: gale-ocean-b7kq2
  uid: uid-pod-b7kq2
  labels: {role: ocean}
  ownerReferences:
  - {apiVersion: cases.example.com/v1, kind: WeatherRun, name: gale, uid: uid-root-gale, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: gale-ocean-
  name: gale-ocean-c4xw9
  uid: uid-pod-c4xw9
  labels: {role: ocean}
  ownerReferences:
  - {apiVersion: cases.example.com/v1, kind: WeatherRun, name: gale, uid: uid-root-gale, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: gale-air-
  name: gale-air-d9mz5
  uid: uid-pod-d9mz5
  labels: {role: air}
  ownerReferences:
  - {apiVersion: cases.example.com/v1, kind: WeatherRun, name: gale, uid: uid-root-gale, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: gale-air-
  name: gale-air-f2pv8
  uid: uid-pod-f2pv8
  labels: {role: air}
  ownerReferences:
  - {apiVersion: cases.example.com/v1, kind: WeatherRun, name: gale, uid: uid-root-gale, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: gale-air-
  name: gale-air-g6rt4
  uid: uid-pod-g6rt4
  labels: {role: air}
  ownerReferences:
  - {apiVersion: cases.example.com/v1, kind: WeatherRun, name: gale, uid: uid-root-gale, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: gale-air-
  name: gale-air-h5nj7
  uid: uid-pod-h5nj7
  labels: {role: air}
  ownerReferences:
  - {apiVersion: cases.example.com/v1, kind: WeatherRun, name: gale, uid: uid-root-gale, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
expected:
  podGroups:
    pg-uid-root-gale-forecast:
      annotations: {kai.scheduler/topology: dc-fabric, kai.scheduler/topology-preferred-placement: example.com/rack}
      owners:
      - {apiVersion: cases.example.com/v1, kind: WeatherRun, name: gale, uid: uid-root-gale}
      spec:
        minMember: 6
        priorityClassName: train
        queue: default-queue
        topologyConstraint: {preferredTopologyLevel: example.com/rack, topology: dc-fabric}
      topOwner: {group: cases.example.com, kind: WeatherRun, name: gale, uid: uid-root-gale, version: v1}
  pods:
    gale-air-d9mz5: {podGroup: pg-uid-root-gale-forecast}
    gale-air-f2pv8: {podGroup: pg-uid-root-gale-forecast}
    gale-air-g6rt4: {podGroup: pg-uid-root-gale-forecast}
    gale-air-h5nj7: {podGroup: pg-uid-root-gale-forecast}
    gale-ocean-b7kq2: {podGroup: pg-uid-root-gale-forecast}
    gale-ocean-c4xw9: {podGroup: pg-uid-root-gale-forecast}
