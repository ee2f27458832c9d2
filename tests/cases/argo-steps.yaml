apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  name: ingest
  uid: uid-wf-ingest
  labels: {kai.scheduler/queue: team-a, priorityClassName: build}
spec: {entrypoint: main}
---
apiVersion: v1
kind: Pod
metadata:
  name: ingest-fetch-1840277
  uid: uid-pod-ingest-fetch-1840277
  labels: {workflows.argoproj.io/workflow: ingest, workflows.argoproj.io/completed: 'false'}
  annotations: {workflows.argoproj.io/node-name: ingest.fetch}
  ownerReferences:
  - {apiVersion: argoproj.io/v1alpha1, kind: Workflow, name: ingest, uid: uid-wf-ingest, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: ingest-clean-2951388
  uid: uid-pod-ingest-clean-2951388
  labels: {workflows.argoproj.io/workflow: ingest, workflows.argoproj.io/completed: 'false', kai.scheduler/queue: team-b}
  annotations: {workflows.argoproj.io/node-name: ingest.clean}
  ownerReferences:
  - {apiVersion: argoproj.io/v1alpha1, kind: Workflow, name: ingest, uid: uid-wf-ingest, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
expected:
  podGroups:
    pg-ingest-clean-2951388-uid-pod-ingest-clean-2951388:
      annotations: {workflows.argoproj.io/node-name: ingest.clean}
      labels: {kai.scheduler/queue: team-b, priorityClassName: build, workflows.argoproj.io/completed: 'false', workflows.argoproj.io/workflow: ingest}
      owners:
      - {apiVersion: v1, kind: Pod, name: ingest-clean-2951388, uid: uid-pod-ingest-clean-2951388}
      spec: {minMember: 1, priorityClassName: build, queue: team-b}
      topOwner: {kind: Pod, name: ingest-clean-2951388, uid: uid-pod-ingest-clean-2951388, version: v1}
    pg-ingest-fetch-1840277-uid-pod-ingest-fetch-1840277:
      annotations: {workflows.argoproj.io/node-name: ingest.fetch}
      labels: {kai.scheduler/queue: team-a, priorityClassName: build, workflows.argoproj.io/completed: 'false', workflows.argoproj.io/workflow: ingest}
      owners:
      - {apiVersion: v1, kind: Pod, name: ingest-fetch-1840277, uid: uid-pod-ingest-fetch-1840277}
      spec: {minMember: 1, priorityClassName: build, queue: team-a}
      topOwner: {kind: Pod, name: ingest-fetch-1840277, uid: uid-pod-ingest-fetch-1840277, version: v1}
  pods:
    ingest-clean-2951388: {podGroup: pg-ingest-clean-2951388-uid-pod-ingest-clean-2951388}
    ingest-fetch-1840277: {podGroup: pg-ingest-fetch-1840277-uid-pod-ingest-fetch-1840277}
