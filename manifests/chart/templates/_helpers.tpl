{{/*
Turns the value `scheduler` into the values that it stands for. Helm renders templates in no useful order, so each one
that reads those includes this first.
*/}}
{{- define "podmuster.pickScheduler" -}}
{{- range $target := ternary (.Files.Get "generated/targets.yaml" | fromYaml).targets list (not (empty .Values.scheduler)) }}
  {{- $isPicked := eq $target.key $.Values.scheduler }}
  {{- range $option := $target.options }}
    {{- if eq $option.name "scheduler_name" }}
      {{- $path := splitList "." $option.value }}
      {{- $section := $.Values }}
      {{- range initial $path }}
        {{- $_ := set $section . (index $section . | default dict) }}
        {{- $section = index $section . }}
      {{- end }}
      {{- $name := index $section (last $path) | default $target.usualSchedulerName }}
      {{- $_ := set $section (last $path) (ternary $name "" $isPicked) }}
    {{- end }}
  {{- end }}
  {{- if and $target.usesBinder (not $isPicked) }}{{ $_ := set $.Values.binder "enabled" false }}{{ end }}
{{- end }}
{{- end }}

{{/*
The rules for the kinds that the files in grouper.plugins declare as Kind("group", ..., plural="plural"), as JSON.
Running replicas keep the rights of their own files, as a new file may be broken, and they then have to serve on.
*/}}
{{- define "podmuster.pluginFileRules" -}}
{{- $sources := values (.Values.grouper.plugins | default dict) | compact }}
{{- range ternary (lookup "v1" "Pod" (include "podmuster.namespace" .) "").items list (not (empty $sources)) }}
  {{- if eq (.spec.serviceAccountName | default "") "podmuster-grouper" }}
    {{- range $key, $source := .metadata.annotations }}
      {{- if hasPrefix "plugins.podmuster.io/" $key }}{{ $sources = append $sources $source }}{{ end }}
    {{- end }}
  {{- end }}
{{- end }}
{{- $kind := `Kind\(\s*["']([-a-z0-9.]*)["'](?:[^()]|\([^()]*\))*?plural\s*=\s*["']([-a-z0-9]+)["']` }}
{{- $rules := list }}
{{- range regexFindAll $kind (join "\n" (sortAlpha $sources)) -1 }}
  {{- $rule := dict "apiGroups" (list (regexReplaceAll $kind . "${1}")) "resources" (list (regexReplaceAll $kind . "${2}")) }}
  {{- $rules = append $rules (merge (dict "verbs" (list "get" "list" "watch")) $rule) }}
{{- end }}
{{- uniq $rules | toJson }}
{{- end }}

{{- define "podmuster.namespace" -}}
{{ .Values.namespace | default .Release.Namespace }}
{{- end }}

{{- define "podmuster.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{/* Takes the component's name. */}}
{{- define "podmuster.labels" -}}
app.kubernetes.io/name: podmuster
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* YAML reads a bare off as false, and `helm upgrade --reuse-values` may leave the whole section out. */}}
{{- define "podmuster.queueAccessMode" -}}
{{ (.Values.queueAccess | default dict).mode | default "off" }}
{{- end }}

{{/*
A daemon's arguments, as JSON: one for each value that generated/arguments.yaml names, and one for each entry of
`computed`. Takes root, name, and computed, which maps a flag to its text. A computed flag replaces a generated one, and
is left out if it is empty.
*/}}
{{- define "podmuster.args" -}}
{{- $args := list }}
{{- range $option := index (.root.Files.Get "generated/arguments.yaml" | fromYaml) .name }}
  {{- $value := $.root.Values }}
  {{- range splitList "." $option.value }}{{ $value = index ($value | default dict) . }}{{ end }}
  {{- /* A value is missing if it is newer than the release that `helm upgrade --reuse-values` started from. */}}
  {{- if not (or (kindIs "invalid" $value) (hasKey $.computed $option.flag)) }}
    {{- $text := toJson $value }}
    {{- if kindIs "string" $value }}
      {{- $text = $value }}
    {{- else if kindIs "slice" $value }}
      {{- $text = join "," $value }}
    {{- else if and (kindIs "map" $value) (not (and $option.json $value)) }}
      {{- $pairs := list }}
      {{- range $key, $each := $value }}{{ $pairs = append $pairs (printf "%s=%s" $key $each) }}{{ end }}
      {{- $text = join "," $pairs }}
    {{- end }}
    {{- if or $text (not $option.omitEmpty) }}{{ $args = append $args (printf "%s=%s" $option.flag $text) }}{{ end }}
  {{- end }}
{{- end }}
{{- range $flag, $text := .computed }}
  {{- if $text }}{{ $args = append $args (printf "%s=%s" $flag $text) }}{{ end }}
{{- end }}
{{- toJson $args }}
{{- end }}

