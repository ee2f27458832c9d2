{{- include "podmuster.pickScheduler" . }}
{{- /*
After an uninstall, this Job lets go of the pods and groups that the grouper held. Before the uninstall it would miss
those that the grouper takes hold of afterwards. By then the chart's own roles are gone, so it brings its own.
*/}}
{{- if .Values.grouper.enabled }}
{{- $namespace := include "podmuster.namespace" . }}
{{- $grouper := .Values.grouper }}
{{- $hook := dict "helm.sh/hook" "post-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $first := merge (dict "helm.sh/hook-weight" "-1") $hook }}
{{- $all := .Files.Get "generated/rules.yaml" | fromYaml }}
{{- $rules := concat $all.release $all.plugins (include "podmuster.pluginFileRules" . | fromJsonArray) $grouper.extraRules (ternary $all.karta list (ne (toString $grouper.kartaFallback) "false")) }}
{{- range (include "podmuster.targets" . | fromJson).targets }}
{{- if .enabled }}{{ $rules = concat $rules .rules }}{{ end }}
{{- end }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: podmuster-release
  namespace: {{ $namespace }}
  annotations: {{ toJson $first }}
{{- include "podmuster.grant" (dict "name" "podmuster-release" "rules" $rules "account" "podmuster-release" "accountNamespace" $namespace "annotations" $first) }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: podmuster-release
  namespace: {{ $namespace }}
  labels: {{- include "podmuster.labels" "release" | nindent 4 }}
  annotations: {{ toJson $hook }}
spec:
  backoffLimit: 2
  template:
    metadata:
      labels: {{- include "podmuster.labels" "release" | nindent 8 }}
    spec:
      restartPolicy: Never
      serviceAccountName: podmuster-release
      {{- include "podmuster.podSettings" (dict "root" . "values" $grouper) | nindent 6 }}
      containers:
        - name: release
          image: {{ include "podmuster.image" . }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - release
            - --namespace={{ $namespace }}
            {{- range concat (include "podmuster.args" (dict "root" . "name" "grouper" "computed" (dict "--queue-access" "")) | fromJsonArray) $grouper.extraArgs }}
            - {{ toYaml . }}
            {{- end }}
          resources: {{ toJson $grouper.resources }}
          securityContext: {{ include "podmuster.containerSecurity" . | fromJson | merge (dict "readOnlyRootFilesystem" true) | toJson }}
{{- end }}
