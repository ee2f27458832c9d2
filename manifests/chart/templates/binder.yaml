{{- include "podmuster.pickScheduler" . }}
{{- if .Values.binder.enabled }}
{{- $sharing := .Values.gpuSharing }}
{{- $plugins := dict
  "gpusharing" (dict "arguments" (dict "cdiEnabled" (kindIs "bool" $sharing.cdi | ternary (toString $sharing.cdi) "auto")))
  "hamicore" (dict "enabled" $sharing.hami)
}}
{{- /* Only the flags that are not simply one value. generated/arguments.yaml lists the others. */}}
{{- $computed := dict
  "--plugins" (toJson $plugins)
  "--resource-reservation-pod-image" (include "podmuster.image" .)
  "--resource-reservation-pod-args" "agent"
  "--resource-reservation-pull-secrets" (join "," .Values.image.pullSecrets)
  "--resource-reservation-pod-security-context" (include "podmuster.podSecurity" . | fromJson | toJson)
  "--resource-reservation-container-security-context" (include "podmuster.containerSecurity" . | fromJson | toJson)
}}
{{- include "podmuster.deployment" (dict "root" . "name" "binder" "computed" $computed) }}
{{- end }}
