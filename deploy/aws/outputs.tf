output "queue_url" {
  description = "What `facesift watch` takes."
  value       = aws_sqs_queue.uploads.url
}

output "dead_letter_queue_url" {
  description = "Where messages go that the watcher could not finish."
  value       = aws_sqs_queue.dead_letters.url
}

output "role_arn" {
  description = "The role for watchers and batch jobs."
  value       = aws_iam_role.this["screening"].arn
}

output "triton_role_arn" {
  description = "The role for Triton, if model_repository is set."
  value       = try(aws_iam_role.this["triton"].arn, null)
}
