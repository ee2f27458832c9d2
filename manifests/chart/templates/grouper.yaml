{{- include "podmuster.pickScheduler" . }}
{{- if .Values.grouper.enabled }}
{{- $namespace := include "podmuster.namespace" . }}
{{- $grouper := .Values.grouper }}
{{- $webhook := .Values.webhook }}
{{- $port := $webhook.port | default 9443 | int }}
{{- /* Only the flags that are not simply one value. generated/arguments.yaml lists the others. */}}
{{- $computed := dict
  "--queue-access" (include "podmuster.queueAccessMode" .)
  "--default-priorities-configmap-namespace" (and $grouper.defaultsConfigMap.name ($grouper.defaultsConfigMap.namespace | default $namespace))
  "--webhook-bind-address" (ternary "" (printf ":%d" $port) (eq $port 9443))
  "--webhook-cert-dir" (ternary "" "/etc/podmuster/tls" (eq $webhook.certificates "self"))
  "--webhook-ca-file" (and (eq $webhook.certificates "certManager") "/etc/podmuster/tls/ca.crt")
  "--webhook-ca-bundle" (and (eq $webhook.certificates "mounted") (required "webhook.certificates is mounted, so give webhook.caBundle" $webhook.caBundle | b64enc))
  "--webhook-client-ca-file" (and $webhook.clientCAConfigMap "/etc/podmuster/client-ca/ca.crt")
}}
{{- /* The ssl module loads keys only from files, and this keeps them off the node's disk. */}}
{{- $mounts := list (dict "name" "tmp" "mountPath" "/tmp") }}
{{- $volumes := list (dict "name" "tmp" "emptyDir" (dict "medium" "Memory" "sizeLimit" "8Mi")) }}
{{- if ne $webhook.certificates "self" }}
{{- $mounts = append $mounts (dict "name" "tls" "mountPath" "/etc/podmuster/tls" "readOnly" true) }}
{{- $volumes = append $volumes (dict "name" "tls" "secret" (dict "secretName" $webhook.secretName)) }}
{{- end }}
{{- with $webhook.clientCAConfigMap }}
{{- $mounts = append $mounts (dict "name" "client-ca" "mountPath" "/etc/podmuster/client-ca" "readOnly" true) }}
{{- $volumes = append $volumes (dict "name" "client-ca" "configMap" (dict "name" .)) }}
{{- end }}
{{- /* A plugin's source is in the pod template, so each revision keeps its own, and a broken one harms no other. */}}
{{- $annotations := dict }}
{{- $files := list }}
{{- $args := list }}
{{- range $name, $source := $grouper.plugins }}
{{- if $source }}
{{- $key := printf "plugins.podmuster.io/%s" $name }}
{{- $_ := set $annotations $key $source }}
{{- $files = append $files (dict "path" (printf "%s.py" $name) "fieldRef" (dict "fieldPath" (printf "metadata.annotations['%s']" $key))) }}
{{- $args = append $args (printf "--plugin-file=/etc/podmuster/plugins/%s.py" $name) }}
{{- end }}
{{- end }}
{{- if $files }}
{{- $mounts = append $mounts (dict "name" "plugins" "mountPath" "/etc/podmuster/plugins" "readOnly" true) }}
{{- $volumes = append $volumes (dict "name" "plugins" "downwardAPI" (dict "items" $files)) }}
{{- end }}
{{- $ports := list (dict "name" "webhook" "containerPort" $port) }}
{{- include "podmuster.deployment" (dict "root" . "name" "grouper" "computed" $computed "args" $args "annotations" $annotations "ports" $ports "hostPort" (and $webhook.hostNetwork $port) "mounts" $mounts "volumes" $volumes) }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $webhook.serviceName }}
  namespace: {{ $namespace }}
spec:
  selector: {{- include "podmuster.labels" "grouper" | nindent 4 }}
  ports:
    - {name: webhook, port: 443, targetPort: webhook}
{{- if gt (int $grouper.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: podmuster-grouper
  namespace: {{ $namespace }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "podmuster.labels" "grouper" | nindent 6 }}
{{- end }}
{{- if eq $webhook.certificates "certManager" }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $webhook.secretName }}
  namespace: {{ $namespace }}
spec:
  secretName: {{ $webhook.secretName }}
  dnsNames: [{{ $webhook.serviceName }}.{{ $namespace }}.svc]
  {{- $_ := required "webhook.certificates is certManager, so give webhook.issuerRef.name" $webhook.issuerRef.name }}
  issuerRef: {{ toJson $webhook.issuerRef }}
{{- end }}
{{- if .Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: podmuster-grouper
  namespace: {{ $namespace }}
spec:
  podSelector:
    matchLabels: {{- include "podmuster.labels" "grouper" | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: webhook}]
      from:
        {{- range .Values.networkPolicy.apiServerCIDRs }}
        - ipBlock: {cidr: {{ quote . }}}
        {{- else }}
        {{- fail "networkPolicy.enabled needs networkPolicy.apiServerCIDRs" }}
        {{- end }}
    - ports: [{port: metrics}, {port: probes}]
{{- end }}
{{- end }}
