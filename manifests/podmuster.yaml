# Written by `make generate`. Do not edit.
apiVersion: v1
kind: Namespace
metadata:
  name: podmuster
---
# Source: podmuster/templates/reservations.yaml
# Some clusters, such as GKE's, allow a critical class only in a namespace that has a quota for it.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: podmuster-reservations
  namespace: kai-resource-reservation
spec:
  hard: {pods: 1M}
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [system-node-critical]}
---
# Source: podmuster/templates/grouper.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: podmuster-grouper
  namespace: podmuster
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: podmuster
      app.kubernetes.io/component: grouper

---
# Source: podmuster/templates/reservations.yaml
# A drain must not take a GPU's reservation from under its pods. It is refused until the binder deletes that itself,
# after the last of them. A budget with neither bound allows no disruption, and unlike one with a large minAvailable it
# never looks violated to monitoring.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: podmuster-reservations
  namespace: kai-resource-reservation
spec:
  selector:
    matchLabels: {app: "kai-resource-reservation"}
---
# Source: podmuster/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: podmuster-grouper
  namespace: podmuster
---
# Source: podmuster/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: podmuster-binder
  namespace: podmuster
---
# Source: podmuster/templates/reservations.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: podmuster-reservation
  namespace: kai-resource-reservation
---
# Source: podmuster/templates/settings.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: podmuster-grouper
  namespace: kube-public
---
# Source: podmuster/templates/settings.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: podmuster-binder
  namespace: kube-public
