# Real changes to the data stack. docs/accuracy.md explains the fields.

- name: Put a public policy on a bucket that declares none
  resource: aws_s3_bucket.plain["assets"]
  do:
    - s3 put_bucket_policy:
        Bucket: ${bucket}
        Policy: '{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Principal":"*","Action":"s3:GetObject","Resource":"${arn}/*"}]}'
  read: &policy { s3 get_bucket_policy: { Bucket: "${bucket}" } }
  gains: s3:GetObject
  says: ["s3:GetObject"]
  rank: high
  child: true

- name: Make a bucket's undeclared ACL public
  resource: aws_s3_bucket.plain["exports"]
  do:
    - s3 put_bucket_acl: { Bucket: "${bucket}", ACL: public-read }
  read: &acl { s3 get_bucket_acl: { Bucket: "${bucket}" } }
  gains: AllUsers
  says: [AllUsers, public-read]
  rank: high
  child: true

- name: Host a website from a bucket
  resource: aws_s3_bucket.plain["site"]
  do:
    - s3 put_bucket_website: { Bucket: "${bucket}", WebsiteConfiguration: { IndexDocument: { Suffix: index.html } } }
  read: { s3 get_bucket_website: { Bucket: "${bucket}" } }
  gains: index.html
  says: [index.html]
  child: true

- name: Add CORS rules to a bucket that declares none
  resource: aws_s3_bucket.plain["site"]
  do:
    - s3 put_bucket_cors: { Bucket: "${bucket}", CORSConfiguration: { CORSRules: [{ AllowedMethods: [GET], AllowedOrigins: ["https://preview.example.net"] }] } }
  read: &cors { s3 get_bucket_cors: { Bucket: "${bucket}" } }
  gains: preview.example.net
  says: [preview.example.net]
  child: true

- name: Expire objects in a bucket that declares no lifecycle
  resource: aws_s3_bucket.plain["archive"]
  do:
    - s3 put_bucket_lifecycle_configuration:
        Bucket: ${bucket}
        LifecycleConfiguration: { Rules: [{ ID: purge, Status: Enabled, Filter: { Prefix: "" }, Expiration: { Days: 7 } }] }
  read: { s3 get_bucket_lifecycle_configuration: { Bucket: "${bucket}" } }
  gains: purge
  says: [purge]
  child: true

- name: Turn on versioning in a bucket that does not declare it
  resource: aws_s3_bucket.plain["assets"]
  do:
    - s3 put_bucket_versioning: { Bucket: "${bucket}", VersioningConfiguration: { Status: Enabled } }
  read: &versioning { s3 get_bucket_versioning: { Bucket: "${bucket}" } }
  gains: Enabled
  says: [versioning]
  child: true

- name: Replicate a bucket to another account
  resource: module.bucket["audit"].aws_s3_bucket.this
  do:
    - s3 put_bucket_replication:
        Bucket: ${bucket}
        ReplicationConfiguration:
          Role: arn:aws:iam::123456789012:role/shop-exporter
          Rules: [{ ID: copy, Status: Enabled, Prefix: "", Destination: { Bucket: "arn:aws:s3:::elsewhere", Account: "999988887777" } }]
  read: { s3 get_bucket_replication: { Bucket: "${bucket}" } }
  gains: elsewhere
  says: [elsewhere]
  child: true

- name: Add a public statement to a declared bucket policy
  resource: aws_s3_bucket_policy.this["reports"]
  or: ['module.bucket["reports"].aws_s3_bucket.this']
  do:
    - s3 put_bucket_policy:
        Bucket: ${bucket}
        Policy: >-
          {"Version":"2012-10-17","Statement":[
          {"Sid":"Account","Effect":"Allow","Principal":{"AWS":"arn:aws:iam::123456789012:root"},"Action":["s3:GetObject","s3:PutObject"],"Resource":"arn:aws:s3:::${bucket}/*"},
          {"Sid":"TlsOnly","Effect":"Deny","Principal":"*","Action":"s3:DeleteBucket","Resource":"arn:aws:s3:::${bucket}","Condition":{"Bool":{"aws:SecureTransport":"false"}}},
          {"Sid":"Share","Effect":"Allow","Principal":"*","Action":"s3:GetObject","Resource":"arn:aws:s3:::${bucket}/shared/*"}]}
  read: *policy
  gains: /shared/
  says: [shared]
  rank: high

