# One machine with a GPU: Triton scores, and the CPUs decode. Settings are in .env; see env.example.
name: facesift

x-confined: &confined
  user: ${RUN_AS:?set it in .env to the user and group that own DATA, such as 1000:1000}
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  init: true
  logging: {driver: local}  # rotates, which the default driver does not

x-data: &data
  type: bind
  source: ${DATA:?set it in .env to a folder for models and results}
  target: /data
  bind: {create_host_path: false}  # Docker would make it for root

# At the same path as on the host, so that each row names the real file.
x-videos: &videos
  type: bind
  source: ${VIDEOS:-/srv/videos}
  target: ${VIDEOS:-/srv/videos}
  read_only: true
  bind: {create_host_path: false}

x-gpu: &gpu
  resources:
    reservations:
      devices: [{driver: nvidia, count: all, capabilities: [gpu]}]

x-tmp: &tmp {type: volume, target: /tmp}

x-facesift: &facesift
  <<: *confined
  image: facesift:0.3.0
  pull_policy: never  # a registry's image of that name would be someone else's
  read_only: true
  working_dir: /data
  volumes: [*data, *tmp]

x-screening: &screening
  <<: *facesift
  depends_on:
    triton: {condition: service_healthy}
  environment: &variables  # passed on from your shell or .env, where set
    AWS_ACCESS_KEY_ID:
    AWS_SECRET_ACCESS_KEY:
    AWS_SESSION_TOKEN:
    AWS_DEFAULT_REGION:
    AWS_ENDPOINT_URL:
    FACESIFT_C2PA_TRUST_LIST:
    FACESIFT_WEBHOOK_SECRET:

x-lasting: &lasting
  <<: *screening
  stop_grace_period: 11m  # a video's deadline, and a minute to commit
  restart: unless-stopped

x-probe: &probe import sys, urllib.request as r; r.urlopen(sys.argv[1])

services:
  repository:
    <<: *facesift
    # It runs first, and builds for the others: two builds of one tag would collide.
    pull_policy: build
    build: {context: ../.., dockerfile: deploy/Dockerfile}
    network_mode: none
    entrypoint: [facesift, repository, --output=/data/repository]
    command: [sifter]

  tensorrt:
    <<: *facesift
    profiles: [tensorrt]
    image: facesift-tensorrt:0.3.0
    pull_policy: build
    build: {context: ../.., dockerfile: deploy/Dockerfile.tensorrt}
    network_mode: none
    entrypoint: [facesift, tensorrt, --output=/data/repository]
    command: [sifter, "--sample=${VIDEOS:-/srv/videos}"]
    volumes: [*data, *tmp, *videos]
    deploy: *gpu

  triton:
    <<: *confined
    image: nvcr.io/nvidia/tritonserver:26.12-py3
    command: [tritonserver, --model-repository=/data/repository, --model-control-mode=poll]
    volumes:
      - {<<: *data, read_only: true}
    depends_on:
      repository: {condition: service_completed_successfully}
    ports:
      - 127.0.0.1:8001:8001  # gRPC
      - 127.0.0.1:8002:8002  # metrics
    deploy: *gpu
    healthcheck:
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8000/v2/health/ready"]
      interval: 10s
      start_period: 10m
    restart: unless-stopped

  screen:
    <<: *screening
    profiles: [screen]
    entrypoint:
      - facesift
      - screen
      - --output=${OUTPUT:-results}
      - --model=${MODEL:-sifter}
      - --triton=triton:8001
    command: ["${VIDEOS:-/srv/videos}"]
    volumes: [*data, *tmp, *videos]

  watch:
    <<: *lasting
    profiles: [watch]
    entrypoint:
      - facesift
      - watch
      - ${QUEUE_URL:-}
      - --output=${OUTPUT:-results}
      - --model=${MODEL:-sifter}
      - --triton=triton:8001
      - --metrics-port=9400
      - --metrics-host=0.0.0.0
      - --log-format=json
    command: ${WATCH_OPTIONS:-}
    ports: ["127.0.0.1:9400:9400"]
    healthcheck:
      test: [CMD, python, -Ic, *probe, "http://127.0.0.1:9400/healthz"]
      start_period: 5m

  serve:
    <<: *lasting
    profiles: [serve]
    entrypoint:
      - facesift
      - serve
      - --host=0.0.0.0
      - --output=${OUTPUT:-results}
      - --spool=/data/uploads
      - --model=${MODEL:-sifter}
      - --triton=triton:8001
      - --metrics-port=9400
      - --metrics-host=0.0.0.0
      - --log-format=json
    command: ${SERVE_OPTIONS:-}
    environment:
      <<: *variables
      FACESIFT_TOKEN:
      FACESIFT_OIDC_CLIENT_SECRET:
    ports:
      - 127.0.0.1:8080:8080
      - 127.0.0.1:9401:9400  # metrics
    healthcheck:
      test: [CMD, python, -Ic, *probe, "http://127.0.0.1:8080/readyz"]
      start_period: 5m