---
# Source: podmuster/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podmuster-grouper
rules:
  - {"apiGroups":[""],"resources":["pods"],"verbs":["get","list","watch","patch"]}
  - {"apiGroups":[""],"resources":["events"],"verbs":["create"]}
  - {"apiGroups":[""],"resources":["namespaces"],"verbs":["get","list","watch"]}
  - {"apiGroups":["scheduling.k8s.io"],"resources":["priorityclasses"],"verbs":["get","list","watch"]}
  - {"apiGroups":["admissionregistration.k8s.io"],"resourceNames":["admission.podmuster.io"],"resources":["mutatingwebhookconfigurations"],"verbs":["get","list","watch","update"]}
  - {"apiGroups":["admissionregistration.k8s.io"],"resourceNames":["zz-admission.podmuster.io"],"resources":["mutatingwebhookconfigurations"],"verbs":["get","list","watch","update"]}
  - {"apiGroups":["admissionregistration.k8s.io"],"resourceNames":["admission.podmuster.io"],"resources":["validatingwebhookconfigurations"],"verbs":["get","list","watch","update"]}
  - {"apiGroups":[""],"resources":["pods/eviction"],"verbs":["create"]}
  - {"apiGroups":[""],"resources":["nodes"],"verbs":["list"]}
  - {"apiGroups":["policy"],"resources":["poddisruptionbudgets"],"verbs":["list"]}
  - {"apiGroups":["resource.k8s.io"],"resources":["resourceclaims","resourceslices"],"verbs":["list"]}
  - {"apiGroups":["run.ai"],"resources":["kartas"],"verbs":["get","list","watch"]}
  - {"apiGroups":["scheduling.run.ai"],"resources":["podgroups"],"verbs":["get","list","watch","create","patch","delete"]}
  - {"apiGroups":["kai.scheduler"],"resources":["topologies"],"verbs":["get","list","watch"]}
  - {"apiGroups":["apiextensions.k8s.io"],"resourceNames":["podgroups.scheduling.run.ai"],"resources":["customresourcedefinitions"],"verbs":["get","list","watch"]}
  - {"apiGroups":["nvidia.com"],"resources":["clusterpolicies"],"verbs":["list","watch"]}
  - {"apiGroups":["apiextensions.k8s.io"],"resourceNames":["clusterpolicies.nvidia.com"],"resources":["customresourcedefinitions"],"verbs":["list","watch"]}
  - {"apiGroups":["scheduling.run.ai"],"resources":["queues"],"verbs":["get","list","watch"]}
  - {"apiGroups":["kueue.x-k8s.io"],"resources":["localqueues"],"verbs":["get","list","watch"]}
  - {"apiGroups":["amlarc.azureml.com"],"resources":["amljobs"],"verbs":["get","list","watch"]}
  - {"apiGroups":["apps"],"resources":["deployments","replicasets","statefulsets"],"verbs":["get","list","watch"]}
  - {"apiGroups":["apps.kruise.io"],"resources":["clonesets"],"verbs":["get","list","watch"]}
  - {"apiGroups":["apps.nvidia.com"],"resources":["nimpipelines","nimservices"],"verbs":["get","list","watch"]}
  - {"apiGroups":["argoproj.io"],"resources":["cronworkflows","rollouts","workflows"],"verbs":["get","list","watch"]}
  - {"apiGroups":["batch"],"resources":["cronjobs","jobs"],"verbs":["get","list","watch"]}
  - {"apiGroups":["disaggregatedset.x-k8s.io"],"resources":["disaggregatedsets"],"verbs":["get","list","watch"]}
  - {"apiGroups":["egx.nvidia.io"],"resources":["spotrequests"],"verbs":["get","list","watch"]}
  - {"apiGroups":["grove.io"],"resources":["podcliques","podcliquescalinggroups","podcliquesets","podgangsets"],"verbs":["get","list","watch"]}
  - {"apiGroups":["jobset.x-k8s.io"],"resources":["jobsets"],"verbs":["get","list","watch"]}
  - {"apiGroups":["kubeflow.org"],"resources":["jaxjobs","mpijobs","notebooks","paddlejobs","pytorchjobs","scheduledworkflows","tfjobs","xgboostjobs"],"verbs":["get","list","watch"]}
  - {"apiGroups":["kubevirt.io"],"resources":["virtualmachineinstances","virtualmachines"],"verbs":["get","list","watch"]}
  - {"apiGroups":["leaderworkerset.x-k8s.io"],"resources":["leaderworkersets"],"verbs":["get","list","watch"]}
  - {"apiGroups":["machinelearning.seldon.io"],"resources":["seldondeployments"],"verbs":["get","list","watch"]}
  - {"apiGroups":["nvidia.com"],"resources":["dynamocomponentdeployments","dynamographdeployments"],"verbs":["get","list","watch"]}
  - {"apiGroups":["ome.io"],"resources":["inferenceservices"],"verbs":["get","list","watch"]}
  - {"apiGroups":["orchestration.aibrix.ai"],"resources":["podsets","rolesets","stormservices"],"verbs":["get","list","watch"]}
  - {"apiGroups":["ray.io"],"resources":["rayclusters","raycronjobs","rayjobs","rayservices"],"verbs":["get","list","watch"]}
  - {"apiGroups":["run.ai"],"resources":["distributedinferenceworkloads","distributedworkloads","inferenceworkloads","interactiveworkloads","runaijobs","trainingworkloads","workloadrunners"],"verbs":["get","list","watch"]}
  - {"apiGroups":["scheduler.grove.io"],"resources":["podgangs"],"verbs":["get","list","watch"]}
  - {"apiGroups":["serving.knative.dev"],"resources":["configurations","revisions","services"],"verbs":["get","list","watch"]}
  - {"apiGroups":["serving.kserve.io"],"resources":["inferenceservices","llminferenceservices"],"verbs":["get","list","watch"]}
  - {"apiGroups":["sparkoperator.k8s.io"],"resources":["scheduledsparkapplications","sparkapplications"],"verbs":["get","list","watch"]}
  - {"apiGroups":["tekton.dev"],"resources":["pipelineruns","taskruns"],"verbs":["get","list","watch"]}
  - {"apiGroups":["trainer.kubeflow.org"],"resources":["trainjobs"],"verbs":["get","list","watch"]}
  - {"apiGroups":["workload.codeflare.dev"],"resources":["appwrappers"],"verbs":["get","list","watch"]}
  - {"apiGroups":["workloads.x-k8s.io"],"resources":["rolebasedgroups","rolebasedgroupsets","roleinstances","roleinstancesets"],"verbs":["get","list","watch"]}
  - {"apiGroups":["workspace.devfile.io"],"resources":["devworkspaces"],"verbs":["get","list","watch"]}