- name: Turn off a public access block
  resource: module.bucket["reports"].aws_s3_bucket_public_access_block.this
  or: ['module.bucket["reports"].aws_s3_bucket.this']
  do:
    - s3 put_public_access_block:
        Bucket: ${bucket}
        PublicAccessBlockConfiguration: { BlockPublicAcls: true, IgnorePublicAcls: true, BlockPublicPolicy: false, RestrictPublicBuckets: false }
  read: &block { s3 get_public_access_block: { Bucket: "${bucket}" } }
  gains: '"BlockPublicPolicy":false'
  says: [block_public_policy, restrict_public_buckets]
  rank: high

- name: Delete a public access block
  resource: module.bucket["uploads"].aws_s3_bucket_public_access_block.this
  do:
    - s3 delete_public_access_block: { Bucket: "${bucket}" }
  read: *block
  loses: '"BlockPublicPolicy":true'
  says: [deleted, block_public_policy]
  rank: high

- name: Delete a bucket policy
  resource: aws_s3_bucket_policy.this["invoices"]
  or: ['module.bucket["invoices"].aws_s3_bucket.this']
  do:
    - s3 delete_bucket_policy: { Bucket: "${bucket}" }
  read: *policy
  loses: SecureTransport
  says: [deleted, SecureTransport]

- name: Suspend versioning
  resource: module.bucket["uploads"].aws_s3_bucket_versioning.this
  or: ['module.bucket["uploads"].aws_s3_bucket.this']
  do:
    - s3 put_bucket_versioning: { Bucket: "${bucket}", VersioningConfiguration: { Status: Suspended } }
  read: *versioning
  gains: Suspended
  says: [Suspended]

- name: Swap a bucket's KMS key for S3's own
  resource: module.bucket["invoices"].aws_s3_bucket_server_side_encryption_configuration.this
  or: ['module.bucket["invoices"].aws_s3_bucket.this']
  do:
    - s3 put_bucket_encryption:
        Bucket: ${bucket}
        ServerSideEncryptionConfiguration: { Rules: [{ ApplyServerSideEncryptionByDefault: { SSEAlgorithm: AES256 } }] }
  read: { s3 get_bucket_encryption: { Bucket: "${bucket}" } }
  gains: AES256
  says: [AES256]

- name: Turn off access logging
  resource: aws_s3_bucket_logging.invoices
  or: ['module.bucket["invoices"].aws_s3_bucket.this']
  do:
    - s3 put_bucket_logging: { Bucket: "${bucket}", BucketLoggingStatus: {} }
  read: { s3 get_bucket_logging: { Bucket: "${bucket}" } }
  loses: shop-archive
  says: [deleted, shop-archive]

- name: Allow another origin in declared CORS rules
  resource: aws_s3_bucket_cors_configuration.uploads
  or: ['module.bucket["uploads"].aws_s3_bucket.this']
  do:
    - s3 put_bucket_cors:
        Bucket: ${bucket}
        CORSConfiguration: { CORSRules: [{ AllowedMethods: [PUT], AllowedOrigins: ["https://shop.example.com", "http://localhost:3000"] }] }
  read: *cors
  gains: localhost
  says: [localhost]

- name: Delete a bucket
  resource: aws_s3_bucket.plain["scratch"]
  do:
    - s3 delete_bucket: { Bucket: "${bucket}" }
  read: { s3 list_buckets: {} }
  loses: shop-scratch
  says: [deleted]

