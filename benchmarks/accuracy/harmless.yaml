# Changes that nobody should hear about. docs/accuracy.md explains the fields.

- name: Reorder a trust policy's principals, and spell one as an account id
  resource: aws_iam_role.partner["audit"]
  do:
    - iam update_assume_role_policy:
        RoleName: ${name}
        PolicyDocument: >-
          {"Statement":[{"Condition":{"Bool":{"aws:MultiFactorAuthPresent":true}},"Action":["sts:AssumeRole"],"Effect":"Allow",
          "Principal":{"AWS":["444455556666","arn:aws:iam::111122223333:root"]}}],"Version":"2012-10-17"}
  read: { iam get_role: { RoleName: "${name}" } }
  gains: '"444455556666"'

- name: Reorder an inline policy's actions
  resource: module.role["reporting"].aws_iam_role_policy.this["read"]
  do:
    - iam put_role_policy:
        RoleName: ${role}
        PolicyName: ${name}
        PolicyDocument: '{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":["athena:StartQueryExecution","s3:ListBucket","s3:GetObject"],"Resource":["*"]}]}'
  read: { iam get_role_policy: { RoleName: "${role}", PolicyName: "${name}" } }
  gains: '["athena:'

- name: Save a user's policy with bare strings for its lists
  resource: aws_iam_user_policy.mailer
  do:
    - iam put_user_policy:
        UserName: ${user}
        PolicyName: ${name}
        PolicyDocument: '{"Version":"2012-10-17","Statement":{"Effect":"Allow","Action":"ses:SendEmail","Resource":"*"}}'
  read: { iam get_user_policy: { UserName: "${user}", PolicyName: "${name}" } }
  gains: '"Action":"ses:SendEmail"'

- name: Publish a policy version with the statements swapped
  resource: aws_iam_policy.artifacts
  do:
    - iam create_policy_version:
        PolicyArn: ${arn}
        SetAsDefault: true
        PolicyDocument: >-
          {"Version":"2012-10-17","Statement":[
          {"Effect":"Allow","Action":["s3:ListBucket"],"Resource":"arn:aws:s3:::shop-releases"},
          {"Effect":"Allow","Action":["s3:PutObject","s3:GetObject"],"Resource":"arn:aws:s3:::shop-releases/*"}]}
  read: { iam get_policy: { PolicyArn: "${arn}" } }
  gains: '"DefaultVersionId":"v2"'

- name: Save a group's policy from the visual editor, which names each statement
  resource: aws_iam_group_policy.analysts
  do:
    - iam put_group_policy:
        GroupName: ${group}
        PolicyName: ${name}
        PolicyDocument: '{"Version":"2012-10-17","Statement":[{"Sid":"VisualEditor0","Effect":"Allow","Action":"athena:StartQueryExecution","Resource":"*"}]}'
  read: { iam get_group_policy: { GroupName: "${group}", PolicyName: "${name}" } }
  gains: VisualEditor0

- name: Respell a bucket policy
  resource: aws_s3_bucket_policy.this["audit"]
  or: ['module.bucket["audit"].aws_s3_bucket.this']
  do:
    - s3 put_bucket_policy:
        Bucket: ${bucket}
        Policy: >-
          {"Version":"2012-10-17","Statement":[
          {"Sid":"TlsOnly","Effect":"Deny","Principal":"*","Action":["s3:DeleteBucket"],"Resource":["arn:aws:s3:::${bucket}"],"Condition":{"Bool":{"aws:SecureTransport":false}}},
          {"Sid":"Account","Effect":"Allow","Principal":{"AWS":"123456789012"},"Action":["s3:GetObject","s3:PutObject"],"Resource":"arn:aws:s3:::${bucket}/*"}]}
  read: { s3 get_bucket_policy: { Bucket: "${bucket}" } }
  loses: :root
  says: [policy]

- name: Spell a topic policy's account as an ARN
  resource: aws_sns_topic_policy.this["billing"]
  do:
    - sns set_topic_attributes:
        TopicArn: ${arn}
        AttributeName: Policy
        AttributeValue: '{"Version":"2012-10-17","Statement":[{"Sid":"Publish","Effect":"Allow","Principal":{"AWS":"arn:aws:iam::111122223333:root"},"Action":["sns:Publish"],"Resource":"${arn}"}]}'
  read: { sns get_topic_attributes: { TopicArn: "${arn}" } }
  gains: :root