---
# Source: podmuster/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podmuster-binder
rules:
  - {"apiGroups":[""],"resources":["pods"],"verbs":["get","list","watch","patch","delete"]}
  - {"apiGroups":[""],"resources":["pods/binding","pods/eviction","events"],"verbs":["create"]}
  - {"apiGroups":[""],"resources":["pods/status"],"verbs":["patch"]}
  - {"apiGroups":[""],"resources":["pods/finalizers"],"verbs":["update"]}
  - {"apiGroups":[""],"resources":["configmaps"],"verbs":["get","create","update","delete"]}
  - {"apiGroups":[""],"resources":["nodes"],"verbs":["get","list","watch"]}
  - {"apiGroups":["nvidia.com"],"resources":["clusterpolicies"],"verbs":["list","watch"]}
  - {"apiGroups":["apiextensions.k8s.io"],"resourceNames":["clusterpolicies.nvidia.com"],"resources":["customresourcedefinitions"],"verbs":["list","watch"]}
  - {"apiGroups":[""],"resources":["persistentvolumeclaims","persistentvolumes"],"verbs":["get","list","watch","patch"]}
  - {"apiGroups":["scheduling.run.ai"],"resources":["bindrequests"],"verbs":["get","list","watch"]}
  - {"apiGroups":["scheduling.run.ai"],"resources":["podgroups"],"verbs":["list","watch"]}
  - {"apiGroups":["scheduling.run.ai"],"resources":["bindrequests/status"],"verbs":["patch"]}
  - {"apiGroups":["storage.k8s.io"],"resources":["storageclasses"],"verbs":["get","list","watch"]}
  - {"apiGroups":["storage.k8s.io"],"resources":["csidrivers","csistoragecapacities"],"verbs":["list","watch"]}
  - {"apiGroups":["resource.k8s.io"],"resources":["resourceclaims"],"verbs":["get","list","watch","create","update","delete"]}
  - {"apiGroups":["resource.k8s.io"],"resources":["resourceclaims/status","resourceclaims/binding"],"verbs":["update"]}
---
# Source: podmuster/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podmuster-grouper
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: podmuster-grouper}
subjects:
  - {kind: ServiceAccount, name: podmuster-grouper, namespace: podmuster}
---
# Source: podmuster/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podmuster-binder
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: podmuster-binder}
subjects:
  - {kind: ServiceAccount, name: podmuster-binder, namespace: podmuster}
---
# Source: podmuster/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: podmuster-grouper
  namespace: podmuster
rules:
  - {"apiGroups":["coordination.k8s.io"],"resources":["leases"],"verbs":["create"]}
  - {"apiGroups":["coordination.k8s.io"],"resourceNames":["podmuster-grouper"],"resources":["leases"],"verbs":["get","update"]}
  - {"apiGroups":[""],"resources":["secrets"],"verbs":["create"]}
  - {"apiGroups":[""],"resourceNames":["podmuster-webhook-tls"],"resources":["secrets"],"verbs":["get","list","watch","update"]}
---
# Source: podmuster/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: podmuster-binder
  namespace: podmuster
rules:
  - {"apiGroups":["coordination.k8s.io"],"resources":["leases"],"verbs":["create"]}
  - {"apiGroups":["coordination.k8s.io"],"resourceNames":["podmuster-binder"],"resources":["leases"],"verbs":["get","update"]}
---
# Source: podmuster/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: podmuster-binder-reservations
  namespace: kai-resource-reservation
rules:
  - {"apiGroups":[""],"resources":["pods"],"verbs":["create"]}
  - {"apiGroups":[""],"resources":["namespaces"],"verbs":["get"]}
---
# Source: podmuster/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: podmuster-agent
  namespace: kai-resource-reservation
rules:
  - {"apiGroups":[""],"resources":["pods"],"verbs":["get","patch"]}
---
# Source: podmuster/templates/settings.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: podmuster-grouper
  namespace: kube-public
rules:
  - {"apiGroups":[""],"resourceNames":["podmuster-grouper"],"resources":["configmaps"],"verbs":["get","patch"]}
---
# Source: podmuster/templates/settings.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: podmuster-grouper-readers
  namespace: kube-public
rules:
  - {"apiGroups":[""],"resourceNames":["podmuster-grouper"],"resources":["configmaps"],"verbs":["get"]}
---
# Source: podmuster/templates/settings.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: podmuster-binder
  namespace: kube-public
rules:
  - {"apiGroups":[""],"resourceNames":["podmuster-binder"],"resources":["configmaps"],"verbs":["get","patch"]}
