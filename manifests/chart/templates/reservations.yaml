{{- include "podmuster.pickScheduler" . }}
{{- if .Values.binder.enabled }}
{{- $reservation := .Values.binder.reservation }}
{{- /*
The namespace is KAI's, and Helm refuses to install over another release's object. So it is rendered only where Helm can
see the cluster and finds it missing. Beside KAI, the chart thus renders the same with a cluster and with none.
*/}}
{{- $mayCreate := and $reservation.createMissing (lookup "v1" "Namespace" "" "kube-public") }}
{{- if and $mayCreate (not (lookup "v1" "Namespace" "" $reservation.namespace)) }}
---
apiVersion: v1
kind: Namespace
metadata:
  name: {{ $reservation.namespace }}
  annotations: {helm.sh/resource-policy: keep}
{{- end }}
{{- $isOurs := eq $reservation.serviceAccount "podmuster-reservation" }}
{{- if or $isOurs (and $mayCreate (not (lookup "v1" "ServiceAccount" $reservation.namespace $reservation.serviceAccount))) }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $reservation.serviceAccount }}
  namespace: {{ $reservation.namespace }}
  {{- if not $isOurs }}
  annotations: {helm.sh/resource-policy: keep}
  {{- end }}
{{- end }}
---
# A drain must not take a GPU's reservation from under its pods. It is refused until the binder deletes that itself,
# after the last of them. A budget with neither bound allows no disruption, and unlike one with a large minAvailable it
# never looks violated to monitoring.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: podmuster-reservations
  namespace: {{ $reservation.namespace }}
spec:
  selector:
    matchLabels: {app: {{ quote $reservation.appLabel }}}
{{- if hasPrefix "system-" $reservation.priorityClassName }}
---
# Some clusters, such as GKE's, allow a critical class only in a namespace that has a quota for it.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: podmuster-reservations
  namespace: {{ $reservation.namespace }}
spec:
  hard: {pods: 1M}
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [{{ $reservation.priorityClassName }}]}
{{- end }}
---
# RBAC cannot tie an agent to its own pod, so one node could otherwise change the GPU or the image of every reservation.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: podmuster-agents
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [UPDATE]}
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ quote $reservation.namespace }}}
  matchConditions:
    - name: agent
      expression: >-
        {{ list $reservation.serviceAccount "kai-resource-reservation" | uniq | toJson }}.exists(name,
        request.userInfo.username == "system:serviceaccount:{{ $reservation.namespace }}:" + name)
  variables:
    - {name: before, expression: "oldObject.metadata.?annotations.orValue({})"}
    - {name: after, expression: "object.metadata.?annotations.orValue({})"}
  validations:
    - expression: >-
        request.userInfo.?extra[?"authentication.kubernetes.io/pod-uid"].orValue([]) == [object.metadata.uid]
        && object.spec == oldObject.spec
        && object.metadata.?labels == oldObject.metadata.?labels
        && object.metadata.?finalizers == oldObject.metadata.?finalizers
        && object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences
        && [variables.before, variables.after].all(each, each.all(key,
        key == "run.ai/reserve_for_gpu_index" || variables.before[?key] == variables.after[?key]))
      message: an agent may only report the GPU of its own pod
      reason: Forbidden
{{- include "podmuster.denying" "podmuster-agents" }}
{{- end }}
