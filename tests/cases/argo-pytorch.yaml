apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  name: finetune
  uid: uid-wf-finetune
  labels: {kai.scheduler/queue: team-a, priorityClassName: high-priority}
  annotations: {kai.scheduler/topology: fabric, kai.scheduler/topology-required-placement: zone}
spec: {entrypoint: main}
---
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: finetune-fit
  uid: uid-pytorchjob-finetune-fit
  labels: {kai.scheduler/queue: team-b}
  ownerReferences:
  - {apiVersion: argoproj.io/v1alpha1, kind: Workflow, name: finetune, uid: uid-wf-finetune, controller: true}
spec:
  pytorchReplicaSpecs:
    Master: {replicas: 1}
    Worker: {replicas: 1}
---
apiVersion: v1
kind: Pod
metadata:
  name: finetune-fit-master-0
  uid: uid-pod-finetune-fit-master-0
  labels: {training.kubeflow.org/operator-name: pytorchjob-controller, training.kubeflow.org/job-name: finetune-fit, training.kubeflow.org/replica-type: master,
    training.kubeflow.org/replica-index: '0', training.kubeflow.org/job-role: master}
  ownerReferences:
  - {apiVersion: kubeflow.org/v1, kind: PyTorchJob, name: finetune-fit, uid: uid-pytorchjob-finetune-fit, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: finetune-fit-worker-0
  uid: uid-pod-finetune-fit-worker-0
  labels: {training.kubeflow.org/operator-name: pytorchjob-controller, training.kubeflow.org/job-name: finetune-fit, training.kubeflow.org/replica-type: worker,
    training.kubeflow.org/replica-index: '0'}
  ownerReferences:
  - {apiVersion: kubeflow.org/v1, kind: PyTorchJob, name: finetune-fit, uid: uid-pytorchjob-finetune-fit, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
expected:
  podGroups:
    pg-finetune-fit-uid-pytorchjob-finetune-fit:
      annotations: {kai.scheduler/topology: fabric, kai.scheduler/topology-required-placement: zone}
      labels: {kai.scheduler/queue: team-b, priorityClassName: high-priority}
      owners:
      - {apiVersion: kubeflow.org/v1, kind: PyTorchJob, name: finetune-fit, uid: uid-pytorchjob-finetune-fit}
      spec:
        minMember: 2
        priorityClassName: high-priority
        queue: team-b
        subGroups:
        - {minMember: 1, name: master}
        - {minMember: 1, name: worker}
        topologyConstraint: {requiredTopologyLevel: zone, topology: fabric}
      topOwner: {group: kubeflow.org, kind: PyTorchJob, name: finetune-fit, uid: uid-pytorchjob-finetune-fit, version: v1}
  pods:
    finetune-fit-master-0: {podGroup: pg-finetune-fit-uid-pytorchjob-finetune-fit, subGroup: master}
    finetune-fit-worker-0: {podGroup: pg-finetune-fit-uid-pytorchjob-finetune-fit, subGroup: worker}