---
# Source: podmuster/templates/settings.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: podmuster-binder-readers
  namespace: kube-public
rules:
  - {"apiGroups":[""],"resourceNames":["podmuster-binder"],"resources":["configmaps"],"verbs":["get"]}

---
# Source: podmuster/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: podmuster-grouper
  namespace: podmuster
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: podmuster-grouper}
subjects:
  - {kind: ServiceAccount, name: podmuster-grouper, namespace: podmuster}
---
# Source: podmuster/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: podmuster-binder
  namespace: podmuster
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: podmuster-binder}
subjects:
  - {kind: ServiceAccount, name: podmuster-binder, namespace: podmuster}
---
# Source: podmuster/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: podmuster-binder-reservations
  namespace: kai-resource-reservation
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: podmuster-binder-reservations}
subjects:
  - {kind: ServiceAccount, name: podmuster-binder, namespace: podmuster}
---
# Source: podmuster/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: podmuster-agent
  namespace: kai-resource-reservation
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: podmuster-agent}
subjects:
  - {kind: ServiceAccount, name: podmuster-reservation, namespace: kai-resource-reservation}
  - {kind: ServiceAccount, name: kai-resource-reservation, namespace: kai-resource-reservation}

---
# Source: podmuster/templates/settings.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: podmuster-grouper
  namespace: kube-public
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: podmuster-grouper}
subjects:
  - {kind: ServiceAccount, name: podmuster-grouper, namespace: podmuster}
---
# Source: podmuster/templates/settings.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: podmuster-binder
  namespace: kube-public
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: podmuster-binder}
subjects:
  - {kind: ServiceAccount, name: podmuster-binder, namespace: podmuster}
---
# Source: podmuster/templates/grouper.yaml
apiVersion: v1
kind: Service
metadata:
  name: podmuster-webhook
  namespace: podmuster
spec:
  selector:
    app.kubernetes.io/name: podmuster
    app.kubernetes.io/component: grouper
  ports:
    - {name: webhook, port: 443, targetPort: webhook}
---
# Source: podmuster/templates/binder.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: podmuster-binder
  namespace: podmuster
  labels:
    app.kubernetes.io/name: podmuster
    app.kubernetes.io/component: binder
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      app.kubernetes.io/name: podmuster
      app.kubernetes.io/component: binder
  template:
    metadata:
      labels: {"app.kubernetes.io/component":"binder","app.kubernetes.io/name":"podmuster"}
    spec:
      serviceAccountName: podmuster-binder
      securityContext: {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}}
      topologySpreadConstraints:
        - {"labelSelector":{"matchLabels":{"app.kubernetes.io/component":"binder","app.kubernetes.io/name":"podmuster"}},"maxSkew":1,"topologyKey":"kubernetes.io/hostname","whenUnsatisfiable":"ScheduleAnyway"}
      containers:
        - name: binder
          image: podmuster:0.2.0
          imagePullPolicy: IfNotPresent
          args:
            - binder
            - --namespace=podmuster
            - --log-level=info
            - --scheduler-name=kai-scheduler
            - --resource-reservation-namespace=kai-resource-reservation
            - --resource-reservation-service-account=podmuster-reservation
            - --resource-reservation-app-label=kai-resource-reservation
            - --resource-reservation-priority-class=system-node-critical
            - --resource-reservation-allocation-timeout=40
            - --gpu-resource-name=nvidia.com/gpu
            - --evict-unreserved=true
            - --share-metrics=false
            - --plugins={"gpusharing":{"arguments":{"cdiEnabled":"auto"}},"hamicore":{"enabled":false}}
            - --resource-reservation-container-security-context={"allowPrivilegeEscalation":false,"capabilities":{"drop":["ALL"]}}
            - --resource-reservation-pod-args=agent
            - --resource-reservation-pod-image=podmuster:0.2.0
            - --resource-reservation-pod-security-context={"runAsNonRoot":true,"seccompProfile":{"type":"RuntimeDefault"}}
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: probes, containerPort: 8081}
          startupProbe:
            httpGet: {path: /healthz, port: probes}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
            periodSeconds: 2
            timeoutSeconds: 5
          resources: {"limits":{"memory":"512Mi"},"requests":{"cpu":"100m","memory":"96Mi"}}
          securityContext: {"allowPrivilegeEscalation":false,"capabilities":{"drop":["ALL"]},"readOnlyRootFilesystem":true}

