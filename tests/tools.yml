# The programs that the tests call, from conda-forge. `make test` installs them into .tools/programs,
# and puts that first on PATH.
programs:
  - seaweedfs>=4.18
  - minio-server  # only for its events and checksums
  - openssl
  # For deploy/.
  - docker-compose>=2.30
  - kubernetes-helm>=3.15
  - opentofu>=1.9
  - prometheus>=2.34
  # For the pages. Firefox's package does not name the libraries and fonts that it needs.
  - firefox>=150
  - geckodriver
  - alsa-lib
  - dbus
  - fonts-conda-forge
  - gtk3

# 1.3 GB, which only `make test-aws` installs, into .tools/aws-provider.
aws-provider:
  - terraform-provider-aws=6
