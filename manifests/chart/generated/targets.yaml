# Written by `make generate`. Do not edit.
targets:
- key: kai
  options:
  - {name: scheduler_name, value: schedulerName}
  enabledBy: scheduler_name
  namespaceLabels: {}
  startsUngroupedPods: false
  usesBinder: true
  isQuotaSystem: false
  rules:
  - apiGroups: [scheduling.run.ai]
    resources: [podgroups]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [kai.scheduler]
    resources: [topologies]
    verbs: [get, list, watch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch]
    resourceNames: [podgroups.scheduling.run.ai]
  queueRules:
  - apiGroups: [scheduling.run.ai]
    resources: [queues]
    verbs: [get, list, watch]
- key: volcano
  options:
  - {name: scheduler_name, value: volcano.schedulerName}
  - {name: topology_tiers, value: volcano.topologyTiers}
  - {name: min_resources, value: volcano.minResources}
  enabledBy: scheduler_name
  namespaceLabels: {}
  startsUngroupedPods: true
  usesBinder: false
  isQuotaSystem: false
  rules:
  - apiGroups: [scheduling.volcano.sh]
    resources: [podgroups]
    verbs: [get, list, watch, create, patch, delete]
  queueRules:
  - apiGroups: [scheduling.volcano.sh]
    resources: [queues]
    verbs: [get, list, watch]
- key: coscheduling
  options:
  - {name: scheduler_name, value: coscheduling.schedulerName}
  enabledBy: scheduler_name
  namespaceLabels: {}
  startsUngroupedPods: true
  usesBinder: false
  isQuotaSystem: false
  rules:
  - apiGroups: [scheduling.x-k8s.io]
    resources: [podgroups]
    verbs: [get, list, watch, create, patch, delete]
  queueRules: []
- key: kueue
  options:
  - {name: pod_groups, value: kueue.podGroups}
  - {name: managed_kinds, value: kueue.managedKinds}
  enabledBy: pod_groups
  namespaceLabels: {podmuster.io/kueue-pod-groups: 'true'}
  startsUngroupedPods: true
  usesBinder: false
  isQuotaSystem: true
  rules: []
  queueRules:
  - apiGroups: [kueue.x-k8s.io]
    resources: [localqueues]
    verbs: [get, list, watch]