---
# Source: podmuster/templates/grouper.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: podmuster-grouper
  namespace: podmuster
  labels:
    app.kubernetes.io/name: podmuster
    app.kubernetes.io/component: grouper
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      app.kubernetes.io/name: podmuster
      app.kubernetes.io/component: grouper
  template:
    metadata:
      labels: {"app.kubernetes.io/component":"grouper","app.kubernetes.io/name":"podmuster"}
    spec:
      serviceAccountName: podmuster-grouper
      securityContext: {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}}
      topologySpreadConstraints:
        - {"labelSelector":{"matchLabels":{"app.kubernetes.io/component":"grouper","app.kubernetes.io/name":"podmuster"}},"maxSkew":1,"topologyKey":"kubernetes.io/hostname","whenUnsatisfiable":"ScheduleAnyway"}
      containers:
        - name: grouper
          image: podmuster:0.2.0
          imagePullPolicy: IfNotPresent
          args:
            - grouper
            - --namespace=podmuster
            - --log-level=info
            - --queue-label-key=kai.scheduler/queue
            - --nodepool-label-key=kai.scheduler/node-pool
            - --queue-check=warn
            - --gang-failure-policy=Fail
            - --stall-timeout=2m
            - --generic-karta-fallback=true
            - --exempt-namespaces=kube-system
            - --knative-gang-schedule=true
            - --scheduler-name=kai-scheduler
            - --volcano-min-resources=true
            - --kueue-pod-groups=false
            - --gpu-sharing-enabled=false
            - --hami-core-enabled=false
            - --block-nvidia-visible-devices=false
            - --gpu-fraction-runtime-class-name=nvidia
            - --gpu-resource-name=nvidia.com/gpu
            - --webhook-service-name=podmuster-webhook
            - --webhook-secret-name=podmuster-webhook-tls
            - --queue-access=off
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: probes, containerPort: 8081}
            - {"containerPort":9443,"name":"webhook"}
          startupProbe:
            httpGet: {path: /healthz, port: probes}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
            periodSeconds: 2
            timeoutSeconds: 5
          resources: {"limits":{"memory":"512Mi"},"requests":{"cpu":"100m","memory":"128Mi"}}
          securityContext: {"allowPrivilegeEscalation":false,"capabilities":{"drop":["ALL"]},"readOnlyRootFilesystem":true}
          volumeMounts:
            - mountPath: /tmp
              name: tmp
      volumes:
        - emptyDir:
            medium: Memory
            sizeLimit: 8Mi
          name: tmp
---
# Source: podmuster/templates/webhooks.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  # Configurations run in name order, and this must come before Kueue's.
  name: admission.podmuster.io
  annotations: {"admissions.enforcer/disabled":"true"}
