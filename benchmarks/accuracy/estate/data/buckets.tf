module "bucket" {
  source    = "../modules/bucket"
  providers = { aws = aws.untagged }
  for_each  = toset(["invoices", "uploads", "audit", "reports"])

  name        = "shop-${each.key}"
  kms_key_arn = each.key == "invoices" ? aws_kms_key.this["data"].arn : null
}

# Buckets with none of their settings declared.
resource "aws_s3_bucket" "plain" {
  for_each = toset(["assets", "exports", "scratch", "site", "archive"])
  bucket   = "shop-${each.key}"
}

data "aws_iam_policy_document" "tls_only" {
  for_each = toset(["invoices", "audit", "reports"])

  statement {
    sid       = "Account"
    actions   = ["s3:GetObject", "s3:PutObject"]
    resources = ["${module.bucket[each.key].arn}/*"]
    principals {
      type        = "AWS"
      identifiers = [local.account]
    }
  }

  statement {
    sid       = "TlsOnly"
    effect    = "Deny"
    actions   = ["s3:DeleteBucket"]
    resources = [module.bucket[each.key].arn]
    principals {
      type        = "*"
      identifiers = ["*"]
    }
    condition {
      test     = "Bool"
      variable = "aws:SecureTransport"
      values   = ["false"]
    }
  }
}

resource "aws_s3_bucket_policy" "this" {
  for_each = data.aws_iam_policy_document.tls_only
  bucket   = module.bucket[each.key].id
  policy   = each.value.json
}

resource "aws_s3_bucket_acl" "archive" {
  bucket = aws_s3_bucket.plain["archive"].id
  acl    = "log-delivery-write"
}

resource "aws_s3_bucket_logging" "invoices" {
  bucket        = module.bucket["invoices"].id
  target_bucket = aws_s3_bucket_acl.archive.bucket
  target_prefix = "invoices/"
}

resource "aws_s3_bucket_cors_configuration" "uploads" {
  bucket = module.bucket["uploads"].id

  cors_rule {
    allowed_methods = ["PUT"]
    allowed_origins = ["https://shop.example.com"]
  }
}

resource "aws_s3_bucket_ownership_controls" "uploads" {
  bucket = module.bucket["uploads"].id
  rule {
    object_ownership = "BucketOwnerEnforced"
  }
}

resource "aws_cloudtrail" "main" {
  name                       = "shop"
  s3_bucket_name             = module.bucket["audit"].id
  is_multi_region_trail      = true
  enable_log_file_validation = true
}

resource "aws_glue_catalog_database" "reports" {
  name = "reports"
}
