{{/* What the pods have in common. `top` is the chart's context, and `part` one part's values. */}}

{{- define "facesift.labels" -}}
app.kubernetes.io/name: facesift
app.kubernetes.io/instance: {{ .top.Release.Name | toJson }}
{{- with .component }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end }}

{{/* Only the Ray head, whose autoscaler adds pods, sets `kubernetesToken`. */}}
{{- define "facesift.pod" -}}
serviceAccountName: {{ .account | default .top.Release.Name | toJson }}
automountServiceAccountToken: {{ .kubernetesToken | default false }}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 1000
  runAsGroup: 1000
  seccompProfile: {type: RuntimeDefault}
nodeSelector: {{ toJson .part.nodeSelector }}
tolerations: {{ toJson .part.tolerations }}
{{- with .top.Values.imagePullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ toJson . }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "facesift.confined" -}}
allowPrivilegeEscalation: false
capabilities: {drop: [ALL]}
{{- end }}

{{- define "facesift.readOnly" -}}
{{ include "facesift.confined" . }}
readOnlyRootFilesystem: true
{{- end }}

{{- define "facesift.environment" -}}
{{- with .env }}
env:
  {{- range $name, $value := . }}
  - {name: {{ toJson $name }}, value: {{ include "facesift.literal" $value }}}
  {{- end }}
{{- end }}
{{- with .secretName }}
envFrom:
  - secretRef: {name: {{ toJson . }}}
{{- end }}
{{- end }}

{{/* A container of the facesift image. It ends in a list of mounts, which may be continued. */}}
{{- define "facesift.container" -}}
image: {{ toJson .top.Values.image }}
securityContext:
  {{- include "facesift.readOnly" . | nindent 2 }}
{{- include "facesift.environment" .top.Values }}
resources:
  # Ray and facesift both take their size from the limits.
  limits: {cpu: {{ .part.cpus }}, memory: {{ .part.memory }}}
volumeMounts:
  - {name: tmp, mountPath: /tmp}
  {{- range .top.Values.volumeMounts }}
  - {{ toJson . }}
  {{- end }}
{{- end }}

{{/*
facesift soon gives up on a server that has never answered, and a GPU node takes minutes to come.
The Service refuses connections until the models are loaded.
*/}}
{{- define "facesift.waitForTriton" -}}
{{- if .Values.triton.repository -}}
initContainers:
  - name: wait-for-triton
    image: {{ toJson .Values.image }}
    command:
      - bash
      - -c
      - 'until timeout 5 bash -c ": </dev/tcp/{{ .Release.Name }}-triton/8001"; do sleep 5; done'
    securityContext:
      {{- include "facesift.readOnly" . | nindent 6 }}
    resources:
      limits: {cpu: 100m, memory: 64Mi}
{{- end }}
{{- end }}

{{- define "facesift.volumes" -}}
- {name: tmp, emptyDir: {}}
{{- range .Values.volumes }}
- {{ toJson . }}
{{- end }}
{{- end }}
