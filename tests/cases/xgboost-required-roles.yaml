apiVersion: kubeflow.org/v1
kind: XGBoostJob
metadata:
  name: trees
  uid: uid-xgboostjob-trees
  labels: {kai.scheduler/queue: team-a}
spec:
  xgbReplicaSpecs:
    Master: {replicas: 1}
    Worker: {replicas: 2}
---
apiVersion: v1
kind: Pod
metadata:
  name: trees-master-0
  uid: uid-pod-trees-master-0
  labels: {training.kubeflow.org/operator-name: xgboostjob-controller, training.kubeflow.org/job-name: trees, training.kubeflow.org/replica-type: master,
    training.kubeflow.org/replica-index: '0', training.kubeflow.org/job-role: master}
  ownerReferences:
  - {apiVersion: kubeflow.org/v1, kind: XGBoostJob, name: trees, uid: uid-xgboostjob-trees, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: trees-worker-0
  uid: uid-pod-trees-worker-0
  labels: {training.kubeflow.org/operator-name: xgboostjob-controller, training.kubeflow.org/job-name: trees, training.kubeflow.org/replica-type: worker,
    training.kubeflow.org/replica-index: '0'}
  ownerReferences:
  - {apiVersion: kubeflow.org/v1, kind: XGBoostJob, name: trees, uid: uid-xgboostjob-trees, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: trees-worker-1
  uid: uid-pod-trees-worker-1
  labels: {training.kubeflow.org/operator-name: xgboostjob-controller, training.kubeflow.org/job-name: trees, training.kubeflow.org/replica-type: worker,
    training.kubeflow.org/replica-index: '1'}
  ownerReferences:
  - {apiVersion: kubeflow.org/v1, kind: XGBoostJob, name: trees, uid: uid-xgboostjob-trees, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
apiVersion: kubeflow.org/v1
kind: XGBoostJob
metadata:
  name: solo
  uid: uid-xgboostjob-solo
  labels: {kai.scheduler/queue: team-a}
spec:
  xgbReplicaSpecs:
    Master: {replicas: 1}
---
apiVersion: v1
kind: Pod
metadata:
  name: solo-master-0
  uid: uid-pod-solo-master-0
  labels: {training.kubeflow.org/operator-name: xgboostjob-controller, training.kubeflow.org/job-name: solo, training.kubeflow.org/replica-type: master,
    training.kubeflow.org/replica-index: '0', training.kubeflow.org/job-role: master}
  ownerReferences:
  - {apiVersion: kubeflow.org/v1, kind: XGBoostJob, name: solo, uid: uid-xgboostjob-solo, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
expected:
  podGroups:
    pg-solo-uid-xgboostjob-solo:
      labels: {kai.scheduler/queue: team-a}
      owners:
      - {apiVersion: kubeflow.org/v1, kind: XGBoostJob, name: solo, uid: uid-xgboostjob-solo}
      spec: {minMember: 1, priorityClassName: train, queue: team-a}
      topOwner: {group: kubeflow.org, kind: XGBoostJob, name: solo, uid: uid-xgboostjob-solo, version: v1}
    pg-trees-uid-xgboostjob-trees:
      labels: {kai.scheduler/queue: team-a}
      owners:
      - {apiVersion: kubeflow.org/v1, kind: XGBoostJob, name: trees, uid: uid-xgboostjob-trees}
      spec: {minMember: 3, priorityClassName: train, queue: team-a}
      topOwner: {group: kubeflow.org, kind: XGBoostJob, name: trees, uid: uid-xgboostjob-trees, version: v1}
  pods:
    solo-master-0: {podGroup: pg-solo-uid-xgboostjob-solo}
    trees-master-0: {podGroup: pg-trees-uid-xgboostjob-trees}
    trees-worker-0: {podGroup: pg-trees-uid-xgboostjob-trees}
    trees-worker-1: {podGroup: pg-trees-uid-xgboostjob-trees}
