apiVersion: run.ai/v1alpha1
kind: Karta
metadata:
  name: shardedindex-v1
  uid: uid-karta-shardedindex
  labels: {run.ai/karta-group: cases.example.com, run.ai/karta-version: v1, run.ai/karta-kind: ShardedIndex}
spec:
  structureDefinition:
    rootComponent:
      name: index
      kind: {group: cases.example.com, version: v1, kind: ShardedIndex}
      statusDefinition:
        statusMappings: {}
    childComponents:
    - name: shard
      ownerRef: index
      specDefinition: {podTemplateSpecPath: '.spec.shards[].template'}
      instanceIdPath: .spec.shards[].id
      scaleDefinition: {replicasPath: '.spec.shards[].copies'}
      podSelector:
        componentInstanceSelector: {idPath: .metadata.labels.shard}
  optimizationInstructions:
    gangScheduling:
      podGroups:
      - name: shards
        members:
        - componentName: shard
          groupByKeyPaths: [.metadata.labels.shard]
---
apiVersion: run.ai/v1alpha1
kind: Karta
metadata: {name: shardedindex-v1}
---
apiVersion: cases.example.com/v1
kind: ShardedIndex
metadata:
  name: books
  uid: uid-root-books
  labels: {priorityClassName: build}
spec:
  shards:
  - {id: east, copies: 2}
  - {id: west, copies: 3}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: books-east-
  name: books-east-b7kq2
  uid: uid-pod-b7kq2
  labels: {shard: east}
  ownerReferences:
  - {apiVersion: cases.example.com/v1, kind: ShardedIndex, name: books, uid: uid-root-books, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: books-east-
  name: books-east-c4xw9
  uid: uid-pod-c4xw9
  labels: {shard: east}
  ownerReferences:
  - {apiVersion: cases.example.com/v1, kind: ShardedIndex, name: books, uid: uid-root-books, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: books-west-
  name: books-west-d9mz5
  uid: uid-pod-d9mz5
  labels: {shard: west}
  ownerReferences:
  - {apiVersion: cases.example.com/v1, kind: ShardedIndex, name: books, uid: uid-root-books, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: books-west-
  name: books-west-f2pv8
  uid: uid-pod-f2pv8
  labels: {shard: west}
  ownerReferences:
  - {apiVersion: cases.example.com/v1, kind: ShardedIndex, name: books, uid: uid-root-books, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: books-west-
  name: books-west-g6rt4
  uid: uid-pod-g6rt4
  labels: {shard: west}
  ownerReferences:
  - {apiVersion: cases.example.com/v1, kind: ShardedIndex, name: books, uid: uid-root-books, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: pause}
---
expected:
  podGroups:
    pg-uid-root-books-east:
      labels: {priorityClassName: build}
      owners:
      - {apiVersion: cases.example.com/v1, kind: ShardedIndex, name: books, uid: uid-root-books}
      spec: {minMember: 2, priorityClassName: build, queue: default-queue}
      topOwner: {group: cases.example.com, kind: ShardedIndex, name: books, uid: uid-root-books, version: v1}
    pg-uid-root-books-west:
      labels: {priorityClassName: build}
      owners:
      - {apiVersion: cases.example.com/v1, kind: ShardedIndex, name: books, uid: uid-root-books}
      spec: {minMember: 3, priorityClassName: build, queue: default-queue}
      topOwner: {group: cases.example.com, kind: ShardedIndex, name: books, uid: uid-root-books, version: v1}
  pods:
    books-east-b7kq2: {podGroup: pg-uid-root-books-east}
    books-east-c4xw9: {podGroup: pg-uid-root-books-east}
    books-west-d9mz5: {podGroup: pg-uid-root-books-west}
    books-west-f2pv8: {podGroup: pg-uid-root-books-west}
    books-west-g6rt4: {podGroup: pg-uid-root-books-west}
