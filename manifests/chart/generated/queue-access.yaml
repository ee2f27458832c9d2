# Written by `make generate`. Do not edit.
useRules:
- apiGroups: [scheduling.run.ai]
  resources: [queues]
  verbs: [use]
- apiGroups: [scheduling.volcano.sh]
  resources: [queues]
  verbs: [use]
policies:
  queue-access.podmuster.io:
    failurePolicy: Fail
    matchConstraints:
      resourceRules:
      - apiGroups: [scheduling.run.ai]
        apiVersions: ['*']
        resources: [podgroups]
        operations: [CREATE, UPDATE]
      - apiGroups: [scheduling.volcano.sh]
        apiVersions: ['*']
        resources: [podgroups]
        operations: [CREATE, UPDATE]
    variables:
    - {name: named, expression: 'object.?spec[?{''scheduling.run.ai'': ''queue'', ''scheduling.volcano.sh'': ''queue''}[request.resource.group]].orValue('''')'}
    - {name: namedBefore, expression: 'oldObject.?spec[?{''scheduling.run.ai'': ''queue'', ''scheduling.volcano.sh'': ''queue''}[request.resource.group]].orValue('''')'}
    - {name: queue, expression: 'variables.named == '''' ? {''scheduling.run.ai'': '''', ''scheduling.volcano.sh'': ''default''}[request.resource.group]
        : variables.named'}
    - {name: queueBefore, expression: 'variables.namedBefore == '''' ? {''scheduling.run.ai'': '''', ''scheduling.volcano.sh'':
        ''default''}[request.resource.group] : variables.namedBefore'}
    - {name: isKept, expression: request.operation == 'UPDATE' && variables.queue == variables.queueBefore}
    validations:
    - {expression: 'variables.queue == '''' || variables.isKept || authorizer.serviceAccount(request.namespace, ''podmuster-queue-access'').group({''scheduling.run.ai'':
        ''scheduling.run.ai'', ''scheduling.volcano.sh'': ''scheduling.volcano.sh''}[request.resource.group]).resource({''scheduling.run.ai'':
        ''queues'', ''scheduling.volcano.sh'': ''queues''}[request.resource.group]).name(variables.queue).check(''use'').allowed()',
      messageExpression: '''namespace '' + request.namespace + '' may not use queue '' + variables.queue + ''; name another
        queue, or add the namespace to queueAccess.grants in the chart of podmuster''', reason: Forbidden}
  running-pods.podmuster.io:
    failurePolicy: Fail
    matchConstraints:
      resourceRules:
      - apiGroups: ['']
        apiVersions: ['*']
        resources: [pods, pods/status]
        operations: [UPDATE]
    variables:
    - {name: changed, expression: '[''pod-group-name'', ''scheduling.k8s.io/group-name''].filter(key, !(oldObject.metadata.?annotations[?key].orValue('''')
        in ['''', object.metadata.?annotations[?key].orValue('''')]))'}
    validations:
    - {expression: '!has(oldObject.spec.nodeName) || size(variables.changed) == 0', messageExpression: '''the pod has a node,
        so its annotation '' + variables.changed[0] + '' may not change; create the pod again in the other group''', reason: Forbidden}
