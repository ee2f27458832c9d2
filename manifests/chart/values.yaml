# Written by `make generate` from hack/values.template.yaml.

# The one scheduler to serve: kai, volcano, coscheduling or koordinator. Any but kai also turns the binder off.
# If it is empty, podmuster serves each scheduler whose schedulerName is set below, which by default is KAI.
scheduler: ""

# Where the daemons, their Secret and their Leases go. By default, the release's namespace.
namespace: ""

image:
  # Build it from the Dockerfile, and push it where the cluster can pull it.
  repository: podmuster
  tag: ""  # by default, the chart's appVersion
  pullPolicy: IfNotPresent
  # Reservation pods run this image too, so each Secret must also be in binder.reservation.namespace.
  pullSecrets: []

# The groups that may read the daemons' settings. Without them, `podmuster explain` has to assume the defaults.
settingsReaders: []

# The lowest level that is logged. One of debug, info, warning, error.
logLevel: info
# The schedulerName of KAI's pods. Empty turns KAI's groups and GPU sharing off.
schedulerName: kai-scheduler
# The name of the resource that stands for a whole GPU.
gpuResourceName: nvidia.com/gpu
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
koordinator:
  # The schedulerName of Koordinator's pods. Empty turns its groups off.
  schedulerName: ""
kueue:
  # Make Kueue pod groups, in namespaces labelled podmuster.io/kueue-pod-groups=true.
  podGroups: false
  # Each Kind.group that Kueue admits as a whole. The default is the default integrations of Kueue v0.19. Empty means
  # the default.
  managedKinds: []

gpuSharing:
  # As KAI's global.gpuSharingMode: NonMemoryEnforced, HamiCore, NvFractions or Disabled. It wins over enabled and hami.
  mode: ""
  # Admit pods that ask for a share of a GPU.
  enabled: false
  # Set CUDA_DEVICE_MEMORY_LIMIT, for HAMi-core, in containers that share a GPU.
  hami: false
  # Stop containers from choosing GPUs through the variable NVIDIA_VISIBLE_DEVICES.
  blockVisibleDevices: false
  # The RuntimeClass of pods that share a GPU. Empty sets none.
  runtimeClassName: nvidia
  # Register the share-gpu webhook while sharing is off too, so that the grouper's flag alone can turn sharing on.
  # It costs the API server a little on every new pod.
  alwaysRegister: false
  # Whether containers get their GPUs by CDI name: true, false, or auto to follow the GPU Operator's ClusterPolicy.
  cdi: auto

# Who may use which queue (docs/queues.md).
queueAccess:
  # The mode of the admission policy. Before enforce, ask `podmuster doctor` what it would refuse. One of "off", warn,
  # enforce.
  mode: "off"
  # The namespaces that may use each queue, as in {team-a: [vision, speech], shared: ["*"]}. "*" is every namespace.
  grants: {}

webhook:
  # What becomes of a new pod that missed the webhook, and would start without its gang or outside its quota. Under
  # Fail, an admission policy refuses it, and its controller tries again. Ignore admits it. One of Fail, Ignore.
  gangFailurePolicy: Fail
  # Namespaces whose pods reach no webhook. podmuster's own namespace is always exempt.
  exemptNamespaces: [kube-system]
  # The Service that the webhook's serving certificate is issued for.
  serviceName: podmuster-webhook
  # The Secret with the webhook's certificates.
  secretName: podmuster-webhook-tls
  # Accept webhook calls only if the client certificate has this common name.
  clientName: ""
  # The port in the grouper's pods. A private GKE cluster lets its API server reach 10250.
  port: 9443
  # Run the grouper on the host's network, where the API server cannot reach pods, as on EKS with an overlay network.
  # It then also takes the two ports after `port`, for its metrics and its probes.
  hostNetwork: false
  # Accept webhook calls only with a client certificate from the CA in this ConfigMap's ca.crt.
  clientCAConfigMap: ""
  # self: podmuster keeps a CA and a serving certificate in the Secret.
  # certManager: a Certificate from the issuer below fills the Secret, with its CA in ca.crt.
  # mounted: you keep tls.crt and tls.key in the Secret, and give the CA in caBundle.
  certificates: self
  issuerRef: {}
  caBundle: ""  # PEM

