apiVersion: v1
kind: Pod
metadata:
  name: wordcount-driver
  uid: uid-pod-wordcount-driver
  labels: {spark-app-name: wordcount, spark-app-selector: spark-3f9a1c07, spark-role: driver, kai.scheduler/queue: team-a}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: wordcount-exec-1
  uid: uid-pod-wordcount-exec-1
  labels: {spark-app-name: wordcount, spark-app-selector: spark-3f9a1c07, spark-role: executor, spark-exec-id: '1'}
  ownerReferences:
  - {apiVersion: v1, kind: Pod, name: wordcount-driver, uid: uid-pod-wordcount-driver, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: wordcount-exec-2
  uid: uid-pod-wordcount-exec-2
  labels: {spark-app-name: wordcount, spark-app-selector: spark-3f9a1c07, spark-role: executor, spark-exec-id: '2'}
  ownerReferences:
  - {apiVersion: v1, kind: Pod, name: wordcount-driver, uid: uid-pod-wordcount-driver, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
expected:
  podGroups:
    spark-3f9a1c07:
      labels: {kai.scheduler/queue: team-a, spark-app-name: wordcount, spark-app-selector: spark-3f9a1c07, spark-role: driver}
      owners:
      - {apiVersion: v1, kind: Pod, name: wordcount-driver, uid: uid-pod-wordcount-driver}
      spec: {minMember: 1, priorityClassName: train, queue: team-a}
      topOwner: {kind: Pod, name: wordcount-driver, uid: uid-pod-wordcount-driver, version: v1}
  pods:
    wordcount-driver: {podGroup: spark-3f9a1c07}
    wordcount-exec-1: {podGroup: spark-3f9a1c07}
    wordcount-exec-2: {podGroup: spark-3f9a1c07}
