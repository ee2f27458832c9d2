{{- if .Values.binder.enabled }}
{{- $reservation := .Values.binder.reservation }}
{{- $plugins := dict
  "gpusharing" (dict "arguments" (dict "cdiEnabled" (toString .Values.gpuSharing.cdi)))
  "hamicore" (dict "enabled" .Values.gpuSharing.hami)
}}
{{- $args := list
  (printf "--scheduler-name=%s" (include "podmuster.targets" . | fromJson).binderScheduler)
  (printf "--evict-unreserved=%t" .Values.binder.evictUnreserved)
  (printf "--plugins=%s" (toJson $plugins))
  (printf "--runtime-class-name=%s" $reservation.runtimeClassName)
  (printf "--resource-reservation-namespace=%s" $reservation.namespace)
  (printf "--resource-reservation-service-account=%s" $reservation.serviceAccount)
  (printf "--resource-reservation-app-label=%s" $reservation.appLabel)
  (printf "--resource-reservation-pod-image=%s" (include "podmuster.image" .))
  "--resource-reservation-pod-args=agent"
  (printf "--resource-reservation-allocation-timeout=%d" (int $reservation.timeoutSeconds))
  (printf "--resource-reservation-pod-resources=%s" (toJson $reservation.resources))
  (printf "--resource-reservation-pod-security-context=%s" (include "podmuster.podSecurity" . | fromJson | toJson))
  (printf "--resource-reservation-container-security-context=%s" (include "podmuster.containerSecurity" . | fromJson | toJson))
}}
{{- include "podmuster.deployment" (dict "root" . "name" "binder" "args" $args) }}
{{- if and $reservation.createMissing (not (lookup "v1" "Namespace" "" $reservation.namespace)) }}
---
apiVersion: v1
kind: Namespace
metadata:
  name: {{ $reservation.namespace }}
  annotations: {helm.sh/resource-policy: keep}
{{- end }}
{{- if and $reservation.createMissing (not (lookup "v1" "ServiceAccount" $reservation.namespace $reservation.serviceAccount)) }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $reservation.serviceAccount }}
  namespace: {{ $reservation.namespace }}
  annotations: {helm.sh/resource-policy: keep}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ . }}
  {{- end }}
{{- end }}
{{- end }}
{{- end }}