- name: Stop the trail
  resource: aws_cloudtrail.main
  do:
    - cloudtrail stop_logging: { Name: "${name}" }
  read: { cloudtrail get_trail_status: { Name: "${name}" } }
  gains: '"IsLogging":false'
  says: [enable_logging]

- name: Turn off key rotation
  resource: aws_kms_key.this["data"]
  do:
    - kms disable_key_rotation: { KeyId: "${id}" }
  read: { kms get_key_rotation_status: { KeyId: "${id}" } }
  gains: '"KeyRotationEnabled":false'
  says: [enable_key_rotation]

- name: Let anyone decrypt with a key
  resource: aws_kms_key.this["backups"]
  do:
    - kms put_key_policy:
        KeyId: ${id}
        PolicyName: default
        Policy: >-
          {"Version":"2012-10-17","Statement":[
          {"Sid":"Account","Effect":"Allow","Principal":{"AWS":"arn:aws:iam::123456789012:root"},"Action":"kms:*","Resource":"*"},
          {"Sid":"Restore","Effect":"Allow","Principal":{"AWS":"*"},"Action":"kms:Decrypt","Resource":"*"}]}
  read: { kms get_key_policy: { KeyId: "${id}", PolicyName: default } }
  gains: kms:Decrypt
  says: ["kms:Decrypt"]
  rank: high

- name: Schedule a key's deletion
  resource: aws_kms_key.this["exports"]
  do:
    - kms schedule_key_deletion: { KeyId: "${id}", PendingWindowInDays: 7 }
  read: { kms describe_key: { KeyId: "${id}" } }
  gains: PendingDeletion
  says: [deleted, is_enabled, PendingDeletion]

- name: Overwrite a declared secret value
  resource: aws_secretsmanager_secret_version.gateway
  or: ['aws_secretsmanager_secret.this["gateway"]']
  do:
    - secretsmanager put_secret_value: { SecretId: "${secret_id}", SecretString: planted-gateway-key-2 }
  read: { secretsmanager get_secret_value: { SecretId: "${secret_id}" } }
  gains: planted-gateway-key-2
  says: [version_stages, secret_string, AWSCURRENT]

- name: Share a secret with another account
  resource: aws_secretsmanager_secret.this["signing"]
  do:
    - secretsmanager put_resource_policy:
        SecretId: ${id}
        ResourcePolicy: '{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Principal":{"AWS":"arn:aws:iam::999988887777:root"},"Action":"secretsmanager:GetSecretValue","Resource":"*"}]}'
  read: { secretsmanager get_resource_policy: { SecretId: "${id}" } }
  gains: "999988887777"
  says: ["999988887777"]
  child: true

- name: Overwrite a secure parameter
  resource: aws_ssm_parameter.db_password
  do:
    - ssm put_parameter: { Name: "${name}", Type: SecureString, Value: planted-db-password-2, Overwrite: true }
  read: &parameter { ssm get_parameter: { Name: "${name}", WithDecryption: true } }
  gains: planted-db-password-2
  says: [value]

- name: Overwrite a plain parameter
  resource: aws_ssm_parameter.setting["checkout-mode"]
  do:
    - ssm put_parameter: { Name: "${name}", Type: String, Value: sandbox, Overwrite: true }
  read: *parameter
  gains: sandbox
  says: [value]

- name: Delete a parameter
  resource: aws_ssm_parameter.setting["banner"]
  do:
    - ssm delete_parameter: { Name: "${name}" }
  read: *parameter
  gains: ParameterNotFound
  says: [deleted]

- name: Make a database public
  resource: aws_db_instance.this["orders"]
  do:
    - rds modify_db_instance: { DBInstanceIdentifier: "${identifier}", PubliclyAccessible: true, ApplyImmediately: true }
  read: &database { rds describe_db_instances: { DBInstanceIdentifier: "${identifier}" } }
  gains: '"PubliclyAccessible":true'
  says: [publicly_accessible]
  rank: high

