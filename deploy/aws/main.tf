terraform {
  required_version = ">= 1.9"
  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = "~> 6.0"
    }
  }
}

data "aws_caller_identity" "current" {}
data "aws_partition" "current" {}
data "aws_region" "current" {}

locals {
  partition = data.aws_partition.current.partition
  region    = data.aws_region.current.region
  account   = data.aws_caller_identity.current.account_id

  # Every URI names a folder, with or without its last slash: "in" must not grant "inbox".
  folders = {
    for uri in toset(compact(concat([var.uploads, var.results, var.model_repository], var.archives))) :
    uri => regex("^s3://(?P<bucket>[^/]+)/(?P<prefix>.*)$", "${trimsuffix(uri, "/")}/")
  }
  uploads = local.folders[var.uploads]
}
