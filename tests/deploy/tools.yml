# The programs that check deploy/. The tests look for them on PATH.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - docker-compose>=2.30
  - kubernetes-helm>=3.15
  - opentofu>=1.9
  - prometheus>=2.34
  - terraform-provider-aws=6
