variable "office" { default = "198.51.100.0/24" }

module "group" {
  source = "../modules/security-group"
  for_each = {
    web     = [for port in [80, 443] : { port = port, ipv4 = ["0.0.0.0/0"], ipv6 = ["::/0"] }]
    bastion = [{ port = 22, ipv4 = [var.office], ipv6 = [] }]
    admin   = [{ port = 8443, ipv4 = [var.office], ipv6 = [] }]
    legacy  = [{ port = 21, ipv4 = ["0.0.0.0/0"], ipv6 = [] }, { port = 990, ipv4 = [var.office], ipv6 = [] }]
    metrics = [{ port = 9090, ipv4 = [var.cidr, aws_vpc.tools.cidr_block], ipv6 = [] }]
  }

  name    = "shop-${each.key}"
  vpc_id  = aws_vpc.main.id
  ingress = each.value
}

resource "aws_default_security_group" "main" {
  vpc_id = aws_vpc.main.id
}

resource "aws_security_group" "db" {
  name   = "shop-db"
  vpc_id = aws_vpc.main.id
}

resource "aws_security_group_rule" "db_from_bastion" {
  type                     = "ingress"
  security_group_id        = aws_security_group.db.id
  protocol                 = "tcp"
  from_port                = 5432
  to_port                  = 5432
  source_security_group_id = module.group["bastion"].id
}

resource "aws_security_group" "cache" {
  name   = "shop-cache"
  vpc_id = aws_vpc.main.id
}

resource "aws_vpc_security_group_ingress_rule" "cache" {
  for_each          = aws_subnet.private
  security_group_id = aws_security_group.cache.id
  ip_protocol       = "tcp"
  from_port         = 6379
  to_port           = 6379
  cidr_ipv4         = each.value.cidr_block
}

resource "aws_security_group" "search" {
  name   = "shop-search"
  vpc_id = aws_vpc.main.id
}

resource "aws_vpc_security_group_ingress_rule" "search" {
  security_group_id = aws_security_group.search.id
  ip_protocol       = "tcp"
  from_port         = 9200
  to_port           = 9200
  cidr_ipv4         = var.cidr
}

resource "aws_security_group" "workers" {
  name   = "shop-workers"
  vpc_id = aws_vpc.main.id
}

resource "aws_vpc_security_group_egress_rule" "workers" {
  for_each          = { https = 443, smtp = 587 }
  security_group_id = aws_security_group.workers.id
  ip_protocol       = "tcp"
  from_port         = each.value
  to_port           = each.value
  cidr_ipv4         = var.cidr
}

# Its rules are declared by the stacks that use it.
resource "aws_security_group" "shared" {
  name   = "shop-shared"
  vpc_id = aws_vpc.main.id
}

resource "aws_ec2_managed_prefix_list" "partners" {
  name           = "partners"
  address_family = "IPv4"
  max_entries    = 10

  entry {
    cidr        = "192.0.2.0/25"
    description = "warehouse"
  }
}

resource "aws_network_acl" "public" {
  vpc_id     = aws_vpc.main.id
  subnet_ids = [for subnet in aws_subnet.public : subnet.id]

  dynamic "ingress" {
    for_each = { 100 = 80, 110 = 443 }
    content {
      rule_no    = ingress.key
      action     = "allow"
      protocol   = "tcp"
      cidr_block = "0.0.0.0/0"
      from_port  = ingress.value
      to_port    = ingress.value
    }
  }

  egress {
    rule_no    = 100
    action     = "allow"
    protocol   = "-1"
    cidr_block = "0.0.0.0/0"
    from_port  = 0
    to_port    = 0
  }
}

resource "aws_network_acl" "private" {
  vpc_id     = aws_vpc.main.id
  subnet_ids = [for subnet in aws_subnet.private : subnet.id]
}

resource "aws_network_acl_rule" "private" {
  for_each = {
    blocked = { number = 50, action = "deny", cidr = "203.0.113.0/24" }
    vpc     = { number = 100, action = "allow", cidr = var.cidr }
  }

  network_acl_id = aws_network_acl.private.id
  rule_number    = each.value.number
  rule_action    = each.value.action
  protocol       = "tcp"
  cidr_block     = each.value.cidr
  from_port      = 0
  to_port        = 65535
}

output "security_group_ids" {
  value = merge(
    { for name, group in module.group : name => group.id },
    { db = aws_security_group.db.id, shared = aws_security_group.shared.id, workers = aws_security_group.workers.id },
  )
}
