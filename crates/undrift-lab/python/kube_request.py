"""Sends one request to the lab's API server, and prints the answer. Fails on an error status."""

import http.client
import ssl
import sys


def main(port: str, certificate: str, token: str, method: str, path: str, body: str) -> int:
    context = ssl.create_default_context(cafile=certificate)
    # The API server's own authority lacks extensions that Python 3.13 began to ask for.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    connection = http.client.HTTPSConnection("127.0.0.1", int(port), context=context, timeout=60)
    kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
    headers = {"Authorization": f"Bearer {token}", "Content-Type": kind}
    connection.request(method, path, body.encode(), headers)
    response = connection.getresponse()
    sys.stdout.buffer.write(response.read())
    return 0 if response.status < 300 else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
