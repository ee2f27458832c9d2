{{- include "podmuster.pickScheduler" . }}
{{- /* These refuse a pod that missed the webhook, and would start without its gang or outside its quota. */}}
{{- if and .Values.grouper.enabled (eq .Values.webhook.gangFailurePolicy "Fail") }}
{{- range (include "podmuster.targets" . | fromJson).targets }}
{{- if and .enabled .policy }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ .policy.name }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
    {{- include "podmuster.selectors" (merge (dict "root" $) .) | nindent 4 }}
  {{- include "podmuster.matchConditions" . | nindent 2 }}
  validations: [{{ toJson .policy.validation }}]
{{- include "podmuster.denying" .policy.name }}
{{- end }}
{{- end }}
{{- end }}