grouper:
  enabled: true
  replicas: 2
  # The label that names a workload's queue.
  queueLabelKey: kai.scheduler/queue
  # The label that names a workload's node pool. Empty turns node pools off.
  nodePoolLabelKey: kai.scheduler/node-pool
  # What happens to a pod whose queue is missing or cannot run it. One of warn, deny, "off".
  queueCheck: warn
  # How long a gang may hold nodes while it waits for the rest of its pods, before it gives way to a gang that this lets
  # start. Keep it above the time that an autoscaler needs to add a node. 0 turns this off.
  stallTimeout: 2m
  # Group a kind that has no plugin by the Karta object that describes it.
  kartaFallback: true
  # Group only pods that have all these labels.
  podLabelSelector: {}
  # Group only pods in namespaces that have all these labels.
  namespaceLabelSelector: {}
  # Give each Knative Revision one gang. If false, each of its pods gets a group.
  knativeGangSchedule: true
  defaultsConfigMap:
    # The name of a ConfigMap with a default priority and preemptibility for each kind.
    name: ""
    # The namespace of that ConfigMap. By default, podmuster's.
    namespace: ""
  # The source of Python files with plugins, by name: --set-file grouper.plugins.sweep=sweep.py (docs/plugins.md).
  plugins: {}
  # Rules for packaged plugins (podmuster rbac --plugin-rules), for kinds that a Karta describes, and for any other
  # kind of owner that the grouper should read.
  extraRules: []
  extraArgs: []
  # For 5,000 pods; docs/install.md has more. There is no CPU limit: throttling would delay every pod's creation.
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 512Mi}
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""
  affinity: {}
  topologySpreadConstraints: []  # by default, over nodes where that is possible
  podAnnotations: {}
  podLabels: {}
  env: []
  extraVolumes: []
  extraVolumeMounts: []

binder:
  enabled: true
  replicas: 2
  # Delete running pods whose GPU has lost its reservation pod. If false, only report them.
  evictUnreserved: true
  reservation:
    # The namespace of reservation pods, which hold the GPUs that are shared.
    namespace: kai-resource-reservation
    # The service account of reservation pods. The chart makes the default one. It makes one of any other name only as
    # createMissing says.
    serviceAccount: podmuster-reservation
    # The app label of reservation pods. The scheduler must be given the same value.
    appLabel: kai-resource-reservation
    # The PriorityClass of reservation pods. Under memory pressure the kubelet spares only a critical one, and a
    # reservation takes its pods with it.
    priorityClassName: system-node-critical
    # The seconds that a reservation pod may take to report its GPU.
    timeoutSeconds: 40
    # The requests and limits of reservation pods, besides the GPU. The scheduler books no CPU or memory for a new
    # reservation, so any request can make the kubelet reject a pod that only just fits. A limit without a request is
    # also the request.
    resources: {}
    # The RuntimeClass of reservation pods.
    runtimeClassName: ""
    # Create the namespace if Helm finds it missing. KAI's chart makes it, so a rendering with no cluster leaves it
    # out. Uninstalling keeps it, as running pods depend on the reservations there.
    createMissing: true
  extraArgs: []
  resources:
    requests: {cpu: 100m, memory: 96Mi}
    limits: {memory: 512Mi}
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""
  affinity: {}
  topologySpreadConstraints: []  # by default, over nodes where that is possible
  podAnnotations: {}
  podLabels: {}
  env: []
  extraVolumes: []
  extraVolumeMounts: []

networkPolicy:
  # Lets only these addresses reach the webhook port. Give those that the API server's calls come from.
  enabled: false
  apiServerCIDRs: []

monitoring:
  # Export a series for each share of a GPU. It shows pods' names to whoever can read the metrics.
  shareMetrics: false
  # Both need the Prometheus Operator's CRDs.
  serviceMonitor: false
  alerts: false
  # A ConfigMap with the label grafana_dashboard, which the sidecar of Grafana's chart loads.
  dashboard: false
  labels: {}
