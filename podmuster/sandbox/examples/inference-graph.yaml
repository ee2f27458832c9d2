# A user applies only the first object. The rest is what the Run:ai, Dynamo and Grove operators make of it.
# Owner references have no uids here: the demo fills them in, and `podmuster explain -f` needs none.
apiVersion: run.ai/v1alpha1
kind: WorkloadRunner
metadata:
  name: llm
  labels: {kai.scheduler/queue: team-a, priorityClassName: inference}
---
apiVersion: nvidia.com/v1beta1
kind: DynamoGraphDeployment
metadata:
  name: llm
  ownerReferences: [{apiVersion: run.ai/v1alpha1, kind: WorkloadRunner, name: llm}]
---
apiVersion: grove.io/v1alpha1
kind: PodCliqueSet
metadata:
  name: llm
  ownerReferences: [{apiVersion: nvidia.com/v1beta1, kind: DynamoGraphDeployment, name: llm}]
---
apiVersion: scheduler.grove.io/v1alpha1
kind: PodGang
metadata:
  name: llm-0
  annotations: {grove.io/topology-name: datacenter}
  ownerReferences: [{apiVersion: grove.io/v1alpha1, kind: PodCliqueSet, name: llm}]
spec:
  podgroups:
    - {name: llm-0-frontend, minReplicas: 1, podReferences: []}
    - name: llm-0-prefill
      minReplicas: 2
      podReferences: []
      topologyConstraint: {packConstraint: {required: kubernetes.io/hostname}}
    - {name: llm-0-decode, minReplicas: 1, podReferences: []}
---
apiVersion: grove.io/v1alpha1
kind: PodClique
metadata:
  name: llm-0-frontend
  ownerReferences: [{apiVersion: grove.io/v1alpha1, kind: PodCliqueSet, name: llm}]
---
apiVersion: grove.io/v1alpha1
kind: PodClique
metadata:
  name: llm-0-prefill
  ownerReferences: [{apiVersion: grove.io/v1alpha1, kind: PodCliqueSet, name: llm}]
---
apiVersion: grove.io/v1alpha1
kind: PodClique
metadata:
  name: llm-0-decode
  ownerReferences: [{apiVersion: grove.io/v1alpha1, kind: PodCliqueSet, name: llm}]
---
apiVersion: v1
kind: Pod
metadata:
  generateName: llm-0-frontend-
  labels: {app: llm, grove.io/podgang: llm-0, grove.io/podclique: llm-0-frontend, kai.scheduler/queue: team-a}
  ownerReferences: [{apiVersion: grove.io/v1alpha1, kind: PodClique, name: llm-0-frontend}]
spec:
  schedulerName: kai-scheduler
  containers: [{name: frontend, image: example.com/llm}]
---
apiVersion: v1
kind: Pod
metadata:
  generateName: llm-0-prefill-
  labels: {app: llm, grove.io/podgang: llm-0, grove.io/podclique: llm-0-prefill, kai.scheduler/queue: team-a}
  ownerReferences: [{apiVersion: grove.io/v1alpha1, kind: PodClique, name: llm-0-prefill}]
spec:
  schedulerName: kai-scheduler
  containers: [{name: prefill, image: example.com/llm, resources: {limits: {nvidia.com/gpu: 1}}}]
---
apiVersion: v1
kind: Pod
metadata:
  generateName: llm-0-prefill-
  labels: {app: llm, grove.io/podgang: llm-0, grove.io/podclique: llm-0-prefill, kai.scheduler/queue: team-a}
  ownerReferences: [{apiVersion: grove.io/v1alpha1, kind: PodClique, name: llm-0-prefill}]
spec:
  schedulerName: kai-scheduler
  containers: [{name: prefill, image: example.com/llm, resources: {limits: {nvidia.com/gpu: 1}}}]
---
apiVersion: v1
kind: Pod
metadata:
  generateName: llm-0-decode-
  labels: {app: llm, grove.io/podgang: llm-0, grove.io/podclique: llm-0-decode, kai.scheduler/queue: team-a}
  ownerReferences: [{apiVersion: grove.io/v1alpha1, kind: PodClique, name: llm-0-decode}]
spec:
  schedulerName: kai-scheduler
  containers: [{name: decode, image: example.com/llm, resources: {limits: {nvidia.com/gpu: 1}}}]
---
apiVersion: v1
kind: Pod
metadata:
  generateName: llm-0-decode-
  labels: {app: llm, grove.io/podgang: llm-0, grove.io/podclique: llm-0-decode, kai.scheduler/queue: team-a}
  ownerReferences: [{apiVersion: grove.io/v1alpha1, kind: PodClique, name: llm-0-decode}]
spec:
  schedulerName: kai-scheduler
  containers: [{name: decode, image: example.com/llm, resources: {limits: {nvidia.com/gpu: 1}}}]
