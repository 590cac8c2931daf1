{{/* The words of each facesift command, as JSON lists. */}}

{{- define "facesift.options" -}}
{{- $words := list (print "--output=" .Values.output) -}}
{{- range .Values.models }}{{ $words = append $words (print "--model=" .) }}{{ end -}}
{{- if .Values.triton.repository -}}
{{- $words = append $words (printf "--triton=%s-triton:8001" .Release.Name) -}}
{{- end -}}
{{- $words = append $words (printf "--timeout=%d" (int .Values.timeoutSeconds)) -}}
{{- with .Values.publicUrl }}{{ $words = append $words (print "--public-url=" .) }}{{ end -}}
{{- $monitoring := list "--metrics-port=9400" "--metrics-host=0.0.0.0" "--log-format=json" -}}
{{- concat $words $monitoring | toJson -}}
{{- end }}

{{/*
Our words, then the user's. facesift refuses an option twice, so theirs takes the place of ours.
--model adds up.
*/}}
{{- define "facesift.withOptions" -}}
{{- $theirs := list -}}
{{- range last . }}{{ $theirs = append $theirs (splitList "=" . | first) }}{{ end -}}
{{- $kept := list -}}
{{- range first . -}}
{{- if not (has (splitList "=" . | first) (without $theirs "--model")) }}{{ $kept = append $kept . }}{{ end -}}
{{- end -}}
{{- concat $kept (last .) | toJson -}}
{{- end }}

{{- define "facesift.watchWords" -}}
{{- $options := include "facesift.options" . | fromJsonArray -}}
{{- $options = include "facesift.withOptions" (list $options .Values.options) | fromJsonArray -}}
{{- concat (list "watch") $options (list "--" .Values.watcher.queueUrl) | toJson -}}
{{- end }}

{{/* Results on a volume have the spool beside them. Otherwise it is a folder on its own disk. */}}
{{- define "facesift.spool" -}}
{{- if hasPrefix "s3://" (lower .Values.output) }}/spool/uploads{{ end -}}
{{- end }}

{{- define "facesift.serveWords" -}}
{{- $words := list "serve" "--host=0.0.0.0" "--port=8080" -}}
{{- with include "facesift.spool" . }}{{ $words = append $words (print "--spool=" .) }}{{ end -}}
{{- with .Values.server.retain }}{{ $words = append $words (print "--retain=" .) }}{{ end -}}
{{- with .Values.server.oidc }}{{ if .issuer -}}
{{- $words = concat $words (list (print "--oidc-issuer=" .issuer) (print "--oidc-client-id=" .clientId)) -}}
{{- $words = append $words (print "--oidc-roles-claim=" .rolesClaim) -}}
{{- range $value, $role := .roles }}{{ $words = append $words (printf "--oidc-role=%s=%s" $value $role) }}{{ end -}}
{{- end }}{{ end -}}
{{- $words = concat $words (include "facesift.options" . | fromJsonArray) -}}
{{- include "facesift.withOptions" (list $words (concat .Values.options .Values.server.options)) -}}
{{- end }}

{{- define "facesift.screenWords" -}}
{{- $batch := .Values.batch -}}
{{- $workers := printf "--workers=%d" (mul $batch.workers.maxPods $batch.workers.cpus) -}}
{{- $words := list "screen" "--ray=auto" $workers -}}
{{- with $batch.list }}{{ $words = append $words (print "--list=" .) }}{{ end -}}
{{- $words = concat $words (include "facesift.options" . | fromJsonArray) -}}
{{- $words = include "facesift.withOptions" (list $words .Values.options) | fromJsonArray -}}
{{- concat $words (list "--") $batch.inputs | toJson -}}
{{- end }}

{{/*
A RayJob's entrypoint passes through Kubernetes' $(VAR) and two shells, and Ray quotes it anew in
between. So it only names this script, where one layer of quoting is enough.
*/}}
{{- define "facesift.screenScript" -}}
exec facesift
{{- range include "facesift.screenWords" . | fromJsonArray }} '{{ replace "'" `'\''` . }}'{{ end }}
{{- end }}

{{/* A container's command, from its words. */}}
{{- define "facesift.command" -}}
command: [facesift]
args:
  {{- range fromJsonArray . }}
  - {{ include "facesift.literal" . }}
  {{- end }}
{{- end }}

{{/* Text for a container's args or env, where Kubernetes would fill in $(VAR). */}}
{{- define "facesift.literal" -}}
{{ replace "$" "$$" . | toJson }}
{{- end }}
