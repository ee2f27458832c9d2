# The schema of each value in values.template.yaml, by its dotted path. `make generate` adds those of the settings.

namespace: &string {type: string}
global: &object {type: object}

image.repository: {type: string, minLength: 1}
image.tag: *string
image.pullPolicy: {enum: [Always, IfNotPresent, Never]}
image.pullSecrets: &strings {type: array, items: *string}

gpuSharing.alwaysRegister: &boolean {type: boolean}
gpuSharing.cdi: {enum: [true, false, auto]}

# This replaces the schema that the setting would get, as YAML reads a bare off as false.
queueAccess.mode: {enum: ["off", false, warn, enforce]}
queueAccess.grants:
  type: object
  propertyNames: {maxLength: 253, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$'}
  additionalProperties:
    type: [array, "null"]
    items: {type: string, maxLength: 63, pattern: '^(\*|[a-z0-9]([-a-z0-9]*[a-z0-9])?)$'}

settingsReaders: *strings

webhook.port: {type: integer, minimum: 1024, maximum: 65533}
webhook.hostNetwork: *boolean
webhook.clientCAConfigMap: *string
webhook.certificates: {enum: [self, certManager, mounted]}
webhook.issuerRef: *object
webhook.caBundle: *string

grouper.enabled: *boolean
grouper.replicas: &count {type: integer, minimum: 1}
grouper.extraRules: &objects {type: array, items: *object}
grouper.plugins:
  type: object
  propertyNames: {maxLength: 63, pattern: '^[a-zA-Z0-9]([-_a-zA-Z0-9]*[a-zA-Z0-9])?$'}
  additionalProperties: {type: [string, "null"]}
grouper.extraArgs: *strings
grouper.resources: *object
grouper.nodeSelector: &labels {type: object, additionalProperties: *string}
grouper.tolerations: *objects
grouper.priorityClassName: *string
grouper.affinity: *object
grouper.topologySpreadConstraints: *objects
grouper.podAnnotations: *labels
grouper.podLabels: *labels
grouper.env: *objects
grouper.extraVolumes: *objects
grouper.extraVolumeMounts: *objects

binder.enabled: *boolean
binder.replicas: *count
binder.reservation.createMissing: *boolean
binder.extraArgs: *strings
binder.resources: *object
binder.nodeSelector: *labels
binder.tolerations: *objects
binder.priorityClassName: *string
binder.affinity: *object
binder.topologySpreadConstraints: *objects
binder.podAnnotations: *labels
binder.podLabels: *labels
binder.env: *objects
binder.extraVolumes: *objects
binder.extraVolumeMounts: *objects

networkPolicy.enabled: *boolean
networkPolicy.apiServerCIDRs: *strings

monitoring.serviceMonitor: *boolean
monitoring.alerts: *boolean
monitoring.dashboard: *boolean
monitoring.labels: *labels
