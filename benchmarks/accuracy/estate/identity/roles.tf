module "role" {
  source = "../modules/service-role"
  for_each = {
    api       = { service = "ecs-tasks", inline = { queue = ["sqs:SendMessage"] }, managed = [] }
    worker    = { service = "lambda", inline = { tables = ["dynamodb:GetItem", "dynamodb:PutItem"] }, managed = ["service-role/AWSLambdaBasicExecutionRole"] }
    bastion   = { service = "ec2", inline = {}, managed = ["AmazonSSMManagedInstanceCore"] }
    workflow  = { service = "states", inline = { invoke = ["lambda:InvokeFunction"] }, managed = [] }
    reporting = { service = "glue", inline = { read = ["s3:GetObject", "s3:ListBucket", "athena:StartQueryExecution"] }, managed = [] }
    exporter  = { service = "lambda", inline = { export = ["s3:GetObject", "s3:DeleteObject"] }, managed = [] }
    # Its policies are declared by the stacks that use it.
    shared = { service = "ecs-tasks", inline = {}, managed = [] }
  }

  name             = "shop-${each.key}"
  service          = each.value.service
  inline_policies  = each.value.inline
  managed_policies = each.value.managed
}

resource "aws_iam_instance_profile" "bastion" {
  name = "shop-bastion"
  role = module.role["bastion"].name
}

resource "aws_iam_openid_connect_provider" "ci" {
  url             = "https://ci.example.com"
  client_id_list  = ["sts.amazonaws.com"]
  thumbprint_list = ["1111111111111111111111111111111111111111"]
}

resource "aws_iam_role" "deploy" {
  name = "shop-deploy"
  assume_role_policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Action    = "sts:AssumeRoleWithWebIdentity"
      Principal = { Federated = aws_iam_openid_connect_provider.ci.arn }
      Condition = { StringEquals = { "ci.example.com:sub" = "repo:shop/infra:ref:refs/heads/main" } }
    }]
  })
}

resource "aws_iam_role_policy" "deploy" {
  name = "deploy"
  role = aws_iam_role.deploy.id
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = ["ecs:UpdateService"], Resource = "*" }]
  })
}

resource "aws_iam_role_policies_exclusive" "deploy" {
  role_name    = aws_iam_role.deploy.name
  policy_names = [aws_iam_role_policy.deploy.name]
}

# No attachment resource: this list alone declares the policy.
resource "aws_iam_role_policy_attachments_exclusive" "deploy" {
  role_name   = aws_iam_role.deploy.name
  policy_arns = [aws_iam_policy.artifacts.arn]
}

data "aws_iam_policy_document" "partners" {
  statement {
    actions = ["sts:AssumeRole"]
    principals {
      type        = "AWS"
      identifiers = ["arn:aws:iam::111122223333:root", "arn:aws:iam::444455556666:root"]
    }
    condition {
      test     = "Bool"
      variable = "aws:MultiFactorAuthPresent"
      values   = ["true"]
    }
  }
}

resource "aws_iam_role" "partner" {
  for_each             = toset(["audit", "billing", "support", "vendor"])
  name                 = "shop-${each.key}"
  assume_role_policy   = data.aws_iam_policy_document.partners.json
  permissions_boundary = aws_iam_policy.boundary.arn
}

# Written in the older style, with its policies inside it.
resource "aws_iam_role" "cron" {
  name                = "shop-cron"
  managed_policy_arns = [aws_iam_policy.artifacts.arn]
  assume_role_policy  = <<-JSON
    {
      "Version": "2012-10-17",
      "Statement": [{ "Effect": "Allow", "Action": "sts:AssumeRole", "Principal": { "Service": "events.amazonaws.com" } }]
    }
  JSON

  inline_policy {
    name = "run"
    policy = jsonencode({
      Version   = "2012-10-17"
      Statement = [{ Effect = "Allow", Action = "ecs:RunTask", Resource = "*" }]
    })
  }
}

resource "aws_iam_policy" "artifacts" {
  name = "shop-artifacts"
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [
      { Effect = "Allow", Action = ["s3:GetObject", "s3:PutObject"], Resource = "arn:aws:s3:::shop-releases/*" },
      { Effect = "Allow", Action = "s3:ListBucket", Resource = "arn:aws:s3:::shop-releases" },
    ]
  })
}

resource "aws_iam_policy" "boundary" {
  name = "shop-boundary"
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [
      { Effect = "Allow", Action = "*", Resource = "*" },
      { Effect = "Deny", Action = ["iam:*", "organizations:*"], Resource = "*" },
    ]
  })
}

output "role_arns" { value = { for name, role in module.role : name => role.arn } }
output "role_names" { value = { for name, role in module.role : name => role.name } }
output "bastion_profile" { value = aws_iam_instance_profile.bastion.name }