webhooks:
  - name: choose-kai.podmuster.io
    admissionReviewVersions: [v1]
    clientConfig:
      service: {namespace: podmuster, name: podmuster-webhook, path: /choose-kai}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","podmuster"]
      matchLabels: {"podmuster.io/scheduler":"kai-scheduler"}
    objectSelector: {"matchExpressions":[{"key":"podmuster.io/scheduler","operator":"NotIn","values":["default-scheduler"]}]}
    matchConditions:
      - {name: scheduler, expression: 'object.spec.schedulerName == "default-scheduler"'}
      - name: is-placed-by-a-scheduler
        expression: '!has(object.spec.nodeName) && !object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == "DaemonSet")'
    failurePolicy: Fail
    sideEffects: None
    timeoutSeconds: 5
    reinvocationPolicy: Never
  - name: choose-unserved.podmuster.io
    admissionReviewVersions: [v1]
    clientConfig:
      service: {namespace: podmuster, name: podmuster-webhook, path: /choose-unserved}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","podmuster"]
        - {"key":"podmuster.io/scheduler","operator":"Exists"}
        - {"key":"podmuster.io/scheduler","operator":"NotIn","values":["","default-scheduler","kai-scheduler"]}
    objectSelector: {"matchExpressions":[{"key":"podmuster.io/scheduler","operator":"NotIn","values":["default-scheduler"]}]}
    matchConditions:
      - {name: scheduler, expression: 'object.spec.schedulerName == "default-scheduler"'}
      - name: is-placed-by-a-scheduler
        expression: '!has(object.spec.nodeName) && !object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == "DaemonSet")'
    failurePolicy: Fail
    sideEffects: None
    timeoutSeconds: 5
    reinvocationPolicy: Never
  # These two fail closed, and a new entry has no caBundle for a moment. So one that is off stays listed, with no rules.
  - name: share-gpu.podmuster.io
    admissionReviewVersions: [v1]
    clientConfig:
      service: {namespace: podmuster, name: podmuster-webhook, path: /share-gpu}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","podmuster"]
    objectSelector: {}
    matchConditions:
      - {name: scheduler, expression: 'object.spec.schedulerName == "kai-scheduler"'}
      - name: shares-a-gpu
        expression: 'has(object.metadata.annotations) && object.metadata.annotations.exists(k, k in ["gpu-fraction", "gpu-memory"] || k.startsWith("nvidia.com/container.") && (k.endsWith(".gpu-memory.request") || k.endsWith(".gpu-memory.limit")))'
    failurePolicy: Fail
    sideEffects: None
    timeoutSeconds: 5
    reinvocationPolicy: Never
  - name: hide-gpus.podmuster.io
    admissionReviewVersions: [v1]
    clientConfig:
      service: {namespace: podmuster, name: podmuster-webhook, path: /hide-gpus}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","podmuster"]
    objectSelector: {}
    matchConditions:
      - {name: scheduler, expression: 'object.spec.schedulerName == "kai-scheduler"'}
    failurePolicy: Fail
    sideEffects: None
    timeoutSeconds: 5
    reinvocationPolicy: IfNeeded
---
# Source: podmuster/templates/webhooks.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  # This must come after those of policy engines and operators, which may give a pod its scheduler or its share.
  name: zz-admission.podmuster.io
  annotations: {"admissions.enforcer/disabled":"true"}
webhooks:
  - name: share-gpu-last.podmuster.io
    admissionReviewVersions: [v1]
    clientConfig:
      service: {namespace: podmuster, name: podmuster-webhook, path: /share-gpu-last}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","podmuster"]
    objectSelector: {}
    matchConditions:
      - {name: scheduler, expression: 'object.spec.schedulerName == "kai-scheduler"'}
      - name: shares-a-gpu
        expression: 'has(object.metadata.annotations) && object.metadata.annotations.exists(k, k in ["gpu-fraction", "gpu-memory"] || k.startsWith("nvidia.com/container.") && (k.endsWith(".gpu-memory.request") || k.endsWith(".gpu-memory.limit")))'
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 5
    reinvocationPolicy: Never
  - name: group-kai.podmuster.io
    admissionReviewVersions: [v1]
    clientConfig:
      service: {namespace: podmuster, name: podmuster-webhook}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","podmuster"]
    objectSelector: {}
    matchConditions:
      - {name: scheduler, expression: 'object.spec.schedulerName == "kai-scheduler"'}
    failurePolicy: Ignore
    sideEffects: NoneOnDryRun
    timeoutSeconds: 5
    reinvocationPolicy: Never
---
# Source: podmuster/templates/webhooks.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: admission.podmuster.io
  annotations: {"admissions.enforcer/disabled":"true"}
