{{- if .Values.server.tokenSecret }}
{{- $name := print .Release.Name "-server" }}
{{- $server := dict "top" . "part" .Values.server "component" "server" "tokenSecret" .Values.server.tokenSecret }}
{{- $spool := include "facesift.spool" . }}
{{- if $spool }}
{{- $_ := set $server "ownsVolumes" true }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ $name }}
  annotations: {helm.sh/resource-policy: keep}  # it holds jobs that have been accepted
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.server.spoolStorageClass }}
  storageClassName: {{ toJson . }}
  {{- end }}
  resources:
    requests: {storage: {{ .Values.server.spoolSize }}}
---
{{- end }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
spec:
  type: ClusterIP
  selector:
    {{- include "facesift.labels" $server | nindent 4 }}
  ports:
    - {name: http, port: 8080}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
spec:
  # A server locks its spool, so the old one must be gone before the new one starts.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "facesift.labels" $server | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "facesift.labels" $server | nindent 8 }}
    spec:
      {{- include "facesift.lastingPod" $server | nindent 6 }}
      containers:
        - name: server
          {{- include "facesift.command" (include "facesift.serveWords" .) | nindent 10 }}
          ports:
            - {name: http, containerPort: 8080}
            - {name: scrape, containerPort: 9400}
          {{- include "facesift.healthProbes" "http" | nindent 10 }}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          {{- include "facesift.container" $server | nindent 10 }}
            {{- if $spool }}
            - {name: spool, mountPath: {{ dir $spool }}}
            {{- end }}
      volumes:
        {{- include "facesift.volumes" . | nindent 8 }}
        {{- if $spool }}
        - {name: spool, persistentVolumeClaim: {claimName: {{ $name }}}}
        {{- end }}
{{- end }}
