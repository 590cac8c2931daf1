{{- if .Values.watcher.queueUrl }}
{{- $watcher := dict "top" . "part" .Values.watcher "component" "watcher" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-watcher
spec:
  replicas: {{ .Values.watcher.replicas }}
  selector:
    matchLabels:
      {{- include "facesift.labels" $watcher | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "facesift.labels" $watcher | nindent 8 }}
    spec:
      {{- include "facesift.lastingPod" $watcher | nindent 6 }}
      containers:
        - name: watcher
          {{- include "facesift.command" (include "facesift.watchWords" .) | nindent 10 }}
          ports:
            - {name: scrape, containerPort: 9400}
          {{- include "facesift.healthProbes" "scrape" | nindent 10 }}
          {{- include "facesift.container" $watcher | nindent 10 }}
      volumes:
        {{- include "facesift.volumes" . | nindent 8 }}
{{- end }}