webhooks:
  - name: check-sharing.podmuster.io
    admissionReviewVersions: [v1]
    clientConfig:
      service: {namespace: podmuster, name: podmuster-webhook, path: /check-sharing}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE, UPDATE]}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","podmuster"]
    objectSelector: {}
    matchConditions:
      - {name: scheduler, expression: 'object.spec.schedulerName == "kai-scheduler"'}
      - name: sets-a-checked-key
        expression: 'has(object.metadata.annotations) && object.metadata.annotations.exists(k, (k in ["gpu-fraction", "gpu-memory", "gpu-fraction-num-devices", "gpu-fraction-container-name", "mps", "gpu-fraction.limit", "gpu-memory.limit"] || k.startsWith("nvidia.com/container.") || k.startsWith("kai.scheduler/container.")) && object.metadata.?annotations[?k] != (oldObject == null ? optional.none() : oldObject.metadata.?annotations[?k])) || oldObject != null && ["gpu-fraction", "gpu-memory", "gpu-fraction-num-devices", "gpu-fraction-container-name", "mps", "gpu-fraction.limit", "gpu-memory.limit"].exists(k, object.metadata.?annotations[?k] != oldObject.metadata.?annotations[?k]) || has(object.metadata.labels) && object.metadata.labels.exists(k, k.startsWith("runai-gpu-group") && (k == "runai-gpu-group" ? object.metadata.labels[k] == "" : k.startsWith("runai-gpu-group/") && k != "runai-gpu-group/" + object.metadata.labels[k]) && (oldObject == null || oldObject.metadata.?labels[?k] != object.metadata.?labels[?k])) || has(object.metadata.labels) && object.metadata.labels.exists(k, k.startsWith("runai-gpu-group") && (oldObject == null || oldObject.metadata.?labels[?k] != object.metadata.?labels[?k])) && (!(has(object.metadata.annotations) && object.metadata.annotations.exists(k, k in ["gpu-fraction", "gpu-memory"] || k.startsWith("nvidia.com/container.") && (k.endsWith(".gpu-memory.request") || k.endsWith(".gpu-memory.limit")))) || has(object.spec.nodeName)) || oldObject != null && has(oldObject.spec.nodeName) && has(oldObject.metadata.labels) && oldObject.metadata.labels.exists(k, k.startsWith("runai-gpu-group") && oldObject.metadata.?labels[?k] != object.metadata.?labels[?k])'
    failurePolicy: Fail
    sideEffects: None
    timeoutSeconds: 5
  - name: check-resize-kai.podmuster.io
    admissionReviewVersions: [v1]
    clientConfig:
      service: {namespace: podmuster, name: podmuster-webhook}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods/resize], operations: [UPDATE]}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","podmuster"]
    objectSelector: {}
    matchConditions:
      - {name: scheduler, expression: 'object.spec.schedulerName == "kai-scheduler"'}
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 5

---
# Source: podmuster/templates/reservations.yaml
# RBAC cannot tie an agent to its own pod, so one node could otherwise change the GPU or the image of every reservation.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: podmuster-agents
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [UPDATE]}
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: "kai-resource-reservation"}
  matchConditions:
    - name: agent
      expression: >-
        ["podmuster-reservation","kai-resource-reservation"].exists(name,
        request.userInfo.username == "system:serviceaccount:kai-resource-reservation:" + name)
  variables:
    - {name: before, expression: "oldObject.metadata.?annotations.orValue({})"}
    - {name: after, expression: "object.metadata.?annotations.orValue({})"}
  validations:
    - expression: >-
        request.userInfo.?extra[?"authentication.kubernetes.io/pod-uid"].orValue([]) == [object.metadata.uid]
        && object.spec == oldObject.spec
        && object.metadata.?labels == oldObject.metadata.?labels
        && object.metadata.?finalizers == oldObject.metadata.?finalizers
        && object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences
        && [variables.before, variables.after].all(each, each.all(key,
        key == "run.ai/reserve_for_gpu_index" || variables.before[?key] == variables.after[?key]))
      message: an agent may only report the GPU of its own pod
      reason: Forbidden
---
# Source: podmuster/templates/topology-policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: podmuster-topologies
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [kai.scheduler], apiVersions: ["*"], resources: [topologies], operations: [CREATE, UPDATE]}
  variables:
    - {name: levels, expression: "object.?spec.?levels.orValue([])"}
    - {name: aliases, expression: "variables.levels.map(level, level.?alias.orValue('')).filter(alias, alias != '')"}
  validations:
    - expression: >-
        (oldObject != null && object.?spec == oldObject.?spec) || variables.aliases.all(alias,
        variables.aliases.exists_one(other, other == alias) && variables.levels.all(level, level.nodeLabel != alias))
      message: an alias is used twice, or is also a nodeLabel; give each level an alias of its own
---
# Source: podmuster/templates/reservations.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: podmuster-agents
spec:
  policyName: podmuster-agents
  validationActions: [Deny]

---
# Source: podmuster/templates/topology-policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: podmuster-topologies
spec:
  policyName: podmuster-topologies
  validationActions: [Deny]