{{/*
The targets of generated/targets.yaml, as JSON. Each also gets `enabled`, `scheduler` and its selectors' labels, from the values.
binderScheduler is the schedulerName of the pods that the binder binds.
*/}}
{{- define "podmuster.targets" -}}
{{- $result := .Files.Get "generated/targets.yaml" | fromYaml }}
{{- $_ := set $result "binderScheduler" "" }}
{{- range $target := $result.targets }}
  {{- $given := dict }}
  {{- range $option := $target.options }}
    {{- $value := $.Values }}
    {{- range splitList "." $option.value }}{{ $value = index ($value | default dict) . }}{{ end }}
    {{- $_ := set $given $option.name $value }}
  {{- end }}
  {{- $_ := set $target "enabled" (not (empty (index $given $target.enabledBy))) }}
  {{- $_ := set $target "scheduler" ($given.scheduler_name | default "") }}
  {{- $_ := set $target "podLabels" $.Values.grouper.podLabelSelector }}
  {{- $_ := set $target "namespaceLabels" (merge (dict) $target.namespaceLabels $.Values.grouper.namespaceLabelSelector) }}
  {{- if $target.usesBinder }}{{ $_ := set $result "binderScheduler" $target.scheduler }}{{ end }}
{{- end }}
{{- toJson $result }}
{{- end }}

{{/* Which pods a webhook or a policy is for. These two take root, podLabels, podTerms, namespaceLabels, namespaceTerms, scheduler and conditions. */}}
{{- define "podmuster.selectors" -}}
namespaceSelector:
  matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: {{ append .root.Values.webhook.exemptNamespaces (include "podmuster.namespace" .root) | uniq | sortAlpha | toJson }}
    {{- range .namespaceTerms }}
    - {{ toJson . }}
    {{- end }}
  {{- with .namespaceLabels }}
  matchLabels: {{ toJson . }}
  {{- end }}
{{- $pods := dict }}
{{- with .podLabels }}{{ $_ := set $pods "matchLabels" . }}{{ end }}
{{- with .podTerms }}{{ $_ := set $pods "matchExpressions" . }}{{ end }}
objectSelector: {{ toJson $pods }}
{{- end }}

{{- define "podmuster.matchConditions" -}}
matchConditions: {{- if not .scheduler }} []{{ end }}
  {{- with .scheduler }}
  - {name: scheduler, expression: 'object.spec.schedulerName == {{ quote . }}'}
  {{- end }}
  {{- range $name, $expression := .conditions }}
  - name: {{ $name }}
    expression: {{ squote $expression }}
  {{- end }}
{{- end }}

{{/* An admission policy's binding, which denies. Takes the policy's name. */}}
{{- define "podmuster.denying" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ . }}
spec:
  policyName: {{ . }}
  validationActions: [Deny]
{{- end }}

