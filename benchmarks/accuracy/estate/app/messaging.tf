resource "aws_sqs_queue" "this" {
  for_each                   = toset(["orders", "emails", "imports", "retired"])
  name                       = each.key
  visibility_timeout_seconds = 60
}

resource "aws_sqs_queue_policy" "orders" {
  queue_url = aws_sqs_queue.this["orders"].id
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Principal = { Service = "sns.amazonaws.com" }
      Action    = "sqs:SendMessage"
      Resource  = aws_sqs_queue.this["orders"].arn
      Condition = { ArnEquals = { "aws:SourceArn" = aws_sns_topic.this["orders"].arn } }
    }]
  })
}

resource "aws_sns_topic" "this" {
  for_each          = toset(["orders", "alerts", "billing"])
  name              = each.key
  kms_master_key_id = "alias/aws/sns"
}

resource "aws_sns_topic_policy" "this" {
  for_each = toset(["orders", "billing"])
  arn      = aws_sns_topic.this[each.key].arn
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Sid       = "Publish"
      Effect    = "Allow"
      Principal = { AWS = "111122223333" }
      Action    = "sns:Publish"
      Resource  = aws_sns_topic.this[each.key].arn
    }]
  })
}

resource "aws_sns_topic_subscription" "orders" {
  topic_arn = aws_sns_topic.this["orders"].arn
  protocol  = "sqs"
  endpoint  = aws_sqs_queue.this["orders"].arn
}

resource "aws_cloudwatch_metric_alarm" "this" {
  for_each = { errors = 5, latency = 800, backlog = 1000 }

  alarm_name          = each.key
  namespace           = "Shop"
  metric_name         = each.key
  statistic           = "Average"
  period              = 60
  evaluation_periods  = 3
  comparison_operator = "GreaterThanThreshold"
  threshold           = each.value
  alarm_actions       = [aws_sns_topic.this["alerts"].arn]
}
