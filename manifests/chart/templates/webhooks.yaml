{{- include "podmuster.pickScheduler" . }}
{{- /* Takes root, name, scheduler, conditions, failurePolicy and the rest of what sets one entry apart.
None has a caBundle. The grouper keeps that, as only it knows which CAs its old and new replicas serve from.
A secret one has no path either. The grouper makes one up, so that nobody but the API server can call it. */}}
{{- define "podmuster.webhook" }}
{{- $values := .root.Values }}
{{- $namespace := include "podmuster.namespace" .root }}
  - name: {{ .name }}.podmuster.io
    admissionReviewVersions: [v1]
    clientConfig:
      service: {namespace: {{ $namespace }}, name: {{ $values.webhook.serviceName }}{{ if not .isSecret }}, path: /{{ .name }}{{ end }}}
    {{- if not .isIdle }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [{{ .resource | default "pods" }}], operations: {{ .operations | default "[CREATE]" }}}
      {{- if .ephemeralContainers }}
      - {apiGroups: [""], apiVersions: [v1], resources: [pods/ephemeralcontainers], operations: [UPDATE]}
      {{- end }}
    {{- end }}
    {{- include "podmuster.selectors" . | nindent 4 }}
    {{- include "podmuster.matchConditions" . | nindent 4 }}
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
{{- $grouping := dict "root" . "isSecret" true "failurePolicy" "Ignore" "reinvocation" "Never" "sideEffects" "NoneOnDryRun" }}
{{- $mode := .Values.gpuSharing.mode }}
{{- $isOn := ternary .Values.gpuSharing.enabled (ne (toString $mode) "Disabled") (empty $mode) }}
{{- $byFlag := regexMatch "--gpu-sharing-enabled|--gpu-sharing-mode|--block-nvidia-visible-devices" (join " " .Values.grouper.extraArgs) }}
{{- $mutates := and $targets.binderScheduler (or $isOn .Values.gpuSharing.alwaysRegister $blocking $byFlag) }}
{{- /* AKS would add to each namespaceSelector, and Helm 4 then fails on the conflict. */}}
{{- $annotations := toJson (dict "admissions.enforcer/disabled" "true") }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  # Configurations run in name order, and this must come before Kueue's.
  name: admission.podmuster.io
  annotations: {{ $annotations }}
webhooks:
{{- $label := "podmuster.io/scheduler" }}
{{- $choosing := dict "root" . "scheduler" "default-scheduler" "failurePolicy" "Fail" "sideEffects" "None" "reinvocation" "Never" }}
{{- $_ := set $choosing "conditions" (omit (.Files.Get "generated/conditions.yaml" | fromYaml).choice "scheduler") }}
{{- $_ := set $choosing "podLabels" .Values.grouper.podLabelSelector }}
{{- $_ := set $choosing "podTerms" (list (dict "key" $label "operator" "NotIn" "values" (list "default-scheduler"))) }}
{{- $known := list "" "default-scheduler" }}
{{- range $targets.targets }}
{{- if and .scheduler (le (len .scheduler) 63) }}
{{- $known = append $known .scheduler }}
{{- $labels := merge (dict $label .scheduler) $.Values.grouper.namespaceLabelSelector }}
{{- include "podmuster.webhook" (merge (dict "name" (printf "choose-%s" .key) "namespaceLabels" $labels) $choosing) }}
{{- end }}
{{- end }}
{{- $others := list (dict "key" $label "operator" "Exists") (dict "key" $label "operator" "NotIn" "values" $known) }}
{{- include "podmuster.webhook" (merge (dict "name" "choose-unserved" "namespaceLabels" .Values.grouper.namespaceLabelSelector "namespaceTerms" $others) $choosing) }}
{{- if $targets.binderScheduler }}
  # These two fail closed, and a new entry has no caBundle for a moment. So one that is off stays listed, with no rules.
{{- include "podmuster.webhook" (merge (dict "name" "share-gpu" "isIdle" (not $mutates) "reinvocation" "Never" "conditions" $conditions.mutation) $sharing) }}
{{- include "podmuster.webhook" (merge (dict "name" "hide-gpus" "isIdle" (not $blocking) "reinvocation" "IfNeeded" "ephemeralContainers" true) $sharing) }}
{{- end }}
{{- range $targets.targets }}
{{- if and .enabled .isQuotaSystem }}{{ include "podmuster.webhook" (merge (dict "name" (printf "group-%s" .key)) . $grouping) }}{{ end }}
{{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  # This must come after those of policy engines and operators, which may give a pod its scheduler or its share.
  name: zz-admission.podmuster.io
  annotations: {{ $annotations }}
webhooks:
{{- if $mutates }}
{{- include "podmuster.webhook" (merge (dict "name" "share-gpu-last" "reinvocation" "Never" "failurePolicy" "Ignore" "conditions" $conditions.mutation) $sharing) }}
{{- end }}
{{- range $targets.targets }}
{{- if and .enabled (not .isQuotaSystem) }}{{ include "podmuster.webhook" (merge (dict "name" (printf "group-%s" .key)) . $grouping) }}{{ end }}
{{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: admission.podmuster.io
  annotations: {{ $annotations }}
webhooks:
{{- if $targets.binderScheduler }}
{{- include "podmuster.webhook" (merge (dict "name" "check-sharing" "operations" "[CREATE, UPDATE]" "conditions" $conditions.validation "ephemeralContainers" $blocking) $sharing) }}
{{- end }}
{{- range $targets.targets }}
{{- if and .enabled .checksResizes (ne $.Values.grouper.queueCheck "off") }}
{{- include "podmuster.webhook" (dict "root" $ "name" (printf "check-resize-%s" .key) "scheduler" .scheduler "resource" "pods/resize" "operations" "[UPDATE]" "isSecret" true "failurePolicy" "Ignore" "sideEffects" "None") }}
{{- end }}
{{- end }}
{{- end }}