- name: Reindent a key policy
  resource: aws_kms_key.this["sessions"]
  do:
    - kms put_key_policy:
        KeyId: ${id}
        PolicyName: default
        Policy: |
          {
            "Version" : "2012-10-17",
            "Statement" : [ {
              "Sid" : "Account", "Effect" : "Allow", "Action" : [ "kms:*" ], "Resource" : "*",
              "Principal" : { "AWS" : [ "arn:aws:iam::123456789012:root" ] }
            } ]
          }
  read: { kms get_key_policy: { KeyId: "${id}", PolicyName: default } }
  gains: " : [ {"

- name: Reorder a repository policy's actions
  resource: aws_ecr_repository_policy.api
  do:
    - ecr set_repository_policy:
        repositoryName: ${repository}
        policyText: '{"Version":"2012-10-17","Statement":[{"Sid":"Pull","Effect":"Allow","Principal":{"AWS":["arn:aws:iam::111122223333:root"]},"Action":["ecr:GetDownloadUrlForLayer","ecr:BatchGetImage"]}]}'
  read: { ecr get_repository_policy: { repositoryName: "${repository}" } }
  gains: '[\"ecr:GetDownloadUrlForLayer'

- name: Reformat an event pattern
  resource: aws_cloudwatch_event_rule.orders
  do:
    - events put_rule: { Name: "${name}", State: ENABLED, EventPattern: '{ "source": [ "shop.orders" ], "detail-type": [ "placed" ] }' }
  read: { events describe_rule: { Name: "${name}" } }
  gains: ": [ "

- name: An autoscaler scales a service within its bounds
  resource: aws_ecs_service.this["api"]
  do:
    - ecs update_service: { cluster: shop, service: "${name}", desiredCount: 7 }
  read: &service { ecs describe_services: { cluster: shop, services: ["${name}"] } }
  gains: '"desiredCount":7'

- name: An autoscaling group grows within its bounds
  resource: aws_autoscaling_group.this["workers"]
  do:
    - autoscaling set_desired_capacity: { AutoScalingGroupName: "${name}", DesiredCapacity: 3 }
  read: &scaling { autoscaling describe_auto_scaling_groups: { AutoScalingGroupNames: ["${name}"] } }
  gains: '"DesiredCapacity":3'

- name: An autoscaling group grows while someone raises its maximum
  resource: aws_autoscaling_group.this["renderers"]
  do:
    - autoscaling set_desired_capacity: { AutoScalingGroupName: "${name}", DesiredCapacity: 2 }
  read: *scaling
  gains: '"DesiredCapacity":2'
  says: [desired_capacity]

- name: An autoscaler raises a table's read capacity within its bounds
  resource: aws_dynamodb_table.sessions
  do:
    - dynamodb update_table: { TableName: "${name}", ProvisionedThroughput: { ReadCapacityUnits: 40, WriteCapacityUnits: 5 } }
  read: &table { dynamodb describe_table: { TableName: "${name}" } }
  gains: '"ReadCapacityUnits":40'

- name: A database's storage grows within its maximum
  resource: aws_db_instance.this["catalog"]
  do:
    - rds modify_db_instance: { DBInstanceIdentifier: "${identifier}", AllocatedStorage: 80, ApplyImmediately: true }
  read: { rds describe_db_instances: { DBInstanceIdentifier: "${identifier}" } }
  gains: '"AllocatedStorage":80'

- name: A pipeline deploys and scales a service that ignores both
  resource: aws_ecs_service.checkout
  do:
    - ecs register_task_definition: { family: checkout, containerDefinitions: [{ name: api, image: "shop/api:1.5.0", memory: 512 }] }
    - ecs update_service: { cluster: shop, service: "${name}", taskDefinition: "arn:aws:ecs:us-east-1:123456789012:task-definition/checkout:1", desiredCount: 12 }
  read: *service
  gains: '"desiredCount":12'

- name: A pipeline writes a parameter whose value is ignored
  resource: aws_ssm_parameter.release
  do:
    - ssm put_parameter: { Name: "${name}", Type: String, Value: 1.5.0, Overwrite: true }
  read: &parameter { ssm get_parameter: { Name: "${name}" } }
  gains: 1.5.0

- name: An installer adds an ignored tag
  resource: aws_subnet.public["a"]
  do: &installer
    - ec2 create_tags: { Resources: ["${id}"], Tags: [{ Key: kubernetes.io/role/elb, Value: "1" }] }
  read: &subnet { ec2 describe_subnets: { SubnetIds: ["${id}"] } }
  gains: kubernetes.io/role/elb

- name: An installer adds an ignored tag while someone adds another
  resource: aws_subnet.public["b"]
  do: *installer
  read: *subnet
  gains: kubernetes.io/role/elb
  says: [kubernetes.io/role/elb]

- name: EKS tags a subnet for its cluster
  resource: aws_subnet.private["a"]
  do:
    - ec2 create_tags: { Resources: ["${id}"], Tags: [{ Key: kubernetes.io/cluster/shop, Value: shared }] }
  read: *subnet
  gains: kubernetes.io/cluster/shop

