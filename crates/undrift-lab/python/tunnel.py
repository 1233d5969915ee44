"""An HTTPS proxy that ends TLS and passes the plain traffic to ports on loopback.

Arguments: the port to listen on, then HOST=PORT for each route. The certificate and
its key are written to the working directory.
"""

import contextlib
import select
import socket
import socketserver
import ssl
import sys
from datetime import datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa


def make_context(hosts: list[str]) -> ssl.SSLContext:
    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    name = x509.Name.from_rfc4514_string("CN=undrift lab")
    now = datetime.now().astimezone()
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1)
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=1))
        .add_extension(x509.SubjectAlternativeName(map(x509.DNSName, hosts)), False)
        .sign(key, hashes.SHA256())
    )
    pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    Path("certificate.pem").write_bytes(certificate.public_bytes(pem))
    Path("key.pem").write_bytes(key.private_bytes(pem, form, serialization.NoEncryption()))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("certificate.pem", "key.pem")
    return context


def relay(client: ssl.SSLSocket, server: socket.socket) -> None:
    # A read is larger than any TLS record, so nothing waits in a buffer unseen.
    while True:
        for source in select.select([client, server], [], [])[0]:
            data = source.recv(1 << 16)
            if not data:
                return
            (server if source is client else client).sendall(data)


def main() -> None:
    routes = dict(route.split("=") for route in sys.argv[2:])
    context = make_context(list(routes))

    class Handler(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            target = self.rfile.readline().decode().removeprefix("CONNECT ")
            while self.rfile.readline().strip():
                pass
            port = routes.get(target.partition(":")[0])
            if port is None:
                self.wfile.write(b"HTTP/1.1 403 Forbidden\r\n\r\n")
                return
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            with (
                contextlib.suppress(OSError),
                context.wrap_socket(self.connection, server_side=True) as client,
                socket.create_connection(("127.0.0.1", int(port))) as server,
            ):
                relay(client, server)

    address = ("127.0.0.1", int(sys.argv[1]))
    with socketserver.ThreadingTCPServer(address, Handler) as proxy:
        print("listening", flush=True)
        proxy.serve_forever()


main()
