{{- include "podmuster.pickScheduler" . }}
{{- $namespace := include "podmuster.namespace" . }}
{{- $rules := .Files.Get "generated/rules.yaml" | fromYaml }}
{{- range $name := list "grouper" "binder" }}
{{- if (index $.Values $name).enabled }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: podmuster-{{ $name }}
  namespace: {{ $namespace }}
{{- end }}
{{- end }}

{{- if .Values.grouper.enabled }}
{{- $grouper := .Values.grouper }}
{{- $account := dict "account" "podmuster-grouper" "accountNamespace" $namespace }}
{{- $checksQueues := ne $grouper.queueCheck "off" }}
{{- /* The flag's default applies if the value is missing, as under `helm upgrade --reuse-values`. */}}
{{- $endsStalls := or (kindIs "invalid" $grouper.stallTimeout) (regexMatch "[1-9]" (toString $grouper.stallTimeout)) }}
{{- $ownCertificates := eq .Values.webhook.certificates "self" }}
{{- $cluster := concat $rules.grouper $rules.certificates }}
{{- range $feature, $isOn := dict
  "contention" $endsStalls
  "karta" $grouper.kartaFallback
  "queueAccess" (ne (include "podmuster.queueAccessMode" .) "off")
}}
{{- if $isOn }}{{ $cluster = concat $cluster (index $rules $feature) }}{{ end }}
{{- end }}
{{- range (include "podmuster.targets" . | fromJson).targets }}
{{- if .enabled }}{{ $cluster = concat $cluster .rules (ternary $rules.gpuOperator list .usesBinder) }}{{ end }}
{{- if or (and $checksQueues (or .enabled .isQuotaSystem)) (and $endsStalls .enabled (not .isQuotaSystem)) }}{{ $cluster = concat $cluster .queueRules }}{{ end }}
{{- end }}
{{- include "podmuster.grant" (merge (dict "name" "podmuster-grouper" "rules" (concat $cluster $rules.plugins (include "podmuster.pluginFileRules" . | fromJsonArray) $grouper.extraRules)) $account) }}
{{- $local := $rules.grouperLease }}
{{- if $ownCertificates }}
{{- $secrets := dict "apiGroups" (list "") "resources" (list "secrets") }}
{{- $local = append $local (merge (dict "verbs" (list "create")) $secrets) }}
{{- $local = append $local (merge (dict "verbs" (list "get" "list" "watch" "update") "resourceNames" (list .Values.webhook.secretName)) $secrets) }}
{{- end }}
{{- include "podmuster.grant" (merge (dict "name" "podmuster-grouper" "namespace" $namespace "rules" $local) $account) }}
{{- with $grouper.defaultsConfigMap.name }}
{{- $read := dict "apiGroups" (list "") "resources" (list "configmaps") "verbs" (list "get" "list" "watch") "resourceNames" (list .) }}
{{- $where := $grouper.defaultsConfigMap.namespace | default $namespace }}
{{- include "podmuster.grant" (merge (dict "name" "podmuster-grouper-defaults" "namespace" $where "rules" (list $read)) $account) }}
{{- end }}
{{- end }}

{{- if .Values.binder.enabled }}
{{- $account := dict "account" "podmuster-binder" "accountNamespace" $namespace }}
{{- $reservation := .Values.binder.reservation }}
{{- include "podmuster.grant" (merge (dict "name" "podmuster-binder" "rules" $rules.binder) $account) }}
{{- include "podmuster.grant" (merge (dict "name" "podmuster-binder" "namespace" $namespace "rules" $rules.binderLease) $account) }}
{{- include "podmuster.grant" (merge (dict "name" "podmuster-binder-reservations" "namespace" $reservation.namespace "rules" $rules.reservations) $account) }}
{{- /* Reservations that KAI or an older release made run as KAI's account, and their agents call the API on a restart. */}}
{{- $agents := list $reservation.serviceAccount "kai-resource-reservation" | uniq }}
{{- include "podmuster.grant" (dict "name" "podmuster-agent" "namespace" $reservation.namespace "rules" $rules.agent "account" $agents "accountNamespace" $reservation.namespace) }}
{{- end }}
