{{/* The batch job's Ray cluster. KubeRay adds /dev/shm, the probes and the token. */}}
{{- define "facesift.cluster" -}}
{{- $head := dict "top" . "part" .Values.batch.head "component" "batch" "kubernetesToken" true -}}
{{- $workers := dict "top" . "part" .Values.batch.workers "component" "batch" -}}
{{/* Only small results pass through the store, which would otherwise take 30% of the memory. */}}
{{- $storeBytes := "268435456" -}}
rayVersion: {{ toJson .Chart.Annotations.rayVersion }}
authOptions: {mode: token}
enableInTreeAutoscaling: true
autoscalerOptions:
  version: v2
  securityContext:
    {{- include "facesift.readOnly" . | nindent 4 }}
  volumeMounts:
    - {name: tmp, mountPath: /tmp}
headGroupSpec:
  serviceType: ClusterIP
  rayStartParams:
    num-cpus: "0"  # no video is decoded beside the driver and the Kubernetes token
    object-store-memory: {{ toJson $storeBytes }}
  template:
    metadata:
      labels:
        {{- include "facesift.labels" $head | nindent 8 }}
      annotations:
        cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
        karpenter.sh/do-not-disrupt: "true"
    spec:
      {{- include "facesift.pod" $head | nindent 6 }}
      {{- include "facesift.waitForTriton" . | nindent 6 }}
      containers:
        - name: ray
          ports:
            - {name: gcs-server, containerPort: 6379}
            - {name: dashboard, containerPort: 8265}
            - {name: scrape, containerPort: 9400}
          {{- include "facesift.container" $head | nindent 10 }}
            - {name: script, mountPath: /etc/facesift}
      volumes:
        {{- include "facesift.volumes" . | nindent 8 }}
        - {name: script, configMap: {name: {{ .Release.Name }}-script}}
workerGroupSpecs:
  - groupName: cpu
    replicas: {{ $workers.part.minPods }}
    minReplicas: {{ $workers.part.minPods }}
    maxReplicas: {{ $workers.part.maxPods }}
    rayStartParams:
      object-store-memory: {{ toJson $storeBytes }}
    template:
      metadata:
        labels:
          {{- include "facesift.labels" $workers | nindent 10 }}
      spec:
        {{- include "facesift.pod" $workers | nindent 8 }}
        containers:
          - name: ray
            {{- include "facesift.container" $workers | nindent 12 }}
        volumes:
          {{- include "facesift.volumes" . | nindent 10 }}
{{- end }}
