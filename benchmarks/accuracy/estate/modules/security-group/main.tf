variable "name" { type = string }
variable "vpc_id" { type = string }

variable "ingress" {
  type = list(object({
    port = number
    ipv4 = optional(list(string), [])
    ipv6 = optional(list(string), [])
  }))
}

resource "aws_security_group" "this" {
  name   = var.name
  vpc_id = var.vpc_id
  tags   = { Name = var.name }

  dynamic "ingress" {
    for_each = var.ingress
    content {
      protocol         = "tcp"
      from_port        = ingress.value.port
      to_port          = ingress.value.port
      cidr_blocks      = ingress.value.ipv4
      ipv6_cidr_blocks = ingress.value.ipv6
    }
  }

  egress {
    protocol    = "-1"
    from_port   = 0
    to_port     = 0
    cidr_blocks = ["0.0.0.0/0"]
  }
}

output "id" { value = aws_security_group.this.id }
