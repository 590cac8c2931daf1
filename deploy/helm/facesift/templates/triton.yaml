{{- with .Values.triton }}
{{- if .repository }}
{{- $name := print $.Release.Name "-triton" }}
{{- $triton := dict "top" $ "part" . "component" "triton" "account" $name }}
{{- $onVolume := hasPrefix "pvc://" .repository }}
{{- $claimAndFolder := splitList "/" (trimPrefix "pvc://" .repository) }}
{{- $repository := ternary "/models" (trimSuffix "/" .repository) $onVolume }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
spec:
  type: ClusterIP
  selector:
    {{- include "facesift.labels" $triton | nindent 4 }}
  ports:
    - {name: grpc, port: 8001}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
spec:
  replicas: {{ .replicas }}
  # A new pod may need the old one's GPU. Clients retry meanwhile.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  selector:
    matchLabels:
      {{- include "facesift.labels" $triton | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "facesift.labels" $triton | nindent 8 }}
    spec:
      {{- include "facesift.pod" $triton | nindent 6 }}
      terminationGracePeriodSeconds: 60
      containers:
        - name: triton
          image: {{ toJson .image }}
          args:
            - tritonserver
            - {{ include "facesift.literal" (print "--model-repository=" $repository) }}
            - --model-control-mode=poll
            # In ms. The Service picks a replica only when a worker connects.
            - --grpc-max-connection-age=60000
          securityContext:
            {{- include "facesift.confined" $ | nindent 12 }}
          {{- include "facesift.environment" (dict "env" $.Values.env "secretName" .secretName) | indent 10 }}
          resources:
            requests: {cpu: {{ .cpus }}}
            limits: {memory: {{ .memory }}, nvidia.com/gpu: {{ .gpus }}}
          ports:
            - {name: http, containerPort: 8000}
            - {name: grpc, containerPort: 8001}
            - {name: scrape, containerPort: 8002}
          startupProbe:
            httpGet: {path: /v2/health/ready, port: http}
            timeoutSeconds: 5
            failureThreshold: 60
          # Not "ready": one bad version published later would take every replica out of service.
          readinessProbe: &live
            httpGet: {path: /v2/health/live, port: http}
            timeoutSeconds: 5
          livenessProbe: *live
          {{- if $onVolume }}
          volumeMounts:
            - name: models
              mountPath: /models
              readOnly: true
              {{- with rest $claimAndFolder | compact }}
              subPath: {{ join "/" . | toJson }}
              {{- end }}
      volumes:
        - name: models
          persistentVolumeClaim: {claimName: {{ first $claimAndFolder | toJson }}, readOnly: true}
          {{- end }}
{{- end }}
{{- end }}
