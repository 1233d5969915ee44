variable "names" {
  type    = list(string)
  default = ["b", "a", 1]
}

variable "none" {
  type    = list(string)
  default = []
}

variable "ports" {
  type    = map(number)
  default = { http = "80", https = 443 }
}

variable "tags" {
  type    = map(string)
  default = { team = "pay" }
}

variable "rules" {
  type = set(object({
    port  = number
    note  = optional(string)
    cidrs = optional(list(string), ["10.0.0.0/8"])
    limit = optional(object({ rate = optional(number, 5) }), {})
  }))
  default = [{ port = 443, extra = true }, { port = "80", note = "plain", cidrs = null }, { port = 9 }, { port = 9 }]
}

variable "mixed" {
  type    = map(any)
  default = { a = 1, b = "two" }
}

variable "pair" {
  type    = tuple([string, bool])
  default = [1, "true"]
}

variable "nothing" {
  type    = string
  default = null
}

locals {
  people = [{ name = "a", pets = [{ kind = "cat" }, { kind = "dog" }] }, { name = "b", pets = [{ kind = "eel" }] }]
}
