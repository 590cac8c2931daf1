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
      {{- include "facesift.pod" $watcher | nindent 6 }}
      # A video's deadline, and a minute to commit.
      terminationGracePeriodSeconds: {{ add .Values.timeoutSeconds 60 }}
      # The pod's pause process then collects what killed workers leave behind.
      shareProcessNamespace: true
      {{- include "facesift.waitForTriton" . | nindent 6 }}
      containers:
        - name: watcher
          command: [facesift]
          args:
            {{- range include "facesift.watchWords" . | fromJsonArray }}
            - {{ include "facesift.literal" . }}
            {{- end }}
          ports:
            - {name: scrape, containerPort: 9400}
          startupProbe:
            httpGet: {path: /healthz, port: scrape}
            timeoutSeconds: 5
            failureThreshold: 90
          livenessProbe:
            httpGet: {path: /healthz, port: scrape}
            timeoutSeconds: 5
            failureThreshold: 30
          {{- include "facesift.container" $watcher | nindent 10 }}
            - {name: shm, mountPath: /dev/shm}
      volumes:
        {{- include "facesift.volumes" . | nindent 8 }}
        - {name: shm, emptyDir: {medium: Memory, sizeLimit: 512Mi}}
{{- end }}
