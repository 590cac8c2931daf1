apiVersion: v2
name: facesift
description: Screens videos for forged faces, as a batch job on KubeRay, as uploads arrive, and over HTTP.
type: application
version: 0.3.0
appVersion: 0.3.0
annotations:
  # KubeRay chooses its probes and checks its options by this. It is the version in uv.lock.
  rayVersion: 2.61.0
