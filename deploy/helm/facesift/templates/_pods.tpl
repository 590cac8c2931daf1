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
  {{- if .ownsVolumes }}
  fsGroup: 1000  # a new disk belongs to root
  fsGroupChangePolicy: OnRootMismatch
  {{- end }}
nodeSelector: {{ toJson .part.nodeSelector }}
tolerations: {{ toJson .part.tolerations }}
{{- with .top.Values.imagePullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ toJson . }}
  {{- end }}
{{- end }}
{{- end }}

{{/* A watcher's or the server's, which run until they are stopped. */}}
{{- define "facesift.lastingPod" -}}
{{ include "facesift.pod" . }}
# A video's deadline, and a minute to commit.
terminationGracePeriodSeconds: {{ add .top.Values.timeoutSeconds 60 }}
# The pod's pause process then collects what killed workers leave behind.
shareProcessNamespace: true
{{ include "facesift.waitForTriton" .top }}
{{- end }}

{{/* It is given the name of the port. */}}
{{- define "facesift.healthProbes" -}}
startupProbe:
  httpGet: {path: /healthz, port: {{ . }}}
  timeoutSeconds: 5
  failureThreshold: 90
livenessProbe:
  httpGet: {path: /healthz, port: {{ . }}}
  timeoutSeconds: 5
  failureThreshold: 30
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
{{- if or .env .tokenSecret }}
env:
  {{- range $name, $value := .env }}
  - {name: {{ toJson $name }}, value: {{ include "facesift.literal" $value }}}
  {{- end }}
  {{- with .tokenSecret }}
  - name: FACESIFT_TOKEN
    valueFrom:
      secretKeyRef: {name: {{ toJson . }}, key: FACESIFT_TOKEN}
  - name: FACESIFT_OIDC_CLIENT_SECRET
    valueFrom:
      secretKeyRef: {name: {{ toJson . }}, key: FACESIFT_OIDC_CLIENT_SECRET, optional: true}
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
{{- include "facesift.environment" (merge (pick . "tokenSecret") (pick .top.Values "env" "secretName")) }}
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
