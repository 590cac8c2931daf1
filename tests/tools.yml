# Servers that the tests start. `make test` installs them into .tools/services.
channels: [conda-forge]
dependencies: [minio-server]