{{- define "podmuster.podSecurity" -}}
{"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}}
{{- end }}

{{- define "podmuster.containerSecurity" -}}
{"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}}
{{- end }}

{{/* The fields that the pods of a daemon and of its Jobs have alike. Takes root, and that daemon's values. */}}
{{- define "podmuster.podSettings" -}}
securityContext: {{ include "podmuster.podSecurity" . }}
{{- with .root.Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ . }}
  {{- end }}
{{- end }}
{{- range $field := list "nodeSelector" "tolerations" "priorityClassName" "affinity" }}
{{- with index $.values $field }}
{{ $field }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{/* A daemon's Deployment. Takes what podmuster.args does, and the args, annotations, ports, mounts and volumes that only this daemon has.
With hostPort it is on the host's network, where its metrics and its probes take the two ports after that one. */}}
{{- define "podmuster.deployment" -}}
{{- $values := index .root.Values .name -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: podmuster-{{ .name }}
  namespace: {{ include "podmuster.namespace" .root }}
  labels: {{- include "podmuster.labels" .name | nindent 4 }}
spec:
  replicas: {{ $values.replicas }}
  strategy:
    {{- /* On the host's network, a node has room for only one replica's ports. */}}
    rollingUpdate: {{ .hostPort | empty | ternary "{maxUnavailable: 0, maxSurge: 1}" "{maxUnavailable: 1, maxSurge: 1}" }}
  selector:
    matchLabels: {{- include "podmuster.labels" .name | nindent 6 }}
  template:
    metadata:
      labels: {{ merge (include "podmuster.labels" .name | fromYaml) ($values.podLabels | default dict) | toJson }}
      {{- with merge (dict) (.annotations | default dict) ($values.podAnnotations | default dict) }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: podmuster-{{ .name }}
      {{- if .hostPort }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- include "podmuster.podSettings" (dict "root" .root "values" $values) | nindent 6 }}
      topologySpreadConstraints:
        {{- $ownPods := dict "labelSelector" (dict "matchLabels" (include "podmuster.labels" .name | fromYaml)) }}
        {{- $overNodes := dict "maxSkew" 1 "topologyKey" "kubernetes.io/hostname" "whenUnsatisfiable" "ScheduleAnyway" }}
        {{- range $values.topologySpreadConstraints | default (list $overNodes) }}
        - {{ toJson (ternary . (merge (dict) . $ownPods) (hasKey . "labelSelector")) }}
        {{- end }}
      containers:
        - name: {{ .name }}
          image: {{ include "podmuster.image" .root }}
          imagePullPolicy: {{ .root.Values.image.pullPolicy }}
          args:
            - {{ .name }}
            {{- with .hostPort }}
            - --metrics-bind-address=:{{ add . 1 }}
            - --health-probe-bind-address=:{{ add . 2 }}
            {{- end }}
            - --namespace={{ include "podmuster.namespace" .root }}
            {{- range concat (include "podmuster.args" . | fromJsonArray) (.args | default list) $values.extraArgs }}
            - {{ toYaml . }}
            {{- end }}
          {{- with $values.env }}
          env: {{ toJson . }}
          {{- end }}
          ports:
            - {name: metrics, containerPort: {{ if .hostPort }}{{ add .hostPort 1 }}{{ else }}8080{{ end }}}
            - {name: probes, containerPort: {{ if .hostPort }}{{ add .hostPort 2 }}{{ else }}8081{{ end }}}
            {{- range .ports }}
            - {{ toJson . }}
            {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: probes}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
            periodSeconds: 2
            timeoutSeconds: 5
          resources: {{ toJson $values.resources }}
          securityContext: {{ include "podmuster.containerSecurity" . | fromJson | merge (dict "readOnlyRootFilesystem" true) | toJson }}
          {{- with concat (.mounts | default list) ($values.extraVolumeMounts | default list) }}
          volumeMounts: {{- toYaml . | nindent 12 }}
          {{- end }}
      {{- with concat (.volumes | default list) ($values.extraVolumes | default list) }}
      volumes: {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}

{{/* A role and its binding. Takes name, namespace (empty for a ClusterRole), rules, and a group or else accountNamespace and account. Either may be a list. Annotations are optional. */}}
{{- define "podmuster.grant" }}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ .name }}
  {{- with .namespace }}
  namespace: {{ . }}
  {{- end }}
  {{- with .annotations }}
  annotations: {{ toJson . }}
  {{- end }}
rules:
  {{- range .rules }}
  - {{ toJson . }}
  {{- end }}
{{- if or .group .account }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ .name }}
  {{- with .namespace }}
  namespace: {{ . }}
  {{- end }}
  {{- with .annotations }}
  annotations: {{ toJson . }}
  {{- end }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ toYaml .name }}}
subjects:
  {{- if .group }}
  {{- range kindIs "string" .group | ternary (list .group) .group }}
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: {{ quote . }}}
  {{- end }}
  {{- else }}
  {{- range kindIs "string" .account | ternary (list .account) .account }}
  - {kind: ServiceAccount, name: {{ . }}, namespace: {{ $.accountNamespace }}}
  {{- end }}
  {{- end }}
{{- end }}
{{- end }}
