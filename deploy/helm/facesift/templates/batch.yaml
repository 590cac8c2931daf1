{{- if or .Values.batch.inputs .Values.batch.list }}
{{- $script := include "facesift.screenScript" . }}
{{- $cluster := include "facesift.cluster" . }}
{{- $submitter := dict "top" . "part" .Values.batch.head "component" "batch" }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-script
data:
  screen.sh: {{ toJson $script }}
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  # KubeRay ignores changes to a job that has started, so a changed job gets a new name.
  name: {{ .Release.Name }}-{{ print $script $cluster | sha256sum | trunc 8 }}
  labels:
    {{- include "facesift.labels" $submitter | nindent 4 }}
spec:
  entrypoint: sh /etc/facesift/screen.sh
  backoffLimit: {{ .Values.batch.retries }}
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    {{- $cluster | nindent 4 }}
  # It follows the job's log, and keeps it after the cluster has gone.
  submitterPodTemplate:
    metadata:
      labels:
        {{- include "facesift.labels" $submitter | nindent 8 }}
    spec:
      {{- include "facesift.pod" $submitter | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: submitter
          image: {{ toJson .Values.image }}
          securityContext:
            {{- include "facesift.readOnly" . | nindent 12 }}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
{{- end }}
