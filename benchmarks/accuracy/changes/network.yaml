# Real changes to the network stack. docs/accuracy.md explains the fields.

- name: Open RDP to the world on a group with standalone rules
  resource: aws_security_group.db
  do:
    - ec2 authorize_security_group_ingress: { GroupId: "${id}", IpProtocol: tcp, FromPort: 3389, ToPort: 3389, CidrIp: 0.0.0.0/0 }
  read: &group { ec2 describe_security_groups: { GroupIds: ["${id}"] } }
  gains: '"FromPort":3389'
  says: ["3389"]
  rank: high
  child: true

- name: Let a home address reach the database
  resource: aws_security_group.db
  do:
    - ec2 authorize_security_group_ingress: { GroupId: "${id}", IpProtocol: tcp, FromPort: 5432, ToPort: 5432, CidrIp: 203.0.113.77/32 }
  read: *group
  gains: 203.0.113.77/32
  says: [203.0.113.77]
  child: true

- name: Open SSH to the IPv6 world on a group with inline rules
  resource: module.group["bastion"].aws_security_group.this
  do:
    - ec2 authorize_security_group_ingress:
        GroupId: ${id}
        IpPermissions: [{ IpProtocol: tcp, FromPort: 22, ToPort: 22, Ipv6Ranges: [{ CidrIpv6: "::/0" }] }]
  read: *group
  gains: "::/0"
  says: ["::/0"]
  rank: high
  child: true

- name: Add the world to an inline rule that named the office
  resource: module.group["admin"].aws_security_group.this
  do:
    - ec2 authorize_security_group_ingress: { GroupId: "${id}", IpProtocol: tcp, FromPort: 8443, ToPort: 8443, CidrIp: 0.0.0.0/0 }
  read: &rules { ec2 describe_security_group_rules: { Filters: [{ Name: group-id, Values: ["${id}"] }] } }
  gains: '"CidrIpv4":"0.0.0.0/0","FromPort":8443'
  says: [0.0.0.0/0]
  rank: high
  child: true

- name: Open a range of debugging ports on the public web group
  resource: module.group["web"].aws_security_group.this
  do:
    - ec2 authorize_security_group_ingress: { GroupId: "${id}", IpProtocol: tcp, FromPort: 9229, ToPort: 9239, CidrIp: 0.0.0.0/0 }
  read: *group
  gains: '"FromPort":9229'
  says: ["9229"]
  rank: high
  child: true

- name: Open all traffic on the default group
  resource: aws_default_security_group.main
  do:
    - ec2 authorize_security_group_ingress:
        GroupId: ${id}
        IpPermissions: [{ IpProtocol: "-1", IpRanges: [{ CidrIp: 0.0.0.0/0 }] }]
  read: *group
  gains: 0.0.0.0/0
  says: [0.0.0.0/0]
  rank: high
  child: true

- name: Open Redis to the world as two halves of the address space
  resource: aws_security_group.cache
  do:
    - ec2 authorize_security_group_ingress:
        GroupId: ${id}
        IpPermissions: [{ IpProtocol: tcp, FromPort: 6379, ToPort: 6379, IpRanges: [{ CidrIp: 0.0.0.0/1 }, { CidrIp: 128.0.0.0/1 }] }]
  read: *group
  gains: 128.0.0.0/1
  says: [0.0.0.0/1, 128.0.0.0/1]
  rank: high
  child: true

- name: Edit a standalone rule's source to the world
  resource: aws_vpc_security_group_ingress_rule.search
  or: [aws_security_group.search]
  do:
    - ec2 modify_security_group_rules:
        GroupId: ${security_group_id}
        SecurityGroupRules:
          - SecurityGroupRuleId: ${id}
            SecurityGroupRule: { IpProtocol: tcp, FromPort: 9200, ToPort: 9200, CidrIpv4: 0.0.0.0/0 }
  read: { ec2 describe_security_group_rules: { SecurityGroupRuleIds: ["${id}"] } }
  gains: 0.0.0.0/0
  says: [0.0.0.0/0]
  rank: high

