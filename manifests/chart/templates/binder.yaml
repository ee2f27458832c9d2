{{- if .Values.binder.enabled }}
{{- $reservation := .Values.binder.reservation }}
{{- $sharing := .Values.gpuSharing }}
{{- $plugins := dict
  "gpusharing" (dict "arguments" (dict "cdiEnabled" (kindIs "bool" $sharing.cdi | ternary (toString $sharing.cdi) "auto")))
  "hamicore" (dict "enabled" $sharing.hami)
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
{{- range $flag, $value := dict
  "gpu-sharing-mode" $sharing.mode
  "resource-reservation-pull-secrets" (join "," .Values.image.pullSecrets)
  "resource-reservation-priority-class" $reservation.priorityClassName
}}
{{- if $value }}{{ $args = append $args (printf "--%s=%s" $flag $value) }}{{ end }}
{{- end }}
{{- include "podmuster.deployment" (dict "root" . "name" "binder" "args" $args) }}
{{- end }}
