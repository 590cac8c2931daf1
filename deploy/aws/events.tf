# bucket -> EventBridge -> queue -> dead-letter queue. Through EventBridge any number of consumers
# share a bucket; S3 itself refuses two notifications whose prefixes overlap.

data "aws_s3_bucket" "uploads" {
  bucket = local.uploads.bucket

  lifecycle {
    postcondition {
      condition     = self.bucket_region == local.region
      error_message = "The bucket's events stay in ${self.bucket_region}; set the provider to that region."
    }
  }
}

resource "aws_s3_bucket_notification" "uploads" {
  count       = var.bucket_notification == "replace" ? 1 : 0
  bucket      = data.aws_s3_bucket.uploads.id
  eventbridge = true
}

locals {
  # Whether EventBridge escapes keys is not documented, so every spelling matches.
  escaped_prefix = replace(urlencode(local.uploads.prefix), "%2F", "/")
  key_filter = [
    for prefix in distinct([
      local.uploads.prefix, local.escaped_prefix, replace(local.escaped_prefix, "+", "%20")
    ]) : { prefix = prefix }
  ]

  # Spelt out, because a queue's own policy names it.
  queue_arn        = "arn:${local.partition}:sqs:${local.region}:${local.account}:${var.name}"
  dead_letters_arn = "${local.queue_arn}-dead"
}

resource "aws_cloudwatch_event_rule" "uploads" {
  name        = var.name
  description = "New objects for facesift to screen"
  tags        = var.tags
  event_pattern = jsonencode({
    source      = ["aws.s3"]
    detail-type = ["Object Created", "Object Restore Completed"]
    detail = merge(
      { bucket = { name = [data.aws_s3_bucket.uploads.id] } },
      local.uploads.prefix == "" ? {} : { object = { key = local.key_filter } },
    )
  })
}

resource "aws_cloudwatch_event_target" "queue" {
  rule      = aws_cloudwatch_event_rule.uploads.name
  target_id = "queue"
  arn       = aws_sqs_queue.uploads.arn

  dead_letter_config {
    arn = aws_sqs_queue.dead_letters.arn
  }
}

data "aws_iam_policy_document" "queue" {
  for_each = { uploads = local.queue_arn, dead_letters = local.dead_letters_arn }

  statement {
    sid       = "OnlyTheRuleSends"
    actions   = ["sqs:SendMessage"]
    resources = [each.value]
    principals {
      type        = "Service"
      identifiers = ["events.amazonaws.com"]
    }
    condition {
      test     = "ArnEquals"
      variable = "aws:SourceArn"
      values   = [aws_cloudwatch_event_rule.uploads.arn]
    }
  }
}

resource "aws_sqs_queue" "uploads" {
  name                       = var.name
  policy                     = data.aws_iam_policy_document.queue["uploads"].json
  sqs_managed_sse_enabled    = true
  visibility_timeout_seconds = 300
  # Shorter than the dead-letter queue's, where a message keeps its age.
  message_retention_seconds = 7 * 24 * 3600
  tags                      = var.tags
  redrive_policy = jsonencode({
    deadLetterTargetArn = aws_sqs_queue.dead_letters.arn
    # A watcher that restarts also spends one, through no fault of the video.
    maxReceiveCount = 10
  })
}

resource "aws_sqs_queue" "dead_letters" {
  name                      = "${var.name}-dead"
  policy                    = data.aws_iam_policy_document.queue["dead_letters"].json
  sqs_managed_sse_enabled   = true
  message_retention_seconds = 14 * 24 * 3600
  tags                      = var.tags
}

resource "aws_cloudwatch_metric_alarm" "queue" {
  for_each = {
    dead-letters = {
      description = "Uploads were given up on. Mend the cause in the watcher's log, then redrive them."
      queue       = aws_sqs_queue.dead_letters.name
      metric      = "ApproximateNumberOfMessagesVisible"
      threshold   = 0
    }
    behind = {
      description = "An upload has waited for an hour. Start or add watchers."
      queue       = aws_sqs_queue.uploads.name
      metric      = "ApproximateAgeOfOldestMessage"
      threshold   = 3600
    }
  }

  alarm_name          = "${var.name}-${each.key}"
  alarm_description   = each.value.description
  namespace           = "AWS/SQS"
  metric_name         = each.value.metric
  dimensions          = { QueueName = each.value.queue }
  statistic           = "Maximum"
  period              = 300
  evaluation_periods  = 1
  comparison_operator = "GreaterThanThreshold"
  threshold           = each.value.threshold
  treat_missing_data  = "notBreaching" # an idle queue reports nothing
  alarm_actions       = var.alarm_actions
  tags                = var.tags
}
