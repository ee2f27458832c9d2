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

${settings}

gpuSharing:
  ${settings.gpuSharing}
  # Register the share-gpu webhook while sharing is off too, so that the grouper's flag alone can turn sharing on.
  # It costs the API server a little on every new pod.
  alwaysRegister: false
  # Whether containers get their GPUs by CDI name: true, false, or auto to follow the GPU Operator's ClusterPolicy.
  cdi: auto

# Who may use which queue (docs/queues.md).
queueAccess:
  ${settings.queueAccess}
  # The namespaces that may use each queue, as in {team-a: [vision, speech], shared: ["*"]}. "*" is every namespace.
  grants: {}

webhook:
  ${settings.webhook}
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
  ${settings.grouper}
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
  ${settings.binder}
  reservation:
    ${settings.binder.reservation}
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
  ${settings.monitoring}
  # Both need the Prometheus Operator's CRDs.
  serviceMonitor: false
  alerts: false
  # A ConfigMap with the label grafana_dashboard, which the sidecar of Grafana's chart loads.
  dashboard: false
  labels: {}