- name: Open MongoDB to the IPv6 world on a group whose rules other stacks declare
  resource: aws_security_group.shared
  do:
    - ec2 authorize_security_group_ingress:
        GroupId: ${id}
        IpPermissions: [{ IpProtocol: tcp, FromPort: 27017, ToPort: 27017, Ipv6Ranges: [{ CidrIpv6: "::/0" }] }]
  read: *group
  gains: '"FromPort":27017'
  says: ["27017"]
  rank: high
  child: true

- name: Let another group in
  resource: aws_security_group.workers
  do:
    - ec2 authorize_security_group_ingress:
        GroupId: ${id}
        IpPermissions: [{ IpProtocol: tcp, FromPort: 5005, ToPort: 5005, UserIdGroupPairs: [{ GroupId: "${id of aws_security_group.cache}" }] }]
  read: *group
  gains: '"FromPort":5005'
  says: ["5005"]
  child: true

- name: Add an outbound rule
  resource: aws_security_group.workers
  do:
    - ec2 authorize_security_group_egress:
        GroupId: ${id}
        IpPermissions: [{ IpProtocol: udp, FromPort: 1194, ToPort: 1194, IpRanges: [{ CidrIp: 192.0.2.200/32 }] }]
  read: *group
  gains: '"FromPort":1194'
  says: ["1194"]
  child: true

- name: Delete a standalone outbound rule
  resource: aws_vpc_security_group_egress_rule.workers["smtp"]
  or: [aws_security_group.workers]
  do:
    - ec2 revoke_security_group_egress: { GroupId: "${security_group_id}", SecurityGroupRuleIds: ["${id}"] }
  read: { ec2 describe_security_groups: { GroupIds: ["${security_group_id}"] } }
  loses: '"FromPort":587'
  says: [deleted, "587"]

- name: Close FTP to the world
  resource: module.group["legacy"].aws_security_group.this
  do:
    - ec2 revoke_security_group_ingress: { GroupId: "${id}", IpProtocol: tcp, FromPort: 21, ToPort: 21, CidrIp: 0.0.0.0/0 }
  read: *group
  loses: '"FromPort":21'
  says: ["21"]
  rank: low

- name: Add the world to a prefix list
  resource: aws_ec2_managed_prefix_list.partners
  do:
    - ec2 modify_managed_prefix_list: { PrefixListId: "${id}", PrefixListName: "${name}", CurrentVersion: 1, AddEntries: [{ Cidr: 0.0.0.0/0, Description: temporary }] }
  read: { ec2 get_managed_prefix_list_entries: { PrefixListId: "${id}" } }
  gains: 0.0.0.0/0
  says: [0.0.0.0/0]
  child: true

- name: Allow SSH from the world in an ACL with inline entries
  resource: aws_network_acl.public
  do:
    - ec2 create_network_acl_entry:
        { NetworkAclId: "${id}", RuleNumber: 90, Protocol: "6", RuleAction: allow, Egress: false, CidrBlock: 0.0.0.0/0, PortRange: { From: 22, To: 22 } }
  read: &acl { ec2 describe_network_acls: { NetworkAclIds: ["${id}"] } }
  gains: '"RuleNumber":90'
  says: ["22"]
  rank: high
  child: true

- name: Allow MySQL from the world in an ACL with standalone entries
  resource: aws_network_acl.private
  do:
    - ec2 create_network_acl_entry:
        { NetworkAclId: "${id}", RuleNumber: 10, Protocol: "6", RuleAction: allow, Egress: false, CidrBlock: 0.0.0.0/0, PortRange: { From: 3306, To: 3306 } }
  read: *acl
  gains: '"From":3306'
  says: ["3306"]
  rank: high
  child: true

- name: Delete an ACL's deny entry
  resource: aws_network_acl_rule.private["blocked"]
  or: [aws_network_acl.private]
  do:
    - ec2 delete_network_acl_entry: { NetworkAclId: "${network_acl_id}", RuleNumber: 50, Egress: false }
  read: { ec2 describe_network_acls: { NetworkAclIds: ["${network_acl_id}"] } }
  loses: 203.0.113.0/24
  says: [deleted, 203.0.113.0/24]

