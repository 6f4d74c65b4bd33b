"""Real database and search servers on loopback, which a test may kill and start again."""

import os
import shutil
from pathlib import Path

import httpx

from benchmarks.daemons import Daemon, find_server
from benchmarks.nginx import free_port
from tests.support import need


def find_program(name, package):
    path = find_server(name)
    need(path, f"install conda-forge's {package}, and set NUTCHPY_SERVERS to that environment")
    return Path(path)


class MongoDb(Daemon):
    def __init__(self):
        self._program = find_program("mongod", "mongodb")
        super().__init__()

    def command(self):
        return [
            self._program,
            "--bind_ip=127.0.0.1",
            f"--port={self.port}",
            "--nounixsocket",
            "--dbpath=.",
        ]

    def address(self, name):
        return f"mongodb://127.0.0.1:{self.port}/test.{name}?serverSelectionTimeoutMS=1000"

    def client(self):
        from pymongo import MongoClient

        return MongoClient("127.0.0.1", self.port)

    def documents(self, name):
        with self.client() as client:
            return list(client.test[name].find())

    def count(self, name):
        with self.client() as client:
            return client.test[name].count_documents({})

    def put(self, name, document):
        with self.client() as client:
            client.test[name].insert_one(document)

    def drop(self, name):
        with self.client() as client:
            client.test[name].drop()

    def demand_numeric_prices(self, name):
        with self.client() as client:
            rule = {"fields.price": {"$not": {"$regex": "[a-z]"}}}
            client.test.create_collection(name, validator=rule)


class OpenSearch(Daemon):
    def __init__(self):
        prefix = find_program("opensearch", "opensearch").parents[1]
        super().__init__()
        self._home = prefix / "libexec/opensearch"
        (self._home / "plugins").mkdir(exist_ok=True)
        config = shutil.copytree(self._home / "config", self.folder / "config")
        options = (config / "jvm.options").read_text().replace("logs/", f"{self.folder}/")
        (config / "jvm.options").write_text(options)
        self.environment |= {
            "OPENSEARCH_PATH_CONF": str(config),
            "OPENSEARCH_JAVA_HOME": str(prefix / "lib/jvm"),
            "OPENSEARCH_JAVA_OPTS": "-Xms512m -Xmx512m -XX:TieredStopAtLevel=1",
            "OPENSEARCH_TMPDIR": str(self.folder),
        }
        if os.geteuid() == 0:  # as which it refuses to run
            self.user = "nobody"
            for path in (self.folder, *self.folder.rglob("*")):
                shutil.chown(path, self.user)

    def command(self):
        settings = {
            "network.host": "127.0.0.1",
            "http.port": self.port,
            "transport.port": free_port(),
            "discovery.type": "single-node",
            "path.data": self.folder / "data",
            "path.logs": self.folder / "logs",
            "http.max_content_length": "2mb",
            "cluster.routing.allocation.disk.threshold_enabled": "false",
        }
        return [
            self._home / "bin/opensearch",
            *(f"-E{key}={value}" for key, value in settings.items()),
        ]

    def ask(self, method, path, body=None):
        return httpx.request(method, f"http://127.0.0.1:{self.port}/{path}", json=body, timeout=60)

    def is_ready(self):
        health = self.ask("GET", "_cluster/health?wait_for_status=yellow&timeout=1s")
        return health.status_code == 200

    def address(self, name):
        return f"opensearch+http://127.0.0.1:{self.port}/{name}"

    def documents(self, name):
        hits = self.ask("GET", f"{name}/_search?size=10000").json()["hits"]["hits"]
        return [hit["_source"] for hit in hits]

    def count(self, name):
        self.ask("POST", f"{name}/_refresh")
        return self.ask("GET", f"{name}/_count").json().get("count", 0)

    def put(self, name, document):
        self.ask("POST", f"{name}/_doc?refresh=true", document).raise_for_status()

    def drop(self, name):
        self.ask("DELETE", name).raise_for_status()

    def demand_numeric_prices(self, name):
        price = {"fields": {"properties": {"price": {"type": "integer"}}}}
        self.ask("PUT", name, {"mappings": {"properties": price}}).raise_for_status()
