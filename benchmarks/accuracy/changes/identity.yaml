# Real changes to the identity stack. docs/accuracy.md explains the fields.

- name: Attach AdministratorAccess to a role
  resource: module.role["api"].aws_iam_role.this
  do:
    - iam attach_role_policy: { RoleName: "${name}", PolicyArn: &admin "arn:aws:iam::aws:policy/AdministratorAccess" }
  read: &attached { iam list_attached_role_policies: { RoleName: "${name}" } }
  gains: AdministratorAccess
  says: [AdministratorAccess]
  rank: high
  child: true

- name: Put an inline admin policy on a role
  resource: module.role["worker"].aws_iam_role.this
  do:
    - iam put_role_policy:
        RoleName: ${name}
        PolicyName: unblock
        PolicyDocument: &everything '{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"*","Resource":"*"}]}'
  read: &inline { iam list_role_policies: { RoleName: "${name}" } }
  gains: unblock
  says: [unblock]
  rank: high
  child: true

- name: Attach a read-only policy to a role whose policies other stacks declare
  resource: module.role["shared"].aws_iam_role.this
  do:
    - iam attach_role_policy: { RoleName: "${name}", PolicyArn: "arn:aws:iam::aws:policy/AmazonS3ReadOnlyAccess" }
  read: *attached
  gains: AmazonS3ReadOnlyAccess
  says: [AmazonS3ReadOnlyAccess]
  child: true

- name: Widen a declared inline policy to all of IAM
  resource: module.role["workflow"].aws_iam_role_policy.this["invoke"]
  or: ['module.role["workflow"].aws_iam_role.this']
  do:
    - iam put_role_policy:
        RoleName: ${role}
        PolicyName: ${name}
        PolicyDocument: '{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":["lambda:InvokeFunction","iam:*"],"Resource":"*"}]}'
  read: &role-policy { iam get_role_policy: { RoleName: "${role}", PolicyName: "${name}" } }
  gains: "iam:*"
  says: ["iam:*"]
  rank: high

- name: Take an action out of an inline policy
  resource: module.role["exporter"].aws_iam_role_policy.this["export"]
  or: ['module.role["exporter"].aws_iam_role.this']
  do:
    - iam put_role_policy:
        RoleName: ${role}
        PolicyName: ${name}
        PolicyDocument: '{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":["s3:GetObject"],"Resource":"*"}]}'
  read: *role-policy
  loses: s3:DeleteObject
  says: ["s3:DeleteObject"]
  rank: low

- name: Detach a declared policy from a role
  resource: module.role["bastion"].aws_iam_role_policy_attachment.this["AmazonSSMManagedInstanceCore"]
  or: ['module.role["bastion"].aws_iam_role.this']
  do:
    - iam detach_role_policy: { RoleName: "${role}", PolicyArn: "${policy_arn}" }
  read: { iam list_attached_role_policies: { RoleName: "${role}" } }
  loses: AmazonSSMManagedInstanceCore
  says: [deleted, AmazonSSMManagedInstanceCore]

- name: Attach IAMFullAccess to a role with exclusive attachments
  resource: aws_iam_role.deploy
  or: [aws_iam_role_policy_attachments_exclusive.deploy]
  do:
    - iam attach_role_policy: { RoleName: "${name}", PolicyArn: "arn:aws:iam::aws:policy/IAMFullAccess" }
  read: *attached
  gains: IAMFullAccess
  says: [IAMFullAccess]
  rank: high
  child: true

- name: Put an inline policy on a role with exclusive inline policies
  resource: aws_iam_role.deploy
  or: [aws_iam_role_policies_exclusive.deploy]
  do:
    - iam put_role_policy:
        RoleName: ${name}
        PolicyName: invalidate
        PolicyDocument: '{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"cloudfront:CreateInvalidation","Resource":"*"}]}'
  read: *inline
  gains: invalidate
  says: [invalidate]
  child: true

- name: Put an inline policy on a role with inline blocks
  resource: aws_iam_role.cron
  do:
    - iam put_role_policy:
        RoleName: ${name}
        PolicyName: peek
        PolicyDocument: '{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"secretsmanager:GetSecretValue","Resource":"*"}]}'
  read: *inline
  gains: peek
  says: [peek]
  child: true

- name: Let any repository assume the deploy role
  resource: aws_iam_role.deploy
  do:
    - iam update_assume_role_policy:
        RoleName: ${name}
        PolicyDocument: >-
          {"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"sts:AssumeRoleWithWebIdentity",
          "Principal":{"Federated":"${arn of aws_iam_openid_connect_provider.ci}"}}]}
  read: &role { iam get_role: { RoleName: "${name}" } }
  loses: refs/heads/main
  says: [refs/heads/main]
  rank: high

- name: Let anyone assume a role
  resource: aws_iam_role.partner["support"]
  do:
    - iam update_assume_role_policy:
        RoleName: ${name}
        PolicyDocument: '{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"sts:AssumeRole","Principal":{"AWS":"*"}}]}'
  read: *role
  gains: '"AWS":"*"'
  says: [assume_role_policy]
  rank: high