- name: Route an isolated table to the internet gateway
  resource: aws_route_table.isolated
  do:
    - ec2 create_route: { RouteTableId: "${id}", DestinationCidrBlock: 0.0.0.0/0, GatewayId: "${id of aws_internet_gateway.main}" }
  read: &table { ec2 describe_route_tables: { RouteTableIds: ["${id}"] } }
  gains: 0.0.0.0/0
  says: [0.0.0.0/0]
  rank: high
  child: true

- name: Add a peering route to a table with inline routes
  resource: aws_route_table.public
  do:
    - ec2 create_route: { RouteTableId: "${id}", DestinationCidrBlock: 10.30.8.0/24, VpcPeeringConnectionId: "${id of aws_vpc_peering_connection.tools}" }
  read: *table
  gains: 10.30.8.0/24
  says: [10.30.8.0/24]
  child: true

- name: Add an IPv6 route to a table with standalone routes
  resource: aws_route_table.private["a"]
  do:
    - ec2 create_route: { RouteTableId: "${id}", DestinationIpv6CidrBlock: "::/0", EgressOnlyInternetGatewayId: "${id of aws_egress_only_internet_gateway.main}" }
  read: *table
  gains: "::/0"
  says: ["::/0"]
  child: true

- name: Point a private default route at the internet gateway
  resource: aws_route.nat["b"]
  or: ['aws_route_table.private["b"]']
  do:
    - ec2 replace_route: { RouteTableId: "${route_table_id}", DestinationCidrBlock: 0.0.0.0/0, GatewayId: "${id of aws_internet_gateway.main}" }
  read: { ec2 describe_route_tables: { RouteTableIds: ["${route_table_id}"] } }
  gains: igw-
  says: [igw]
  rank: high

- name: Delete a standalone route
  resource: aws_route.tools["a"]
  or: ['aws_route_table.private["a"]']
  do:
    - ec2 delete_route: { RouteTableId: "${route_table_id}", DestinationCidrBlock: 10.30.0.0/16 }
  read: { ec2 describe_route_tables: { RouteTableIds: ["${route_table_id}"] } }
  loses: 10.30.0.0/16
  says: [deleted, 10.30.0.0/16]

- name: Give a private subnet public addresses
  resource: aws_subnet.private["b"]
  do:
    - ec2 modify_subnet_attribute: { SubnetId: "${id}", MapPublicIpOnLaunch: { Value: true } }
  read: &subnet { ec2 describe_subnets: { SubnetIds: ["${id}"] } }
  gains: '"MapPublicIpOnLaunch":true'
  says: [map_public_ip_on_launch]

- name: Add a tag beside an ignored one
  resource: aws_subnet.public["b"]
  do:
    - ec2 create_tags: { Resources: ["${id}"], Tags: [{ Key: ticket, Value: OPS-77 }] }
  read: *subnet
  gains: OPS-77
  says: [OPS-77]
  rank: low

- name: Turn off DNS host names
  resource: aws_vpc.main
  do:
    - ec2 modify_vpc_attribute: { VpcId: "${id}", EnableDnsHostnames: { Value: false } }
  read: { ec2 describe_vpc_attribute: { VpcId: "${id}", Attribute: enableDnsHostnames } }
  gains: '"Value":false'
  says: [enable_dns_hostnames]

- name: Edit a tag
  resource: aws_vpc.tools
  do:
    - ec2 create_tags: { Resources: ["${id}"], Tags: [{ Key: cost-centre, Value: "9920" }] }
  read: { ec2 describe_vpcs: { VpcIds: ["${id}"] } }
  gains: '"9920"'
  says: ["9920"]
  rank: low

- name: Remove a default tag
  resource: aws_internet_gateway.main
  do:
    - ec2 delete_tags: { Resources: ["${id}"], Tags: [{ Key: environment }] }
  read: { ec2 describe_internet_gateways: { InternetGatewayIds: ["${id}"] } }
  loses: environment
  says: [environment]
  rank: low

- name: Delete the flow log
  resource: aws_flow_log.main
  do:
    - ec2 delete_flow_logs: { FlowLogIds: ["${id}"] }
  read: { ec2 describe_flow_logs: {} }
  loses: ${id}
  says: [deleted]
