apiVersion: amlarc.azureml.com/v1alpha1
kind: AmlJob
metadata:
  name: forecast
  uid: uid-amljob-forecast
  labels: {kai.scheduler/queue: team-a}
spec:
  job:
    options:
      envs: {AZUREML_NODE_COUNT: 3}
---
apiVersion: v1
kind: Pod
metadata:
  name: forecast-worker-0
  uid: uid-pod-forecast-worker-0
  ownerReferences:
  - {apiVersion: amlarc.azureml.com/v1alpha1, kind: AmlJob, name: forecast, uid: uid-amljob-forecast, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: forecast-worker-1
  uid: uid-pod-forecast-worker-1
  ownerReferences:
  - {apiVersion: amlarc.azureml.com/v1alpha1, kind: AmlJob, name: forecast, uid: uid-amljob-forecast, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
expected:
  podGroups:
    pg-forecast-uid-amljob-forecast:
      labels: {kai.scheduler/queue: team-a}
      owners:
      - {apiVersion: amlarc.azureml.com/v1alpha1, kind: AmlJob, name: forecast, uid: uid-amljob-forecast}
      spec: {minMember: 3, priorityClassName: train, queue: team-a}
      topOwner: {group: amlarc.azureml.com, kind: AmlJob, name: forecast, uid: uid-amljob-forecast, version: v1alpha1}
  pods:
    forecast-worker-0: {podGroup: pg-forecast-uid-amljob-forecast}
    forecast-worker-1: {podGroup: pg-forecast-uid-amljob-forecast}
