{{- include "podmuster.pickScheduler" . }}
{{- /* KAI's admission checked this, and the grouper replaces it. A level that has two meanings would misplace gangs. */}}
{{- if and .Values.grouper.enabled .Values.schedulerName }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: podmuster-topologies
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [kai.scheduler], apiVersions: ["*"], resources: [topologies], operations: [CREATE, UPDATE]}
  variables:
    - {name: levels, expression: "object.?spec.?levels.orValue([])"}
    - {name: aliases, expression: "variables.levels.map(level, level.?alias.orValue('')).filter(alias, alias != '')"}
  validations:
    - expression: >-
        (oldObject != null && object.?spec == oldObject.?spec) || variables.aliases.all(alias,
        variables.aliases.exists_one(other, other == alias) && variables.levels.all(level, level.nodeLabel != alias))
      message: an alias is used twice, or is also a nodeLabel; give each level an alias of its own
{{- include "podmuster.denying" "podmuster-topologies" }}
{{- end }}
