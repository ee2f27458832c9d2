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
{{- end }}
