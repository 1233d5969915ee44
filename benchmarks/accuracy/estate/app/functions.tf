resource "aws_s3_bucket" "releases" {
  bucket = "shop-releases"
}

# Nothing runs these packages, so they need not be archives.
resource "aws_s3_object" "package" {
  for_each = toset(["1.4.0", "hotfix"])
  bucket   = aws_s3_bucket.releases.id
  key      = "${each.key}.zip"
  content  = "package ${each.key}"
}

resource "aws_lambda_function" "this" {
  for_each = toset(["receipts", "refunds", "thumbnails", "webhooks", "cleanup"])

  function_name = each.key
  role          = local.identity.role_arns.worker
  runtime       = "python3.12"
  handler       = "main.handle"
  memory_size   = 256
  s3_bucket     = aws_s3_bucket.releases.id
  s3_key        = aws_s3_object.package["1.4.0"].key

  environment {
    variables = { LOG_LEVEL = "info", API_TOKEN = "planted-api-token-1" }
  }
}

resource "aws_lambda_function_url" "webhooks" {
  function_name      = aws_lambda_function.this["webhooks"].function_name
  authorization_type = "AWS_IAM"
}

resource "aws_lambda_permission" "nightly" {
  statement_id  = "nightly"
  function_name = aws_lambda_function.this["cleanup"].function_name
  action        = "lambda:InvokeFunction"
  principal     = "events.amazonaws.com"
  source_arn    = aws_cloudwatch_event_rule.this["nightly"].arn
}

resource "aws_cloudwatch_event_rule" "this" {
  for_each            = { nightly = "cron(0 2 * * ? *)", hourly = "rate(1 hour)" }
  name                = each.key
  schedule_expression = each.value
}

resource "aws_cloudwatch_event_rule" "orders" {
  name          = "orders"
  event_pattern = jsonencode({ source = ["shop.orders"], detail-type = ["placed"] })
}

resource "aws_cloudwatch_event_target" "nightly" {
  rule      = aws_cloudwatch_event_rule.this["nightly"].name
  target_id = "cleanup"
  arn       = aws_lambda_function.this["cleanup"].arn
}

resource "aws_cloudwatch_log_group" "function" {
  for_each          = aws_lambda_function.this
  name              = "/aws/lambda/${each.key}"
  retention_in_days = 90
}

resource "aws_sfn_state_machine" "refund" {
  name     = "refund"
  role_arn = local.identity.role_arns.workflow
  definition = jsonencode({
    StartAt = "Review"
    States = {
      Review = { Type = "Wait", Seconds = 3600, Next = "Done" }
      Done   = { Type = "Succeed" }
    }
  })
}

resource "aws_api_gateway_rest_api" "partners" {
  name = "partners"
}

resource "aws_cognito_user_pool" "customers" {
  name = "customers"
}
