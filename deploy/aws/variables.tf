variable "name" {
  description = "The name of the queue, the rule and the role, and the start of the other names."
  type        = string
  default     = "facesift"

  validation {
    condition     = can(regex("^[A-Za-z0-9_-]{1,50}$", var.name))
    error_message = "Use up to 50 letters, digits, hyphens and underscores."
  }
}

variable "uploads" {
  description = "The folder whose new and restored objects are announced, in a bucket that exists."
  type        = string

  validation {
    condition     = can(regex("^s3://[a-z0-9.-]+(/.*)?$", var.uploads))
    error_message = "Write it as s3://BUCKET or s3://BUCKET/PREFIX."
  }
}

variable "archives" {
  description = "More folders that the role may read, for batch jobs."
  type        = list(string)
  default     = []

  validation {
    condition     = alltrue([for uri in var.archives : can(regex("^s3://[a-z0-9.-]+(/.*)?$", uri))])
    error_message = "Write each as s3://BUCKET or s3://BUCKET/PREFIX."
  }
}

variable "results" {
  description = "The folder given to --output, and the only one that the role may write to."
  type        = string

  validation {
    condition     = can(regex("^s3://[a-z0-9.-]+(/.*)?$", var.results))
    error_message = "Write it as s3://BUCKET or s3://BUCKET/PREFIX."
  }

  validation {
    condition = !anytrue([
      for uri in compact(concat([var.uploads, var.model_repository], var.archives)) :
      startswith("${uri}/", "${trimsuffix(var.results, "/")}/")
    ])
    error_message = "The role could overwrite the videos or models in it; give results a folder of their own."
  }
}

variable "bucket_notification" {
  description = <<-TEXT
    A bucket has one notification configuration, which must send events to EventBridge.
    "keep" leaves it alone, and you turn EventBridge on. "replace" turns it on and removes every
    other notification of the bucket.
  TEXT
  type        = string

  validation {
    condition     = contains(["keep", "replace"], var.bucket_notification)
    error_message = "Choose \"keep\", or \"replace\" if the bucket has no other notification."
  }
}

variable "eks" {
  description = "The cluster and the Helm release whose service accounts may take the roles."
  type = object({
    oidc_provider_arn = string
    namespace         = string
    release           = optional(string, "facesift")
  })
  default = null
}

variable "trusted_arns" {
  description = "IAM roles or users that may take the roles, for machines outside EKS."
  type        = list(string)
  default     = []

  validation {
    condition     = alltrue([for arn in var.trusted_arns : can(regex("^arn:[a-z-]+:iam::[0-9]{12}:[^*]+$", arn))])
    error_message = "Name each role or user by its whole ARN, with no wildcard."
  }

  validation {
    condition     = length(var.trusted_arns) > 0 || var.eks != null
    error_message = "Nobody could take the role; set eks or trusted_arns."
  }
}

variable "model_repository" {
  description = "Triton's repository in S3. Triton then gets a role of its own, which only reads it."
  type        = string
  default     = null

  validation {
    condition     = var.model_repository == null || can(regex("^s3://[a-z0-9.-]+(/.*)?$", var.model_repository))
    error_message = "Write it as s3://BUCKET or s3://BUCKET/PREFIX."
  }
}

variable "kms_key_arns" {
  description = "The customer-managed keys that the buckets use. Key ARNs, since aliases grant nothing."
  type = object({
    videos  = optional(list(string), [])
    results = optional(list(string), [])
    models  = optional(list(string), [])
  })
  default = {}

  validation {
    condition     = alltrue([for arn in flatten(values(var.kms_key_arns)) : can(regex("^arn:[a-z-]+:kms:.+:key/[^*]+$", arn))])
    error_message = "Name each key by its ARN, which ends in key/ID, not by an alias."
  }
}

variable "allow_compaction" {
  description = "Lets the role delete results, as `compact`, `repair`, `rerank`, `forget`, `serve` and `--notify` do."
  type        = bool
  default     = false
}

variable "alarm_actions" {
  description = "Whom the alarms tell, such as an SNS topic's ARN."
  type        = list(string)
  default     = []
}

variable "tags" {
  description = "Tags for everything that takes them."
  type        = map(string)
  default     = {}
}
