variable "ami" { default = "ami-12c6146b" }

resource "aws_instance" "this" {
  for_each = toset(["bastion", "batch"])

  ami                     = var.ami
  instance_type           = "t3.small"
  subnet_id               = local.network.private_subnet_ids[0]
  vpc_security_group_ids  = [local.network.security_group_ids.bastion]
  iam_instance_profile    = each.key == "bastion" ? local.identity.bastion_profile : null
  disable_api_termination = true
  tags                    = { Name = each.key }

  metadata_options {
    http_endpoint = "enabled"
    http_tokens   = "required"
  }
}

resource "aws_launch_template" "workers" {
  provider      = aws.untagged
  name          = "workers"
  image_id      = var.ami
  instance_type = "t3.small"
}

resource "aws_autoscaling_group" "this" {
  for_each = toset(["workers", "renderers"])

  name                      = each.key
  min_size                  = 1
  max_size                  = 4
  desired_capacity          = 1
  vpc_zone_identifier       = local.network.private_subnet_ids
  wait_for_capacity_timeout = "0"

  launch_template {
    id      = aws_launch_template.workers.id
    version = "$Latest"
  }
}

resource "aws_lb" "web" {
  name                       = "shop"
  subnets                    = local.network.public_subnet_ids
  security_groups            = [local.network.security_group_ids.web]
  enable_deletion_protection = true
}

resource "aws_lb_target_group" "api" {
  name     = "api"
  port     = 8080
  protocol = "HTTP"
  vpc_id   = local.network.vpc_id

  health_check {
    path = "/healthz"
  }
}

resource "aws_lb_listener" "http" {
  load_balancer_arn = aws_lb.web.arn
  port              = 80
  protocol          = "HTTP"

  default_action {
    type             = "forward"
    target_group_arn = aws_lb_target_group.api.arn
  }
}

resource "aws_route53_zone" "main" {
  name = "shop.example.com"
}

resource "aws_route53_record" "this" {
  for_each = { www = "192.0.2.10", status = "192.0.2.11", mail = "192.0.2.12" }
  zone_id  = aws_route53_zone.main.zone_id
  name     = "${each.key}.shop.example.com"
  type     = "A"
  ttl      = 300
  records  = [each.value]
}
