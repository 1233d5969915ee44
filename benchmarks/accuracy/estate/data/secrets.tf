resource "aws_kms_key" "this" {
  for_each            = toset(["data", "backups", "sessions", "exports"])
  description         = "shop ${each.key}"
  enable_key_rotation = true
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Sid = "Account", Effect = "Allow", Principal = { AWS = local.account }, Action = "kms:*", Resource = "*" }]
  })
}

resource "aws_kms_alias" "data" {
  name          = "alias/shop-data"
  target_key_id = aws_kms_key.this["data"].key_id
}

resource "aws_secretsmanager_secret" "this" {
  for_each = toset(["gateway", "signing", "rotated"])
  name     = "shop/${each.key}"
}

resource "aws_secretsmanager_secret_version" "gateway" {
  secret_id     = aws_secretsmanager_secret.this["gateway"].id
  secret_string = "planted-gateway-key-1"
}

resource "aws_ssm_parameter" "db_password" {
  name  = "/shop/db-password"
  type  = "SecureString"
  value = "planted-db-password-1"
}

resource "aws_ssm_parameter" "setting" {
  for_each = { checkout-mode = "live", page-size = "50", banner = "none" }
  name     = "/shop/${each.key}"
  type     = "String"
  value    = each.value
}

# The release pipeline writes the value.
resource "aws_ssm_parameter" "release" {
  name  = "/shop/release"
  type  = "String"
  value = "unset"

  lifecycle {
    ignore_changes = [value]
  }
}
