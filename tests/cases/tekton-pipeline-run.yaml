apiVersion: tekton.dev/v1
kind: PipelineRun
metadata:
  name: release
  uid: uid-pipelinerun-release
  labels: {kai.scheduler/queue: team-a}
spec:
  pipelineRef: {name: release}
---
apiVersion: tekton.dev/v1
kind: TaskRun
metadata:
  name: release-compile
  uid: uid-taskrun-release-compile
  labels: {tekton.dev/pipelineRun: release, tekton.dev/pipelineTask: compile, kai.scheduler/queue: team-a}
  ownerReferences:
  - {apiVersion: tekton.dev/v1, kind: PipelineRun, name: release, uid: uid-pipelinerun-release, controller: true}
spec:
  taskRef: {name: compile}
---
apiVersion: v1
kind: Pod
metadata:
  name: release-compile-pod
  uid: uid-pod-release-compile-pod
  labels: {tekton.dev/pipelineRun: release, tekton.dev/pipelineTask: compile, tekton.dev/taskRun: release-compile, kai.scheduler/queue: team-a}
  ownerReferences:
  - {apiVersion: tekton.dev/v1, kind: TaskRun, name: release-compile, uid: uid-taskrun-release-compile, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
apiVersion: tekton.dev/v1
kind: TaskRun
metadata:
  name: release-publish
  uid: uid-taskrun-release-publish
  labels: {tekton.dev/pipelineRun: release, tekton.dev/pipelineTask: publish, kai.scheduler/queue: team-a}
  ownerReferences:
  - {apiVersion: tekton.dev/v1, kind: PipelineRun, name: release, uid: uid-pipelinerun-release, controller: true}
spec:
  taskRef: {name: publish}
---
apiVersion: v1
kind: Pod
metadata:
  name: release-publish-pod
  uid: uid-pod-release-publish-pod
  labels: {tekton.dev/pipelineRun: release, tekton.dev/pipelineTask: publish, tekton.dev/taskRun: release-publish, kai.scheduler/queue: team-a}
  ownerReferences:
  - {apiVersion: tekton.dev/v1, kind: TaskRun, name: release-publish, uid: uid-taskrun-release-publish, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
expected:
  podGroups:
    pg-release-uid-pipelinerun-release:
      labels: {kai.scheduler/queue: team-a}
      owners:
      - {apiVersion: tekton.dev/v1, kind: PipelineRun, name: release, uid: uid-pipelinerun-release}
      spec: {minMember: 1, priorityClassName: train, queue: team-a}
      topOwner: {group: tekton.dev, kind: PipelineRun, name: release, uid: uid-pipelinerun-release, version: v1}
  pods:
    release-compile-pod: {podGroup: pg-release-uid-pipelinerun-release}
    release-publish-pod: {podGroup: pg-release-uid-pipelinerun-release}
