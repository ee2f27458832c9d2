{{- /* Takes root, name, scheduler, conditions, failurePolicy and the rest of what sets one entry apart.
None has a caBundle. The grouper keeps that, as only it knows which CAs its old and new replicas serve from. */}}
{{- define "podmuster.webhook" }}
{{- $values := .root.Values }}
{{- $namespace := include "podmuster.namespace" .root }}
  - name: {{ .name }}.podmuster.io
    admissionReviewVersions: [v1]
    clientConfig:
      service: {namespace: {{ $namespace }}, name: {{ $values.webhook.serviceName }}, path: /{{ .name }}}
    {{- if not .isIdle }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: {{ ternary "[CREATE, UPDATE]" "[CREATE]" (empty .reinvocation) }}}
      {{- if .ephemeralContainers }}
      - {apiGroups: [""], apiVersions: [v1], resources: [pods/ephemeralcontainers], operations: [UPDATE]}
      {{- end }}
    {{- end }}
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

{{- if .Values.grouper.enabled }}
{{- $blocking := .Values.gpuSharing.blockVisibleDevices }}
{{- $conditions := index (.Files.Get "generated/conditions.yaml" | fromYaml) (ternary "blocking" "plain" $blocking) }}
{{- $targets := include "podmuster.targets" . | fromJson }}
{{- $sharing := dict "root" . "scheduler" $targets.binderScheduler "failurePolicy" "Fail" "sideEffects" "None" }}
{{- $grouping := dict "root" . "reinvocation" "Never" "sideEffects" "NoneOnDryRun" "podLabels" .Values.grouper.podLabelSelector }}
{{- $mode := .Values.gpuSharing.mode }}
{{- $isOn := ternary .Values.gpuSharing.enabled (ne (toString $mode) "Disabled") (empty $mode) }}
{{- $byFlag := regexMatch "--gpu-sharing-enabled|--gpu-sharing-mode|--block-nvidia-visible-devices" (join " " .Values.grouper.extraArgs) }}
{{- $mutates := and $targets.binderScheduler (or $isOn .Values.gpuSharing.alwaysRegister $blocking $byFlag) }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  # Configurations run in name order, and this must come before Kueue's.
  name: admission.podmuster.io
webhooks:
{{- if $targets.binderScheduler }}
  # These two fail closed, and a new entry has no caBundle for a moment. So one that is off stays listed, with no rules.
{{- include "podmuster.webhook" (merge (dict "name" "share-gpu" "isIdle" (not $mutates) "reinvocation" "Never" "conditions" $conditions.mutation) $sharing) }}
{{- include "podmuster.webhook" (merge (dict "name" "hide-gpus" "isIdle" (not $blocking) "reinvocation" "IfNeeded" "ephemeralContainers" true) $sharing) }}
{{- end }}
{{- range $targets.targets }}
{{- if .enabled }}
{{- $failurePolicy := ternary $.Values.webhook.gangFailurePolicy "Ignore" .startsUngroupedPods }}
{{- $namespaceLabels := merge (dict) .namespaceLabels $.Values.grouper.namespaceLabelSelector }}
{{- include "podmuster.webhook" (merge (dict "name" (printf "group-%s" .key) "scheduler" .scheduler "failurePolicy" $failurePolicy "namespaceLabels" $namespaceLabels) $grouping) }}
{{- end }}
{{- end }}
{{- if $mutates }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  # This must come after those of policy engines, which may give a pod its scheduler or its share.
  name: zz-admission.podmuster.io
webhooks:
{{- include "podmuster.webhook" (merge (dict "name" "share-gpu-last" "reinvocation" "Never" "failurePolicy" "Ignore" "conditions" $conditions.mutation) $sharing) }}
{{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: admission.podmuster.io
{{- if $targets.binderScheduler }}
webhooks:
{{- include "podmuster.webhook" (merge (dict "name" "check-sharing" "conditions" $conditions.validation "ephemeralContainers" $blocking) $sharing) }}
{{- end }}
{{- end }}
