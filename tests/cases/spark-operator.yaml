apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata:
  name: etl
  uid: uid-sparkapplication-etl
  labels: {kai.scheduler/queue: team-a}
spec: {type: Python, mode: cluster}
---
apiVersion: v1
kind: Pod
metadata:
  name: etl-driver
  uid: uid-pod-etl-driver
  labels: {spark-app-name: etl, spark-app-selector: spark-8be204d1, spark-role: driver, kai.scheduler/queue: team-a, sparkoperator.k8s.io/app-name: etl}
  ownerReferences:
  - {apiVersion: sparkoperator.k8s.io/v1beta2, kind: SparkApplication, name: etl, uid: uid-sparkapplication-etl, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: etl-exec-1
  uid: uid-pod-etl-exec-1
  labels: {spark-app-name: etl, spark-app-selector: spark-8be204d1, spark-role: executor, spark-exec-id: '1'}
  ownerReferences:
  - {apiVersion: v1, kind: Pod, name: etl-driver, uid: uid-pod-etl-driver, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
expected:
  podGroups:
    pg-etl-uid-sparkapplication-etl:
      labels: {kai.scheduler/queue: team-a}
      owners:
      - {apiVersion: sparkoperator.k8s.io/v1beta2, kind: SparkApplication, name: etl, uid: uid-sparkapplication-etl}
      spec: {minMember: 1, priorityClassName: train, queue: team-a}
      topOwner: {group: sparkoperator.k8s.io, kind: SparkApplication, name: etl, uid: uid-sparkapplication-etl, version: v1beta2}
  pods:
    etl-driver: {podGroup: pg-etl-uid-sparkapplication-etl}
    etl-exec-1: {podGroup: pg-etl-uid-sparkapplication-etl}
