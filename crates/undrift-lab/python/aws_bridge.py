"""Makes boto3 calls for the lab: one JSON request a line in, one JSON reply a line out.

The only argument is the endpoint. The bridge ends when its input closes.
"""

import datetime
import functools
import json
import sys
from typing import Any

import boto3
from botocore.config import Config

CONFIG = Config(
    inject_host_prefix=False,
    read_timeout=180,
    retries={"total_max_attempts": 1},
    s3={"addressing_style": "path"},
)


@functools.cache
def client(service: str, region: str, account: str | None) -> Any:
    """A client in moto's default account, or in another through an assumed role."""
    keys = {"AccessKeyId": "by-hand", "SecretAccessKey": "fake"}
    if account is not None:
        role = f"arn:aws:iam::{account}:role/by-hand"
        session = client("sts", region, None).assume_role(RoleArn=role, RoleSessionName="lab")
        keys = session["Credentials"]
    return boto3.client(
        service,
        region_name=region,
        endpoint_url=sys.argv[1],
        aws_access_key_id=keys["AccessKeyId"],
        aws_secret_access_key=keys["SecretAccessKey"],
        aws_session_token=keys.get("SessionToken"),
        config=CONFIG,
    )


def as_text(value: Any) -> str:
    """Spells the times, blobs and streams that JSON has no form for."""
    if isinstance(value, datetime.datetime):
        return value.isoformat()
    blob: bytes = value if isinstance(value, bytes) else value.read()
    return blob.decode(errors="replace")


def answer(request: dict[str, Any]) -> str:
    try:
        target = client(request["service"], request["region"], request["account"])
        result = getattr(target, request["operation"])(**request["parameters"])
        result.pop("ResponseMetadata", None)
        return json.dumps({"result": result}, default=as_text)
    except Exception as error:  # noqa: BLE001 (every failure belongs to the caller)
        return json.dumps({"error": f"{type(error).__name__}: {error}"})


if __name__ == "__main__":
    for line in sys.stdin:
        print(answer(json.loads(line)), flush=True)
