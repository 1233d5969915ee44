terraform {
  required_providers {
    aws = { source = "hashicorp/aws" }
  }
  backend "local" {}
}

provider "aws" {
  region            = "us-east-1"
  s3_use_path_style = true

  default_tags {
    tags = { team = "storage", environment = "prod", managed-by = "terraform" }
  }
}

# For the types whose tags moto does not keep.
provider "aws" {
  alias             = "untagged"
  region            = "us-east-1"
  s3_use_path_style = true
}

data "terraform_remote_state" "network" {
  backend = "local"
  config  = { path = "../network/terraform.tfstate" }
}

data "terraform_remote_state" "identity" {
  backend = "local"
  config  = { path = "../identity/terraform.tfstate" }
}

data "aws_caller_identity" "current" {}

locals {
  network  = data.terraform_remote_state.network.outputs
  identity = data.terraform_remote_state.identity.outputs
  account  = "arn:aws:iam::${data.aws_caller_identity.current.account_id}:root"
}
