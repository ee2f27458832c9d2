# Written by `make generate` from hack/values.template.yaml.

# Where the daemons, their Secret and their Leases go. By default, the release's namespace.
namespace: ""

image:
  # Build it from the Dockerfile, and push it where the cluster can pull it.
  repository: podmuster
  tag: ""  # by default, the chart's appVersion
  pullPolicy: IfNotPresent
  # Reservation pods run this image too, so each Secret must also be in binder.reservation.namespace.
  pullSecrets: []

# The schedulerName of KAI's pods. Empty turns KAI's groups and GPU sharing off.
schedulerName: kai-scheduler
volcano:
  # The schedulerName of Volcano's pods. Empty turns Volcano's groups off.
  schedulerName: ""
  # The name of Volcano's HyperNode tier for each topology level that workloads require.
  topologyTiers: {}
  # Write minResources on Volcano's groups. Turn it off if Volcano's resourcequota plugin counts pods twice.
  minResources: true
coscheduling:
  # The schedulerName of the pods that the coscheduling plugin places. Empty turns its groups off.
  schedulerName: ""
kueue:
  # Make Kueue pod groups, in namespaces labelled podmuster.io/kueue-pod-groups=true.
  podGroups: false
  # Each Kind.group that Kueue admits as a whole. The default is the default integrations of Kueue v0.19. An empty list
  # means the default.
  managedKinds: []

gpuResourceName: nvidia.com/gpu
logLevel: info

gpuSharing:
  # As KAI's global.gpuSharingMode: NonMemoryEnforced, HamiCore, NvFractions or Disabled. It wins over enabled and hami.
  mode: ""
  enabled: false
  # Register the share-gpu webhook while sharing is off too, so that the grouper's flag alone can turn sharing on.
  # It costs the API server a little on every new pod.
  alwaysRegister: false
  blockVisibleDevices: false
  hami: false
  # Whether containers get their GPUs by CDI name: true, false, or auto to follow the GPU Operator's ClusterPolicy.
  cdi: auto
  # The RuntimeClass of sharing pods. Empty sets none.
  runtimeClassName: nvidia

# Who may use which queue (docs/queue-access.md).
queueAccess:
  # "off", warn or enforce. Before enforce, see what `podmuster doctor` says that it would refuse.
  mode: 'off'
  # The namespaces that may use each queue, as in {team-a: [vision, speech], shared: ["*"]}. "*" is every namespace.
  grants: {}

webhook:
  serviceName: podmuster-webhook
  secretName: podmuster-webhook-tls
  # self: podmuster keeps a CA and a serving certificate in the Secret.
  # certManager: a Certificate from the issuer below fills the Secret, with its CA in ca.crt.
  # mounted: you keep tls.crt and tls.key in the Secret, and give the CA in caBundle.
  certificates: self
  issuerRef: {}
  caBundle: ""  # PEM
  # What an outage does to a new pod that its scheduler would start without a group: Ignore admits it, Fail refuses it.
  gangFailurePolicy: Ignore
  # Pods here, like those in podmuster's own namespace, reach no webhook.
  exemptNamespaces: [kube-system]
  # Accept only callers with a certificate from the CA in this ConfigMap's ca.crt, and with this common name if given.
  clientCAConfigMap: ""
  clientName: ""

grouper:
  enabled: true
  replicas: 2
  queueCheck: warn  # warn, deny or "off"
  queueLabelKey: kai.scheduler/queue
  nodePoolLabelKey: kai.scheduler/node-pool
  kartaFallback: true
  knativeGangSchedule: true
  podLabelSelector: {}
  namespaceLabelSelector: {}
  defaultsConfigMap: {name: "", namespace: ""}
  # Rules for third-party plugins (podmuster rbac --plugin-rules), for kinds that a Karta describes, and for other
  # owners that the walk should see.
  extraRules: []
  extraArgs: []
  # For 5,000 pods; docs/sizing.md has more. There is no CPU limit: throttling would delay every pod's creation.
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 512Mi}
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""

binder:
  enabled: true
  replicas: 2
  evictUnreserved: true
  reservation:
    namespace: kai-resource-reservation
    # The chart makes this account. One of any other name is yours, and is made only as createMissing says.
    serviceAccount: podmuster-reservation
    appLabel: kai-resource-reservation
    # Create the namespace if Helm finds it missing. KAI's chart makes it, so a rendering with no cluster leaves it
    # out. Uninstalling keeps it, as running pods depend on the reservations there.
    createMissing: true
    runtimeClassName: ""
    timeoutSeconds: 40
    # The scheduler books no CPU or memory for a new reservation, so any request can get a pod that just fits rejected.
    # A limit without a request is also the request.
    resources: {}
    # Under memory pressure the kubelet evicts pods of low priority first, and a reservation takes its pods with it.
    priorityClassName: ""
  extraArgs: []
  resources:
    requests: {cpu: 100m, memory: 96Mi}
    limits: {memory: 512Mi}
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""

networkPolicy:
  # Lets only these addresses reach the webhook port. Give those that the API server's calls come from.
  enabled: false
  apiServerCIDRs: []

monitoring:
  # Both need the Prometheus Operator's CRDs.
  serviceMonitor: false
  alerts: false
  # A ConfigMap with the label grafana_dashboard, which the sidecar of Grafana's chart loads.
  dashboard: false
  labels: {}
