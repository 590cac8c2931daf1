locals {
  # A policy reads *, ? and $ as patterns unless they are written ${*}, ${?} and ${$}, which
  # aws_iam_policy_document makes from &{...}.
  grants = {
    for uri, folder in local.folders : uri => {
      bucket = "arn:${local.partition}:s3:::${folder.bucket}"
      keys   = "${replace(folder.prefix, "/[*?$]/", "&{$0}")}*"
    }
  }
  objects  = { for uri, grant in local.grants : uri => "${grant.bucket}/${grant.keys}" }
  readable = distinct(concat([var.uploads, var.results], var.archives))

  # Each role, and what the Helm chart adds to the release's name for its service account.
  roles = merge({ screening = "" }, var.model_repository == null ? {} : { triton = "-triton" })
  key_uses = {
    screening = [
      { keys = var.kms_key_arns.videos, actions = ["kms:Decrypt"] },
      { keys = var.kms_key_arns.results, actions = ["kms:Decrypt", "kms:GenerateDataKey"] },
    ]
    triton = [{ keys = var.kms_key_arns.models, actions = ["kms:Decrypt"] }]
  }
}

data "aws_iam_policy_document" "screening" {
  statement {
    actions = [
      "sqs:ChangeMessageVisibility",
      "sqs:DeleteMessage",
      "sqs:GetQueueAttributes",
      "sqs:ReceiveMessage",
    ]
    resources = [local.queue_arn]
  }

  # Also what makes S3 answer "no such key", not "forbidden", for an upload that was deleted.
  dynamic "statement" {
    for_each = local.readable
    content {
      actions   = ["s3:ListBucket"]
      resources = [local.grants[statement.value].bucket]
      dynamic "condition" {
        for_each = local.folders[statement.value].prefix == "" ? [] : [1]
        content {
          test     = "StringLike"
          variable = "s3:prefix"
          values   = [local.grants[statement.value].keys]
        }
      }
    }
  }

  statement {
    actions   = ["s3:GetObject"]
    resources = [for uri in local.readable : local.objects[uri]]
  }

  statement {
    actions   = concat(["s3:PutObject"], var.allow_compaction ? ["s3:DeleteObject"] : [])
    resources = [local.objects[var.results]]
  }

  lifecycle {
    precondition {
      condition     = !anytrue([for uri in keys(local.folders) : strcontains(uri, "&{")])
      error_message = "A policy would read &{ in a prefix as a variable; name a folder above it."
    }
  }
}

data "aws_iam_policy_document" "triton" {
  count = var.model_repository == null ? 0 : 1

  # With no prefix, because Triton starts with HeadBucket.
  statement {
    actions   = ["s3:ListBucket"]
    resources = [local.grants[var.model_repository].bucket]
  }

  statement {
    actions   = ["s3:GetObject"]
    resources = [local.objects[var.model_repository]]
  }
}

data "aws_iam_policy_document" "access" {
  for_each = local.roles
  source_policy_documents = (
    each.key == "triton" ? data.aws_iam_policy_document.triton[*].json : [data.aws_iam_policy_document.screening.json]
  )

  dynamic "statement" {
    for_each = [for use in local.key_uses[each.key] : use if length(use.keys) > 0]
    content {
      actions   = statement.value.actions
      resources = statement.value.keys
      condition {
        test     = "StringLike"
        variable = "kms:ViaService"
        values   = ["s3.*.amazonaws.com"]
      }
    }
  }
}

data "aws_iam_policy_document" "trust" {
  for_each = local.roles

  dynamic "statement" {
    for_each = var.eks[*]
    content {
      actions = ["sts:AssumeRoleWithWebIdentity"]
      principals {
        type        = "Federated"
        identifiers = [var.eks.oidc_provider_arn]
      }
      dynamic "condition" {
        for_each = {
          aud = "sts.amazonaws.com"
          sub = "system:serviceaccount:${var.eks.namespace}:${var.eks.release}${each.value}"
        }
        content {
          test     = "StringEquals"
          variable = "${split(":oidc-provider/", var.eks.oidc_provider_arn)[1]}:${condition.key}"
          values   = [condition.value]
        }
      }
    }
  }

  dynamic "statement" {
    for_each = length(var.trusted_arns) > 0 ? [1] : []
    content {
      actions = ["sts:AssumeRole"]
      principals {
        type        = "AWS"
        identifiers = var.trusted_arns
      }
    }
  }
}

resource "aws_iam_role" "this" {
  for_each           = local.roles
  name               = "${var.name}${each.value}"
  assume_role_policy = data.aws_iam_policy_document.trust[each.key].json
  tags               = var.tags
}

resource "aws_iam_role_policy" "this" {
  for_each = local.roles
  name     = "access"
  role     = aws_iam_role.this[each.key].name
  policy   = data.aws_iam_policy_document.access[each.key].json
}
