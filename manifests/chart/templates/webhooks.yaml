{{- /* Takes root, name, scheduler, conditions, failurePolicy and the rest of what sets one entry apart. */}}
{{- define "podmuster.webhook" }}
{{- $values := .root.Values }}
{{- $namespace := include "podmuster.namespace" .root }}
  - name: {{ .name }}.podmuster.io
    admissionReviewVersions: [v1]
    clientConfig:
      service: {namespace: {{ $namespace }}, name: {{ $values.webhook.serviceName }}, path: /{{ .name }}}
      {{- if eq $values.webhook.certificates "mounted" }}
      caBundle: {{ required "webhook.certificates is mounted, so give webhook.caBundle" $values.webhook.caBundle | b64enc }}
      {{- end }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: {{ ternary "[CREATE, UPDATE]" "[CREATE]" (empty .reinvocation) }}}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: {{ append $values.webhook.exemptNamespaces $namespace | uniq | sortAlpha | toJson }}
      {{- with .namespaceLabels }}
      matchLabels: {{ toJson . }}
      {{- end }}
    objectSelector: {{ if .podLabels }}{matchLabels: {{ toJson .podLabels }}}{{ else }}{}{{ end }}
    matchConditions: {{- if not .scheduler }} []{{ end }}
      {{- with .scheduler }}
      - {name: scheduler, expression: 'object.spec.schedulerName == {{ quote . }}'}
      {{- end }}
      {{- range $name, $expression := .conditions }}
      - name: {{ $name }}
        expression: {{ squote $expression }}
      {{- end }}
    failurePolicy: {{ .failurePolicy }}
    sideEffects: {{ .sideEffects }}
    timeoutSeconds: 5
    {{- with .reinvocation }}
    reinvocationPolicy: {{ . }}
    {{- end }}
{{- end }}

{{- define "podmuster.configuration" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: {{ .kind }}WebhookConfiguration
metadata:
  # Configurations run in name order, and this must come before Kueue's.
  name: admission.podmuster.io
  {{- if eq .root.Values.webhook.certificates "certManager" }}
  annotations:
    cert-manager.io/inject-ca-from: {{ include "podmuster.namespace" .root }}/{{ .root.Values.webhook.secretName }}
  {{- end }}
{{- end }}

{{- if .Values.grouper.enabled }}
{{- $blocking := .Values.gpuSharing.blockVisibleDevices }}
{{- $conditions := index (.Files.Get "generated/conditions.yaml" | fromYaml) (ternary "blocking" "plain" $blocking) }}
{{- $targets := include "podmuster.targets" . | fromJson }}
{{- $sharing := dict "root" . "scheduler" $targets.binderScheduler "failurePolicy" "Fail" "sideEffects" "None" }}
{{- $grouping := dict "root" . "reinvocation" "Never" "sideEffects" "NoneOnDryRun" "podLabels" .Values.grouper.podLabelSelector }}
{{- include "podmuster.configuration" (dict "root" . "kind" "Mutating") }}
webhooks:
{{- if $targets.binderScheduler }}
{{- $byFlag := regexMatch "--gpu-sharing-enabled|--block-nvidia-visible-devices" (join " " $.Values.grouper.extraArgs) }}
{{- if or $.Values.gpuSharing.enabled $.Values.gpuSharing.alwaysRegister $blocking $byFlag }}
{{- include "podmuster.webhook" (merge (dict "name" "share-gpu" "reinvocation" "Never" "conditions" $conditions.mutation) $sharing) }}
{{- end }}
{{- if $blocking }}
{{- include "podmuster.webhook" (merge (dict "name" "hide-gpus" "reinvocation" "IfNeeded") $sharing) }}
{{- end }}
{{- end }}
{{- range $targets.targets }}
{{- if .enabled }}
{{- $failurePolicy := ternary $.Values.webhook.gangFailurePolicy "Ignore" .startsUngroupedPods }}
{{- $namespaceLabels := merge (dict) .namespaceLabels $.Values.grouper.namespaceLabelSelector }}
{{- include "podmuster.webhook" (merge (dict "name" (printf "group-%s" .key) "scheduler" .scheduler "failurePolicy" $failurePolicy "namespaceLabels" $namespaceLabels) $grouping) }}
{{- end }}
{{- end }}
---
{{ include "podmuster.configuration" (dict "root" . "kind" "Validating") }}
{{- if $targets.binderScheduler }}
webhooks:
{{- include "podmuster.webhook" (merge (dict "name" "check-sharing" "conditions" $conditions.validation) $sharing) }}
{{- end }}
{{- end }}
