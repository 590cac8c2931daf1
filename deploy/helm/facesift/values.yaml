# Four parts, each installed when its first value is set: batch.inputs or batch.list,
# watcher.queueUrl, server.tokenSecret, and triton.repository.

# Required: the image that you built from deploy/Dockerfile and pushed, with its tag or digest.
image: ""
imagePullSecrets: []  # names of Secrets

# Required: s3://BUCKET/PREFIX, or a folder on one of `volumes`.
output: ""
# Names in Triton's repository. Without Triton: sifter, or bundle folders on one of `volumes`.
models: [sifter]
timeoutSeconds: 600
# Where people reach the review pages, for links in webhooks and for single sign-on.
publicUrl: ""
# More options for the job, the watcher and the server, such as ["--frames=64"]. One that the chart
# sets too takes its place.
options: []

# For every pod, Triton's too, such as AWS_DEFAULT_REGION. Keys and tokens belong in a Secret.
env: {}
# A Secret of yours whose keys become environment variables of every pod but Triton's.
secretName: ""
serviceAccountAnnotations: {}  # eks.amazonaws.com/role-arn
# For every pod but Triton's.
volumes: []
volumeMounts: []

batch:
  inputs: []
  list: ""  # a file of URIs, as for --list
  # Each retry has a new cluster, and goes on where the last one stopped.
  retries: 3
  head:
    cpus: 2
    memory: 6Gi
    nodeSelector: {}
    tolerations: []
  workers:
    minPods: 1
    maxPods: 16
    cpus: 4  # for each pod; one video is screened on each CPU
    memory: 8Gi
    nodeSelector: {}
    tolerations: []

watcher:
  queueUrl: ""
  replicas: 1
  cpus: 4
  memory: 8Gi
  nodeSelector: {}
  tolerations: []

server:
  # A Secret of yours with the key FACESIFT_TOKEN, of 16 characters or more.
  tokenSecret: ""
  namespaces: []  # whose pods may call it; the release's own too must be named
  options: []  # for it alone, such as ["--allow=s3://BUCKET/PREFIX/"]
  retain: ""  # such as 90d; the role must be allowed to delete from the output
  # Single sign-on. FACESIFT_OIDC_CLIENT_SECRET goes in the Secret of tokenSecret.
  oidc:
    issuer: ""
    clientId: ""
    rolesClaim: roles
    roles: {}  # such as {moderators: review, platform: admin}
  # With results in S3, accepted uploads wait on a disk of this size. Group 1000 is given that disk,
  # and any of `volumes` that is not read-only, if its driver applies fsGroup.
  spoolSize: 150Gi
  spoolStorageClass: ""
  cpus: 4
  memory: 8Gi
  nodeSelector: {}
  tolerations: []

triton:
  # What `facesift repository` wrote: s3://BUCKET/PREFIX, or pvc://CLAIM/FOLDER on a volume.
  repository: ""
  image: nvcr.io/nvidia/tritonserver:26.12-py3
  replicas: 1
  gpus: 1
  cpus: 4
  memory: 16Gi
  secretName: ""
  serviceAccountAnnotations: {}
  nodeSelector: {}
  tolerations:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}

networkPolicy:
  # Where the KubeRay operator runs. It asks Ray how the job is doing. Empty admits it from any.
  kuberayNamespace: ""
  # Where Prometheus runs. Empty lets nobody read the metrics.
  metricsNamespace: ""

# A PodMonitor and alerts for the Prometheus Operator.
prometheus:
  enabled: false
  labels: {}  # those by which your Prometheus selects them
