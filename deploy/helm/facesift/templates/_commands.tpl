{{/* The words of each facesift command, as JSON lists. */}}

{{- define "facesift.options" -}}
{{- $words := list (print "--output=" .Values.output) -}}
{{- range .Values.models }}{{ $words = append $words (print "--model=" .) }}{{ end -}}
{{- if .Values.triton.repository -}}
{{- $words = append $words (printf "--triton=%s-triton:8001" .Release.Name) -}}
{{- end -}}
{{- $words = append $words (printf "--timeout=%d" (int .Values.timeoutSeconds)) -}}
{{- $monitoring := list "--metrics-port=9400" "--metrics-host=0.0.0.0" "--log-format=json" -}}
{{- $words = include "facesift.notInOptions" (list (concat $words $monitoring) .) | fromJsonArray -}}
{{- concat $words .Values.options | toJson -}}
{{- end }}

{{/* facesift refuses an option twice, so the user's takes the place of ours. --model adds up. */}}
{{- define "facesift.notInOptions" -}}
{{- $theirs := list -}}
{{- range (last .).Values.options }}{{ $theirs = append $theirs (splitList "=" . | first) }}{{ end -}}
{{- $kept := list -}}
{{- range first . -}}
{{- if not (has (splitList "=" . | first) (without $theirs "--model")) }}{{ $kept = append $kept . }}{{ end -}}
{{- end -}}
{{- toJson $kept -}}
{{- end }}

{{- define "facesift.watchWords" -}}
{{- $options := include "facesift.options" . | fromJsonArray -}}
{{- concat (list "watch") $options (list "--" .Values.watcher.queueUrl) | toJson -}}
{{- end }}

{{- define "facesift.screenWords" -}}
{{- $batch := .Values.batch -}}
{{- $workers := printf "--workers=%d" (mul $batch.workers.maxPods $batch.workers.cpus) -}}
{{- $words := list "screen" "--ray=auto" $workers -}}
{{- with $batch.list }}{{ $words = append $words (print "--list=" .) }}{{ end -}}
{{- $words = include "facesift.notInOptions" (list $words .) | fromJsonArray -}}
{{- $options := include "facesift.options" . | fromJsonArray -}}
{{- concat $words $options (list "--") $batch.inputs | toJson -}}
{{- end }}

{{/*
A RayJob's entrypoint passes through Kubernetes' $(VAR) and two shells, and Ray quotes it anew in
between. So it only names this script, where one layer of quoting is enough.
*/}}
{{- define "facesift.screenScript" -}}
exec facesift
{{- range include "facesift.screenWords" . | fromJsonArray }} '{{ replace "'" `'\''` . }}'{{ end }}
{{- end }}

{{/* Text for a container's args or env, where Kubernetes would fill in $(VAR). */}}
{{- define "facesift.literal" -}}
{{ replace "$" "$$" . | toJson }}
{{- end }}