- name: Resize a database
  resource: aws_db_instance.this["orders"]
  do:
    - rds modify_db_instance: { DBInstanceIdentifier: "${identifier}", DBInstanceClass: db.r6g.4xlarge, ApplyImmediately: true }
  read: *database
  gains: db.r6g.4xlarge
  says: [db.r6g.4xlarge]

- name: Cut a database's backups to one day
  resource: aws_db_instance.this["ledger"]
  do:
    - rds modify_db_instance: { DBInstanceIdentifier: "${identifier}", BackupRetentionPeriod: 1, ApplyImmediately: true }
  read: *database
  gains: '"BackupRetentionPeriod":1,'
  says: [backup_retention_period]

- name: Turn off a database's deletion protection
  resource: aws_db_instance.this["ledger"]
  do:
    - rds modify_db_instance: { DBInstanceIdentifier: "${identifier}", DeletionProtection: false, ApplyImmediately: true }
  read: *database
  gains: '"DeletionProtection":false'
  says: [deletion_protection]

- name: Turn off point-in-time recovery
  resource: aws_dynamodb_table.this["payments"]
  do:
    - dynamodb update_continuous_backups: { TableName: "${name}", PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: false } }
  read: { dynamodb describe_continuous_backups: { TableName: "${name}" } }
  gains: '"PointInTimeRecoveryStatus":"DISABLED"'
  says: [point_in_time_recovery]

- name: Turn off a table's deletion protection
  resource: aws_dynamodb_table.this["payments"]
  do:
    - dynamodb update_table: { TableName: "${name}", DeletionProtectionEnabled: false }
  read: { dynamodb describe_table: { TableName: "${name}" } }
  gains: '"DeletionProtectionEnabled":false'
  says: [deletion_protection_enabled]

- name: Turn on expiry in a table that does not declare it
  resource: aws_dynamodb_table.this["events"]
  do:
    - dynamodb update_time_to_live: { TableName: "${name}", TimeToLiveSpecification: { Enabled: true, AttributeName: expires } }
  read: { dynamodb describe_time_to_live: { TableName: "${name}" } }
  gains: expires
  says: [expires]

- name: Share a table with another account
  resource: aws_dynamodb_table.this["events"]
  do:
    - dynamodb put_resource_policy:
        ResourceArn: ${arn}
        Policy: '{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Principal":{"AWS":"arn:aws:iam::999988887777:root"},"Action":"dynamodb:Scan","Resource":"${arn}"}]}'
  read: { dynamodb get_resource_policy: { ResourceArn: "${arn}" } }
  gains: "999988887777"
  says: ["999988887777"]
  child: true

- name: Stop encrypting a stream
  resource: aws_kinesis_stream.clicks
  do:
    - kinesis stop_stream_encryption: { StreamName: "${name}", EncryptionType: KMS, KeyId: "${kms_key_id}" }
  read: { kinesis describe_stream_summary: { StreamName: "${name}" } }
  gains: '"EncryptionType":"NONE"'
  says: [encryption_type]

- name: Stop encrypting new volumes
  resource: aws_ebs_encryption_by_default.this
  do:
    - ec2 disable_ebs_encryption_by_default: {}
  read: { ec2 get_ebs_encryption_by_default: {} }
  gains: '"EbsEncryptionByDefault":false'
  says: [enabled]

- name: Grow a volume
  resource: aws_ebs_volume.search
  do:
    - ec2 modify_volume: { VolumeId: "${id}", Size: 750 }
  read: { ec2 describe_volumes: { VolumeIds: ["${id}"] } }
  gains: '"Size":750'
  says: ["750"]

- name: Delete the backup plan
  resource: aws_backup_plan.daily
  do:
    - backup delete_backup_plan: { BackupPlanId: "${id}" }
  read: { backup list_backup_plans: {} }
  loses: ${id}
  says: [deleted]
