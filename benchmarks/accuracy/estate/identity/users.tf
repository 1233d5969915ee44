resource "aws_iam_user" "this" {
  for_each = toset(["ci", "backup", "oncall", "analyst", "contractor", "mailer"])
  name     = each.key
}

resource "aws_iam_access_key" "this" {
  for_each = toset(["ci", "contractor"])
  user     = aws_iam_user.this[each.key].name
  status   = each.key == "contractor" ? "Inactive" : "Active"
}

resource "aws_iam_user_policy" "mailer" {
  name = "send"
  user = aws_iam_user.this["mailer"].name
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = ["ses:SendEmail"], Resource = ["*"] }]
  })
}

resource "aws_iam_policy" "logs" {
  name = "shop-read-logs"
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "logs:GetLogEvents", Resource = "*" }]
  })
}

resource "aws_iam_user_policy_attachment" "ci" {
  user       = aws_iam_user.this["ci"].name
  policy_arn = aws_iam_policy.artifacts.arn
}

resource "aws_iam_group" "this" {
  for_each = toset(["admins", "developers", "analysts", "finance"])
  name     = each.key
}

resource "aws_iam_group_policy_attachment" "this" {
  for_each = {
    admins     = "arn:aws:iam::aws:policy/AdministratorAccess"
    developers = aws_iam_policy.logs.arn
    finance    = "arn:aws:iam::aws:policy/AWSBillingReadOnlyAccess"
  }

  group      = aws_iam_group.this[each.key].name
  policy_arn = each.value
}

resource "aws_iam_group_policy" "analysts" {
  name  = "query"
  group = aws_iam_group.this["analysts"].name
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "athena:StartQueryExecution", Resource = "*" }]
  })
}

resource "aws_iam_user_group_membership" "oncall" {
  user   = aws_iam_user.this["oncall"].name
  groups = [for name in ["admins", "developers"] : aws_iam_group.this[name].name]
}

resource "aws_iam_group_membership" "analysts" {
  name  = "analysts"
  group = aws_iam_group.this["analysts"].name
  users = [aws_iam_user.this["analyst"].name]
}

resource "aws_iam_account_password_policy" "this" {
  minimum_password_length = 16
  require_symbols         = true
  require_numbers         = true
}
