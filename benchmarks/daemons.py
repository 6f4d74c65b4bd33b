"""Real servers on loopback, which can be killed and started again: S3, and a Dask cluster."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx

from benchmarks.nginx import free_port


def find_server(name: str) -> str | None:
    folder = os.environ.get("NUTCHPY_SERVERS")
    return shutil.which(name, path=f"{folder}/bin" if folder else None)


class Daemon:
    user = None

    def __init__(self):
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp())
        self.environment = dict(os.environ)
        self.process = None

    def start(self):
        if self.process:
            return self
        with (self.folder / "output").open("ab") as log:
            self.process = subprocess.Popen(
                list(map(str, self.command())),
                stdout=log,
                stderr=log,
                cwd=self.folder,
                env=self.environment,
                user=self.user,
                start_new_session=True,
            )
        deadline = time.monotonic() + 180
        while not (self._is_listening() and self.is_ready()):
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{type(self).__name__} did not start: {self.output[-3000:]}")
            time.sleep(0.1)
        return self

    @property
    def output(self) -> str:
        return (self.folder / "output").read_text(errors="replace")

    def is_ready(self) -> bool:
        return True

    def signal(self, number: int) -> None:
        """To it and all its children."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def kill(self) -> None:
        if self.process:
            self.signal(signal.SIGKILL)
            self.process.wait()
            self.process = None

    def close(self) -> None:
        self.kill()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _is_listening(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class S3(Daemon):
    """SeaweedFS, with a bucket `crawls`."""

    def __init__(self):
        super().__init__()
        self._metrics_port = free_port()
        login = {"accessKey": "tester", "secretKey": "not-a-secret"}
        identity = {"name": "tester", "credentials": [login], "actions": ["Admin"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        self.variables = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port}",
            "AWS_ACCESS_KEY_ID": login["accessKey"],
            "AWS_SECRET_ACCESS_KEY": login["secretKey"],
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }
        self.environment |= self.variables

    def command(self):
        parts = ("master", "volume", "filer")
        ports = [f"{part}.port" for part in parts] + [
            f"{part}.port.grpc" for part in (*parts, "s3")
        ]
        options = f"""
            -dir=. -ip=127.0.0.1 -master.telemetry=false -master.volumeSizeLimitMB=1000
            -volume.max=100 -volume.minFreeSpace=0 -s3 -s3.config=s3.json -s3.port={self.port}
            -s3.port.iceberg=0 -metricsPort={self._metrics_port} -metricsIp=127.0.0.1
        """.split()
        options += [f"-{name}.localSocket={self.folder}/{name}.sock" for name in ("filer", "s3")]
        options += [f"-{name}={free_port()}" for name in ports]
        return [find_server("weed"), "server", *options]

    def requests(self) -> int:
        """So far, by the server's own count."""
        lines = httpx.get(f"http://127.0.0.1:{self._metrics_port}/metrics").text.splitlines()
        counters = [line for line in lines if line.startswith("SeaweedFS_s3_request_total")]
        return round(sum(float(line.split()[-1]) for line in counters))

    def client(self):
        import boto3

        return boto3.session.Session(
            self.variables["AWS_ACCESS_KEY_ID"], self.variables["AWS_SECRET_ACCESS_KEY"]
        ).client("s3", "us-east-1", endpoint_url=self.variables["AWS_ENDPOINT_URL"])

    def is_ready(self):
        client = self.client()
        with suppress(client.exceptions.ClientError):
            client.create_bucket(Bucket="crawls")
        with suppress(client.exceptions.ClientError):
            return bool(client.put_object(Bucket="crawls", Key="ready", Body=b"x" * 100_000))
        return False


class Scheduler(Daemon):
    def command(self):
        return [*_DASK, "scheduler", *_on_loopback(self.port)]

    @property
    def address(self) -> str:
        return f"tcp://127.0.0.1:{self.port}"


class Worker(Daemon):
    def __init__(self, scheduler: Scheduler, **environment: str):
        super().__init__()
        self.environment |= environment
        self._scheduler = scheduler

    def command(self):
        options = ["--nthreads=1", "--no-nanny", *_on_loopback(self.port, "--worker-port")]
        return [*_DASK, "worker", self._scheduler.address, *options]

    def is_ready(self):
        return "Registered to" in self.output


_DASK = [sys.executable, "-m", "dask"]


def _on_loopback(port: int, option: str = "--port") -> list[str]:
    dashboard = ["--no-dashboard", f"--dashboard-address=127.0.0.1:{free_port()}"]
    return ["--host=127.0.0.1", f"{option}={port}", *dashboard]
