"""nginx serving a folder on each of several loopback addresses."""

import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_CONFIG = """
daemon off; master_process off; pid nginx.pid; error_log error.log;
events {{ worker_connections 4096; }}
http {{
    types {{ text/html html; text/javascript js; text/css css; }}
    default_type application/octet-stream;
    log_format timed "$msec $server_protocol"; access_log {log};
    log_not_found off; sendfile on; keepalive_requests 100000; gzip_static on;
    client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t;
    uwsgi_temp_path t; scgi_temp_path t;
    {tls}
    {servers}
}}
"""


def find_nginx() -> str | None:
    return shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_for_port(address: str, port: int, process: subprocess.Popen, seconds: float = 30) -> None:
    deadline = time.monotonic() + seconds
    while process.poll() is None and time.monotonic() < deadline:
        try:
            socket.create_connection((address, port)).close()
            return
        except OSError:
            time.sleep(0.05)
    raise RuntimeError(f"{process.args} did not start listening on {address}:{port}")


@contextmanager
def serve_folders(
    folders: list[Path],
    ca_file: Path | None = None,
    *,
    http2: bool = False,
    log: Path | None = None,
) -> Iterator[list[str]]:
    """Yields each folder's origin. With `ca_file` it speaks HTTPS, and writes its CA there."""
    addresses = [f"127.0.1.{number}" for number in range(1, len(folders) + 1)]
    port = free_port()
    with tempfile.TemporaryDirectory() as prefix:
        tls = _make_certificate(addresses, ca_file, Path(prefix)) if ca_file else ""
        options = "ssl http2" if http2 else "ssl" if tls else ""
        servers = "\n".join(
            f'server {{ listen {address}:{port} {options}; root "{folder}"; }}'
            for address, folder in zip(addresses, folders, strict=True)
        )
        config = _CONFIG.format(tls=tls, servers=servers, log=f'"{log}" timed' if log else "off")
        Path(prefix, "nginx.conf").write_text(config)
        server = subprocess.Popen([find_nginx(), "-p", prefix, "-c", "nginx.conf", "-e", "stderr"])
        try:
            wait_for_port(addresses[-1], port, server)
            yield [f"http{'s' if tls else ''}://{address}:{port}" for address in addresses]
        finally:
            server.terminate()
            server.wait()


def _make_certificate(addresses: list[str], ca_file: Path, prefix: Path) -> str:
    import trustme

    authority = trustme.CA()
    authority.cert_pem.write_to_path(ca_file)
    authority.issue_cert(*addresses).private_key_and_cert_chain_pem.write_to_path(
        prefix / "tls.pem"
    )
    return "ssl_certificate tls.pem; ssl_certificate_key tls.pem; ssl_protocols TLSv1.2 TLSv1.3;"
