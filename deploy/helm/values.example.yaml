# All four parts on EKS. The queue and the roles are outputs of deploy/aws.
image: 111122223333.dkr.ecr.eu-west-1.amazonaws.com/facesift:0.3.0
output: s3://example-screening/results
env:
  AWS_DEFAULT_REGION: eu-west-1
serviceAccountAnnotations:
  eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/facesift

batch:
  inputs: [s3://example-videos/archive/]

watcher:
  queueUrl: https://sqs.eu-west-1.amazonaws.com/111122223333/facesift

server:
  tokenSecret: facesift-token
  namespaces: [uploads]

triton:
  repository: s3://example-screening/models
  serviceAccountAnnotations:
    eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/facesift-triton
