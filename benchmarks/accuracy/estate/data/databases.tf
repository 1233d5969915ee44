resource "aws_db_subnet_group" "main" {
  name       = "shop"
  subnet_ids = local.network.private_subnet_ids
}

resource "aws_db_parameter_group" "main" {
  name   = "shop"
  family = "postgres16"
}

# One to a region, because moto gives every instance the same resource id.
resource "aws_db_instance" "this" {
  for_each = { orders = "us-east-1", ledger = "us-west-2", catalog = "eu-west-1" }

  region                  = each.value
  identifier              = each.key
  engine                  = "postgres"
  engine_version          = "16.3"
  instance_class          = "db.t3.medium"
  allocated_storage       = 50
  max_allocated_storage   = 200
  username                = "shop"
  password                = aws_ssm_parameter.db_password.value
  db_subnet_group_name    = each.key == "orders" ? aws_db_subnet_group.main.name : null
  vpc_security_group_ids  = each.key == "orders" ? [local.network.security_group_ids.db] : null
  storage_encrypted       = true
  backup_retention_period = 14
  deletion_protection     = true
  skip_final_snapshot     = true
}

resource "aws_dynamodb_table" "this" {
  for_each = toset(["carts", "payments", "events"])

  name                        = each.key
  billing_mode                = "PAY_PER_REQUEST"
  hash_key                    = "id"
  deletion_protection_enabled = true

  attribute {
    name = "id"
    type = "S"
  }

  point_in_time_recovery {
    enabled = true
  }
}

# Autoscaled, with no ignore_changes.
resource "aws_dynamodb_table" "sessions" {
  name           = "sessions"
  hash_key       = "id"
  read_capacity  = 5
  write_capacity = 5

  attribute {
    name = "id"
    type = "S"
  }
}

resource "aws_appautoscaling_target" "sessions" {
  provider           = aws.untagged
  service_namespace  = "dynamodb"
  scalable_dimension = "dynamodb:table:ReadCapacityUnits"
  resource_id        = "table/${aws_dynamodb_table.sessions.name}"
  min_capacity       = 5
  max_capacity       = 100
}

resource "aws_kinesis_stream" "clicks" {
  name             = "clicks"
  shard_count      = 1
  retention_period = 48
  encryption_type  = "KMS"
  kms_key_id       = aws_kms_key.this["data"].arn
}

resource "aws_ebs_encryption_by_default" "this" {
  enabled = true
}

resource "aws_ebs_volume" "search" {
  availability_zone = "us-east-1a"
  size              = 100
  type              = "gp3"
  encrypted         = true
}

resource "aws_efs_file_system" "media" {
  creation_token = "media"
  encrypted      = true
}

resource "aws_backup_vault" "main" {
  name = "shop"
}

resource "aws_backup_plan" "daily" {
  name = "daily"

  rule {
    rule_name         = "daily"
    target_vault_name = aws_backup_vault.main.name
    schedule          = "cron(0 3 * * ? *)"
  }
}

# Children of parents that the network and identity stacks own.
resource "aws_security_group_rule" "replication" {
  type              = "ingress"
  security_group_id = local.network.security_group_ids.shared
  protocol          = "tcp"
  from_port         = 5433
  to_port           = 5433
  cidr_blocks       = ["10.30.1.0/24", "10.30.2.0/24"]
}

resource "aws_iam_role_policy" "read_carts" {
  name = "read-carts"
  role = local.identity.role_names.shared
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "dynamodb:GetItem", Resource = aws_dynamodb_table.this["carts"].arn }]
  })
}
