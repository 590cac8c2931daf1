{{- if .Values.prometheus.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ toJson .Release.Name }}
  labels: {{ toJson .Values.prometheus.labels }}
spec:
  selector:
    matchLabels:
      {{- include "facesift.labels" (dict "top" .) | nindent 6 }}
  podMetricsEndpoints:
    - port: scrape
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ toJson .Release.Name }}
  labels: {{ toJson .Values.prometheus.labels }}
spec:
  {{- .Files.Get "alerts.yaml" | nindent 2 }}
{{- end }}
