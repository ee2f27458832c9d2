# Written by `make generate`. Do not edit.
targets:
- key: kai
  name: KAI
  usualSchedulerName: kai-scheduler
  groupKind: scheduling.run.ai/v2alpha2/PodGroup
  options:
  - {name: scheduler_name, value: schedulerName}
  enabledBy: scheduler_name
  namespaceLabels: {}
  policy: null
  checksResizes: true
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
  name: Volcano
  usualSchedulerName: volcano
  groupKind: scheduling.volcano.sh/v1beta1/PodGroup
  options:
  - {name: scheduler_name, value: volcano.schedulerName}
  - {name: topology_tiers, value: volcano.topologyTiers}
  - {name: min_resources, value: volcano.minResources}
  enabledBy: scheduler_name
  namespaceLabels: {}
  policy:
    name: podmuster-gangs-volcano
    validation: {expression: '["podmuster.io/group", "podmuster.io/own-group", "podmuster.io/left-alone", "scheduling.k8s.io/group-name"].exists(k,
        object.metadata.?annotations[?k].orValue(object.metadata.?labels[?k].orValue('''')) != '''') || object.spec.?schedulingGates.orValue([]).exists(gate,
        gate.name == ''podmuster.io/grouping'') || has(object.spec.nodeName) || object.metadata.?annotations[?''kai.scheduler/skip-podgrouper''].orValue('''')
        == ''true''', message: 'podmuster''s webhook did not finish with this pod, and Volcano could start it without its
        gang; try again, and if this lasts, run `podmuster doctor`', reason: Forbidden}
  checksResizes: false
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
  name: coscheduling
  usualSchedulerName: scheduler-plugins-scheduler
  groupKind: scheduling.x-k8s.io/v1alpha1/PodGroup
  options:
  - {name: scheduler_name, value: coscheduling.schedulerName}
  enabledBy: scheduler_name
  namespaceLabels: {}
  policy:
    name: podmuster-gangs-coscheduling
    validation: {expression: '["podmuster.io/group", "podmuster.io/own-group", "podmuster.io/left-alone", "scheduling.x-k8s.io/pod-group"].exists(k,
        object.metadata.?annotations[?k].orValue(object.metadata.?labels[?k].orValue('''')) != '''') || object.spec.?schedulingGates.orValue([]).exists(gate,
        gate.name == ''podmuster.io/grouping'') || has(object.spec.nodeName) || object.metadata.?annotations[?''kai.scheduler/skip-podgrouper''].orValue('''')
        == ''true''', message: 'podmuster''s webhook did not finish with this pod, and coscheduling could start it without
        its gang; try again, and if this lasts, run `podmuster doctor`', reason: Forbidden}
  checksResizes: false
  usesBinder: false
  isQuotaSystem: false
  rules:
  - apiGroups: [scheduling.x-k8s.io]
    resources: [podgroups]
    verbs: [get, list, watch, create, patch, delete]
  queueRules: []
- key: koordinator
  name: Koordinator
  usualSchedulerName: koord-scheduler
  groupKind: scheduling.sigs.k8s.io/v1alpha1/PodGroup
  options:
  - {name: scheduler_name, value: koordinator.schedulerName}
  enabledBy: scheduler_name
  namespaceLabels: {}
  policy:
    name: podmuster-gangs-koordinator
    validation: {expression: '["podmuster.io/group", "podmuster.io/own-group", "podmuster.io/left-alone", "pod-group.scheduling.sigs.k8s.io"].exists(k,
        object.metadata.?annotations[?k].orValue(object.metadata.?labels[?k].orValue('''')) != '''') || object.spec.?schedulingGates.orValue([]).exists(gate,
        gate.name == ''podmuster.io/grouping'') || has(object.spec.nodeName) || object.metadata.?annotations[?''kai.scheduler/skip-podgrouper''].orValue('''')
        == ''true''', message: 'podmuster''s webhook did not finish with this pod, and Koordinator could start it without
        its gang; try again, and if this lasts, run `podmuster doctor`', reason: Forbidden}
  checksResizes: false
  usesBinder: false
  isQuotaSystem: false
  rules:
  - apiGroups: [scheduling.sigs.k8s.io]
    resources: [podgroups]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: ['']
    resources: [pods/status]
    verbs: [patch]
  queueRules:
  - apiGroups: [scheduling.sigs.k8s.io]
    resources: [elasticquotas]
    verbs: [get, list, watch]
- key: kueue
  name: Kueue
  usualSchedulerName: ''
  groupKind: ''
  options:
  - {name: pod_groups, value: kueue.podGroups}
  - {name: managed_kinds, value: kueue.managedKinds}
  enabledBy: pod_groups
  namespaceLabels: {podmuster.io/kueue-pod-groups: 'true'}
  policy:
    name: podmuster-gangs-kueue
    validation: {expression: '["podmuster.io/group", "podmuster.io/own-group", "podmuster.io/left-alone", "kueue.x-k8s.io/queue-name"].exists(k,
        object.metadata.?annotations[?k].orValue(object.metadata.?labels[?k].orValue('''')) != '''') || object.spec.?schedulingGates.orValue([]).exists(gate,
        gate.name == ''podmuster.io/grouping'') || has(object.spec.nodeName) || object.metadata.?annotations[?''kai.scheduler/skip-podgrouper''].orValue('''')
        == ''true'' || !has(object.metadata.ownerReferences)', message: 'podmuster''s webhook did not finish with this pod,
        and it could run outside Kueue''s quota; try again, and if this lasts, run `podmuster doctor`', reason: Forbidden}
  checksResizes: false
  usesBinder: false
  isQuotaSystem: true
  rules: []
  queueRules:
  - apiGroups: [kueue.x-k8s.io]
    resources: [localqueues]
    verbs: [get, list, watch]