- name: Trust a third account
  resource: aws_iam_role.partner["billing"]
  do:
    - iam update_assume_role_policy:
        RoleName: ${name}
        PolicyDocument: >-
          {"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"sts:AssumeRole",
          "Principal":{"AWS":["arn:aws:iam::111122223333:root","arn:aws:iam::444455556666:root","arn:aws:iam::999988887777:root"]},
          "Condition":{"Bool":{"aws:MultiFactorAuthPresent":"true"}}}]}
  read: *role
  gains: "999988887777"
  says: ["999988887777"]

- name: Remove a permissions boundary
  resource: aws_iam_role.partner["vendor"]
  do:
    - iam delete_role_permissions_boundary: { RoleName: "${name}" }
  read: *role
  loses: shop-boundary
  says: [permissions_boundary]

- name: Lengthen a role's sessions
  resource: aws_iam_role.partner["vendor"]
  do:
    - iam update_role: { RoleName: "${name}", MaxSessionDuration: 43200 }
  read: *role
  gains: "43200"
  says: ["43200"]

- name: Publish an admin version of a managed policy
  resource: aws_iam_policy.logs
  do:
    - iam create_policy_version: { PolicyArn: "${arn}", SetAsDefault: true, PolicyDocument: *everything }
  read: &policy { iam get_policy: { PolicyArn: "${arn}" } }
  gains: '"DefaultVersionId":"v2"'
  says: [policy]
  rank: high

- name: Drop the deny from a boundary policy
  resource: aws_iam_policy.boundary
  do:
    - iam create_policy_version: { PolicyArn: "${arn}", SetAsDefault: true, PolicyDocument: *everything }
  read: *policy
  gains: '"DefaultVersionId":"v2"'
  says: [deny]
  rank: high

- name: Attach AdministratorAccess to a user
  resource: aws_iam_user.this["ci"]
  do:
    - iam attach_user_policy: { UserName: "${name}", PolicyArn: *admin }
  read: { iam list_attached_user_policies: { UserName: "${name}" } }
  gains: AdministratorAccess
  says: [AdministratorAccess]
  rank: high
  child: true

- name: Put an inline admin policy on a user
  resource: aws_iam_user.this["backup"]
  do:
    - iam put_user_policy: { UserName: "${name}", PolicyName: restore, PolicyDocument: *everything }
  read: { iam list_user_policies: { UserName: "${name}" } }
  gains: restore
  says: [restore]
  rank: high
  child: true

- name: Attach AdministratorAccess to a group
  resource: aws_iam_group.this["developers"]
  do:
    - iam attach_group_policy: { GroupName: "${name}", PolicyArn: *admin }
  read: { iam list_attached_group_policies: { GroupName: "${name}" } }
  gains: AdministratorAccess
  says: [AdministratorAccess]
  rank: high
  child: true

- name: Put an inline policy on a group
  resource: aws_iam_group.this["finance"]
  do:
    - iam put_group_policy:
        GroupName: ${name}
        PolicyName: statements
        PolicyDocument: '{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"s3:GetObject","Resource":"arn:aws:s3:::shop-invoices/*"}]}'
  read: { iam list_group_policies: { GroupName: "${name}" } }
  gains: statements
  says: [statements]
  child: true

- name: Add a user to the group that holds AdministratorAccess
  resource: aws_iam_group.this["admins"]
  or: ['aws_iam_user.this["contractor"]']
  do:
    - iam add_user_to_group: { GroupName: "${name}", UserName: contractor }
  read: &members { iam get_group: { GroupName: "${name}" } }
  gains: contractor
  says: [contractor, admins]
  rank: high
  child: true

- name: Add a user whom no stack declares to a group with a declared member list
  resource: aws_iam_group.this["analysts"]
  or: [aws_iam_group_membership.analysts]
  do:
    - iam create_user: { UserName: intern }
    - iam add_user_to_group: { GroupName: "${name}", UserName: intern }
  read: *members
  gains: intern
  says: [intern]
  child: true

- name: Reactivate an access key
  resource: aws_iam_access_key.this["contractor"]
  do:
    - iam update_access_key: { UserName: "${user}", AccessKeyId: "${id}", Status: Active }
  read: { iam list_access_keys: { UserName: "${user}" } }
  gains: '"Status":"Active"'
  says: [status]

- name: Shorten the minimum password
  resource: aws_iam_account_password_policy.this
  do:
    - iam update_account_password_policy: { MinimumPasswordLength: 8, RequireSymbols: true, RequireNumbers: true, AllowUsersToChangePassword: true }
  read: { iam get_account_password_policy: {} }
  gains: '"MinimumPasswordLength":8'
  says: [minimum_password_length]

- name: Tag a user
  resource: aws_iam_user.this["oncall"]
  do:
    - iam tag_user: { UserName: "${name}", Tags: [{ Key: rota, Value: weekend }] }
  read: { iam list_user_tags: { UserName: "${name}" } }
  gains: weekend
  says: [weekend]
  rank: low
