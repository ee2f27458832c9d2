apiVersion: egx.nvidia.io/v1
kind: SPOTRequest
metadata:
  name: detect
  uid: uid-spotrequest-detect
  labels: {kai.scheduler/queue: team-a}
spec: {}
---
apiVersion: v1
kind: Pod
metadata:
  name: detect-0
  uid: uid-pod-detect-0
  ownerReferences:
  - {apiVersion: egx.nvidia.io/v1, kind: SPOTRequest, name: detect, uid: uid-spotrequest-detect, controller: true}
spec:
  schedulerName: kai-scheduler
  containers:
  - {name: main, image: busybox}
---
expected:
  podGroups:
    pg-detect-uid-spotrequest-detect:
      labels: {kai.scheduler/queue: team-a}
      owners:
      - {apiVersion: egx.nvidia.io/v1, kind: SPOTRequest, name: detect, uid: uid-spotrequest-detect}
      spec: {minMember: 1, priorityClassName: inference, queue: team-a}
      topOwner: {group: egx.nvidia.io, kind: SPOTRequest, name: detect, uid: uid-spotrequest-detect, version: v1}
  pods:
    detect-0: {podGroup: pg-detect-uid-spotrequest-detect}
