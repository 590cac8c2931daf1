apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ toJson .Release.Name }}
  annotations: {{ toJson .Values.serviceAccountAnnotations }}
{{- if .Values.triton.repository }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Release.Name }}-triton
  annotations: {{ toJson .Values.triton.serviceAccountAnnotations }}
{{- end }}
