{{- define "moorage.name" -}}
{{ ternary .Release.Name (printf "%s-moorage" .Release.Name) (contains "moorage" .Release.Name) }}
{{- end }}

{{/* Releases of one name in two namespaces must not share cluster-wide objects. */}}
{{- define "moorage.clusterName" -}}
{{ .Release.Namespace }}:{{ include "moorage.name" . }}
{{- end }}

{{- define "moorage.selector" -}}
app.kubernetes.io/name: moorage
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "moorage.labels" -}}
{{ include "moorage.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
{{- end }}

{{- define "moorage.placeAndLabels" -}}
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "moorage.labels" . | nindent 2 }}
{{- end }}

{{- define "moorage.subject" -}}
kind: ServiceAccount
name: {{ include "moorage.name" . }}
namespace: {{ .Release.Namespace | quote }}
{{- end }}

{{- define "moorage.tokenSecret" -}}
{{ .Values.existingTokenSecret | default (printf "%s-token" (include "moorage.name" .)) }}
{{- end }}

{{/* A managed cluster reports v1.33.5-eks-abc or v1.33.5-gke.100; the image is v1.33.5. */}}
{{- define "moorage.kubeVersion" -}}
v{{ regexFind "[0-9]+\\.[0-9]+\\.[0-9]+" .Capabilities.KubeVersion.Version }}
{{- end }}

{{/* That of the kube-scheduler in the pod: the tag's if it names one, else the cluster's. */}}
{{- define "moorage.schedulerVersion" -}}
{{- $tagged := regexFind "^v?1\\.[0-9]+(\\.[0-9]+)?" .Values.scheduler.tag }}
{{- $tagged | default (include "moorage.kubeVersion" .) }}
{{- end }}

{{- define "moorage.restricted" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- end }}

{{- define "moorage.schedulerConfig" -}}
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
leaderElection:
  leaderElect: true
  resourceNamespace: {{ .Release.Namespace | quote }}
  resourceName: {{ include "moorage.name" . }}
  {{- toYaml .Values.scheduler.leaderElection | nindent 2 }}
percentageOfNodesToScore: 100
profiles:
{{- range .Values.profiles }}
  {{- if eq .schedulerName "default-scheduler" }}
    {{- fail "profiles: the cluster's own scheduler would compete for pods of default-scheduler; choose another schedulerName" }}
  {{- end }}
  - {{ merge (pick . "schedulerName") ($.Values.scheduler.profile | default dict) | toYaml | indent 4 | trim }}
{{- end }}
extenders:
  - urlPrefix: http://127.0.0.1:8889
    filterVerb: filter
    prioritizeVerb: prioritize
    preemptVerb: preempt
    bindVerb: bind
    weight: {{ int .Values.scheduler.weight }}
    nodeCacheCapable: true
    ignorable: false
    httpTimeout: 5s
{{- end }}
