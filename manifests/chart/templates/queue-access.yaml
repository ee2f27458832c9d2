{{- include "podmuster.pickScheduler" . }}
{{- $generated := .Files.Get "generated/queue-access.yaml" | fromYaml }}
{{- $mode := include "podmuster.queueAccessMode" . }}

{{- /*
Grants are made in every mode, so that `podmuster doctor` can tell what enforce would refuse. Helm applies RBAC before
kinds that it has no order for, such as the policies, so no grant comes too late.
*/}}
{{- range $queue, $namespaces := (.Values.queueAccess | default dict).grants }}
{{- if $namespaces }}
{{- $rules := list }}
{{- range $generated.useRules }}{{ $rules = append $rules (merge (dict "resourceNames" (list $queue)) .) }}{{ end }}
{{- $groups := list }}
{{- range $namespaces | uniq }}
{{- $groups = append $groups (eq . "*" | ternary "system:serviceaccounts" (printf "system:serviceaccounts:%s" .)) }}
{{- end }}
{{- include "podmuster.grant" (dict "name" (printf "podmuster-queue:%s" $queue) "rules" $rules "group" $groups) }}
{{- end }}
{{- end }}

{{- if ne $mode "off" }}
{{- range $name, $spec := $generated.policies }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
spec: {{- toYaml $spec | nindent 2 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
spec:
  policyName: {{ $name }}
  validationActions: {{ eq $mode "enforce" | ternary "[Deny]" "[Warn, Audit]" }}
{{- end }}
{{- end }}
