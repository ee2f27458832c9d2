{{- include "podmuster.pickScheduler" . }}
{{- $namespace := include "podmuster.namespace" . }}
{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: v1
kind: Service
metadata:
  name: podmuster-metrics
  namespace: {{ $namespace }}
  labels: {{- include "podmuster.labels" "metrics" | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: podmuster}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: podmuster
  namespace: {{ $namespace }}
  labels: {{ toJson .Values.monitoring.labels }}
spec:
  selector:
    matchLabels: {{- include "podmuster.labels" "metrics" | nindent 6 }}
  endpoints:
    - port: metrics
      honorLabels: true  # a share's namespace and pod are its own, and not the binder's
{{- end }}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: podmuster
  namespace: {{ $namespace }}
  labels: {{ toJson .Values.monitoring.labels }}
spec:
  groups:
    - name: podmuster
      rules:
        {{- range $daemon, $cost := dict "grouper" "no group is kept up to date" "binder" "no pod is bound" }}
        {{- if (index $.Values $daemon).enabled }}
        # A daemon that is wholly down has no series at all, so only absent() can tell.
        - alert: PodmusterHasNoLeader
          expr: absent(podmuster_leader{container=~"{{ $daemon }}|"} == 1)
          for: 5m
          labels: {severity: critical, container: {{ $daemon }}}
          annotations:
            summary: "The {{ $daemon }} is down or has no leader, so {{ $cost }}. See its pods and Lease in {{ $namespace }}."
        {{- end }}
        {{- end }}
        - alert: PodmusterGangStaysShort
          expr: sum by (target, queue) (podmuster_gangs_short) > 0
          for: 15m
          labels: {severity: warning}
          annotations: {summary: "A gang holds nodes with fewer pods than it needs. Run podmuster gangs -A --waiting."}
        - alert: PodmusterGangIsStalled
          expr: sum by (target, queue) (podmuster_gangs_stalled) > 0
          for: 30m
          labels: {severity: warning}
          annotations: {summary: "A gang holds nodes in vain, and nobody gives way. podmuster gangs -A --waiting says why."}
        - alert: PodmusterReservationsLost
          expr: max(podmuster_reservation_mass_loss) == 1
          labels: {severity: critical}
          annotations: {summary: "Many shared GPUs have no reservation, and evictions are stopped. Run podmuster gpus."}
        - alert: PodmusterMalformedGPUGroup
          expr: sum(increase(podmuster_malformed_gpu_groups_total[10m])) > 0
          labels: {severity: warning}
          annotations: {summary: "A pod or request has a malformed GPU group. See the MalformedGPUGroup events."}
        - alert: PodmusterBindsFail
          expr: sum(rate(podmuster_binds_total{result="failed"}[10m])) > 0.1 * sum(rate(podmuster_binds_total[10m]))
          for: 15m
          labels: {severity: warning}
          annotations: {summary: "Over a tenth of binds fail. See bind.failed in the binder's log."}
        - alert: PodmusterAdmissionIsSlow
          expr: histogram_quantile(0.99, sum by (le) (rate(podmuster_admission_duration_seconds_bucket[10m]))) > 1
          for: 15m
          labels: {severity: warning}
          annotations: {summary: "Pods wait over a second for their group. See pod.unfinished in the grouper's log."}
        - alert: PodmusterCacheFails
          expr: max by (resource) (podmuster_cache_failing) == 1
          for: 15m
          labels: {severity: warning}
          annotations: {summary: "A resource cannot be watched. Run podmuster doctor."}
        - alert: PodmusterCertificateExpires
          expr: min(podmuster_certificate_expiry_timestamp_seconds) - time() < 14 * 86400
          labels: {severity: critical}
          annotations: {summary: "The webhook's certificate runs out within two weeks. Run podmuster doctor."}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: podmuster-dashboard
  namespace: {{ $namespace }}
  labels: {{ merge (dict "grafana_dashboard" "1") .Values.monitoring.labels | toJson }}
data:
  podmuster.json: {{ .Files.Get "generated/dashboard.json" | quote }}
{{- end }}
