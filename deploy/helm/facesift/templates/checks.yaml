{{/* Mistakes that would otherwise show only on the cluster, or not at all. */}}
{{- $values := .Values }}
{{- $screens := or $values.batch.inputs $values.batch.list $values.watcher.queueUrl $values.server.tokenSecret }}

{{- if not (or $screens $values.triton.repository) }}
{{- fail "There is nothing to install; set batch.inputs, watcher.queueUrl, server.tokenSecret or triton.repository." }}
{{- end }}

{{/* KubeRay allows a job 47 characters, and a Service must start with a letter. */}}
{{- if not (regexMatch "^[a-z][a-z0-9-]{0,37}$" .Release.Name) }}
{{- fail "Name the release with a letter, then up to 37 letters, digits and hyphens." }}
{{- end }}

{{- range $name, $_ := $values.env }}
{{- if eq $name "FACESIFT_TOKEN" }}
{{- fail "env.FACESIFT_TOKEN would be readable in the release; put it in the Secret that server.tokenSecret names." }}
{{- else if regexMatch "(SECRET_ACCESS_KEY|_SECRET|_TOKEN|_AUTHORIZATION|PASSWORD)$" (upper $name) }}
{{- fail (printf "env.%s would be readable in the release; put it in the Secret that secretName names." $name) }}
{{- end }}
{{- end }}

{{- if $screens }}
{{- if not $values.image }}
{{- fail "Set image to the one that you built from deploy/Dockerfile and pushed." }}
{{- end }}

{{- $kept := hasPrefix "s3://" (lower $values.output) }}
{{- range $mount := $values.volumeMounts }}
{{- range $values.volumes }}
{{- $lasts := and (eq .name $mount.name) (not (hasKey . "emptyDir")) (not (hasKey . "ephemeral")) }}
{{- if and $lasts (hasPrefix (print (clean $mount.mountPath) "/") (print (clean $values.output) "/")) }}
{{- $kept = true }}
{{- end }}
{{- end }}
{{- end }}
{{- if not $kept }}
{{- fail "Set output to s3://BUCKET/PREFIX or a folder on a lasting volume; anywhere else, results go with the pod." }}
{{- end }}
{{- end }}

{{- if gt (int $values.batch.workers.minPods) (int $values.batch.workers.maxPods) }}
{{- fail "batch.workers.minPods is above maxPods; lower it." }}
{{- end }}

{{- if and $values.prometheus.enabled (not $values.networkPolicy.metricsNamespace) }}
{{- fail "Prometheus could not reach the pods; set networkPolicy.metricsNamespace to where it runs." }}
{{- end }}