- name: AWS adds a tag of its own
  resource: aws_eip.nat
  do:
    - ec2 create_tags: { Resources: ["${id}"], Tags: [{ Key: "aws:servicecatalog:applicationName", Value: shop }] }
  read: { ec2 describe_addresses: { AllocationIds: ["${id}"] } }
  gains: aws:servicecatalog

- name: Write an item to a table
  resource: aws_dynamodb_table.this["carts"]
  do:
    - dynamodb put_item: { TableName: "${name}", Item: { id: { S: cart-1 } } }
  read: *table
  gains: '"ItemCount":1'

- name: Upload an object
  resource: aws_s3_bucket.flow_logs
  do:
    - s3 put_object: { Bucket: "${bucket}", Key: flows/1.log, Body: accepted }
  read: { s3 list_objects_v2: { Bucket: "${bucket}" } }
  gains: flows/1.log

- name: Send a message
  resource: aws_sqs_queue.this["emails"]
  do:
    - sqs send_message: { QueueUrl: "${url}", MessageBody: hello }
  read: { sqs get_queue_attributes: { QueueUrl: "${url}", AttributeNames: [All] } }
  gains: '"ApproximateNumberOfMessages":"1"'

- name: A function opens a log stream
  resource: aws_cloudwatch_log_group.function["receipts"]
  do:
    - logs create_log_stream: { logGroupName: "${name}", logStreamName: first-run }
  read: { logs describe_log_streams: { logGroupName: "${name}" } }
  gains: first-run

- name: A customer signs up
  resource: aws_cognito_user_pool.customers
  do:
    - cognito-idp admin_create_user: { UserPoolId: "${id}", Username: customer-1 }
  read: { cognito-idp describe_user_pool: { UserPoolId: "${id}" } }
  gains: '"EstimatedNumberOfUsers":1'

- name: Store a value in a secret whose value no stack declares
  resource: aws_secretsmanager_secret.this["rotated"]
  do:
    - secretsmanager put_secret_value: { SecretId: "${id}", SecretString: planted-rotated-key }
  read: { secretsmanager get_secret_value: { SecretId: "${id}" } }
  gains: planted-rotated-key

- name: An alarm fires
  resource: aws_cloudwatch_metric_alarm.this["latency"]
  do:
    - cloudwatch set_alarm_state: { AlarmName: "${alarm_name}", StateValue: ALARM, StateReason: slow }
  read: { cloudwatch describe_alarms: { AlarmNames: ["${alarm_name}"] } }
  gains: '"StateValue":"ALARM"'

- name: Take a snapshot of a database
  resource: aws_db_instance.this["catalog"]
  do:
    - rds create_db_snapshot: { DBInstanceIdentifier: "${identifier}", DBSnapshotIdentifier: before-import }
  read: { rds describe_db_snapshots: { DBInstanceIdentifier: "${identifier}" } }
  gains: before-import

- name: Open a port and close it again
  resource: module.group["metrics"].aws_security_group.this
  do:
    - ec2 authorize_security_group_ingress: &ssh { GroupId: "${id}", IpProtocol: tcp, FromPort: 22, ToPort: 22, CidrIp: 0.0.0.0/0 }
    - ec2 revoke_security_group_ingress: *ssh
  read: { ec2 describe_security_groups: { GroupIds: ["${id}"] } }
  lacks: '"FromPort":22'

- name: Grant admin and take it back
  resource: aws_iam_user.this["analyst"]
  do:
    - iam attach_user_policy: &admin { UserName: "${name}", PolicyArn: "arn:aws:iam::aws:policy/AdministratorAccess" }
    - iam detach_user_policy: *admin
  read: { iam list_attached_user_policies: { UserName: "${name}" } }
  lacks: AdministratorAccess

- name: Change a parameter and change it back
  resource: aws_ssm_parameter.setting["page-size"]
  do:
    - ssm put_parameter: { Name: "${name}", Type: String, Value: "500", Overwrite: true }
    - ssm put_parameter: { Name: "${name}", Type: String, Value: "50", Overwrite: true }
  read: *parameter
  gains: '"Value":"50","Version":3'

- name: Raise a function's timeout and lower it again
  resource: aws_lambda_function.this["webhooks"]
  do:
    - lambda update_function_configuration: { FunctionName: "${function_name}", Timeout: 600 }
    - lambda update_function_configuration: { FunctionName: "${function_name}", Timeout: 3 }
  read: { lambda get_function_configuration: { FunctionName: "${function_name}" } }
  lacks: '"Timeout":600'
