{{- include "podmuster.pickScheduler" . }}
{{- /* Each daemon publishes its settings in one of these, for `explain`, `doctor` and `gpus`. */}}
{{- range $daemon := list "grouper" "binder" }}
{{- if (index $.Values $daemon).enabled }}
{{- $name := printf "podmuster-%s" $daemon }}
{{- $only := dict "apiGroups" (list "") "resources" (list "configmaps") "resourceNames" (list $name) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  namespace: kube-public
{{- $write := list (merge (dict "verbs" (list "get" "patch")) $only) }}
{{- $read := list (merge (dict "verbs" (list "get")) $only) }}
{{- include "podmuster.grant" (dict "name" $name "namespace" "kube-public" "rules" $write "account" $name "accountNamespace" (include "podmuster.namespace" $)) }}
{{- include "podmuster.grant" (dict "name" (printf "%s-readers" $name) "namespace" "kube-public" "rules" $read "group" ($.Values.settingsReaders | default list)) }}
{{- end }}
{{- end }}
