{{- $release := dict "top" . }}
{{- $batch := dict "top" . "component" "batch" }}
# Closes every pod of the release. This and the policies below open only what they name.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ toJson .Release.Name }}
spec:
  podSelector:
    matchLabels:
      {{- include "facesift.labels" $release | nindent 6 }}
  policyTypes: [Ingress]
  {{- with .Values.networkPolicy.metricsNamespace }}
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: {{ toJson . }}}
      ports: [{port: 9400}, {port: 8002}]
  {{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name }}-batch
spec:
  podSelector:
    matchLabels:
      {{- include "facesift.labels" $batch | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              {{- include "facesift.labels" $batch | nindent 14 }}
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/component: kuberay-operator}
          {{- with .Values.networkPolicy.kuberayNamespace }}
          namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: {{ toJson . }}}
          {{- else }}
          namespaceSelector: {}  # every namespace
          {{- end }}
      ports: [{port: 8265}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name }}-triton
spec:
  podSelector:
    matchLabels:
      {{- include "facesift.labels" (dict "top" . "component" "triton") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              {{- include "facesift.labels" $release | nindent 14 }}
      ports: [{port: 8001}]
{{- with .Values.server.namespaces }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $.Release.Name }}-server
spec:
  podSelector:
    matchLabels:
      {{- include "facesift.labels" (dict "top" $ "component" "server") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from:
        {{- range . }}
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: {{ toJson . }}}
        {{- end }}
      ports: [{port: 8080}]
{{- end }}
