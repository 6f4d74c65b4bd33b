"""Real database and search servers on loopback, which a test may kill and start again."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from http.cookiejar import MozillaCookieJar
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

    def tokenise_hosts(self, name):
        self.ask("PUT", name).raise_for_status()  # with no mappings, every text is read as words

    def demand_numeric_prices(self, name):
        price = {"fields": {"properties": {"price": {"type": "integer"}}}}
        self.ask("PUT", name, {"mappings": {"properties": price}}).raise_for_status()


class Solr(Daemon):
    """A core is made from the default configset when its address is first asked for."""

    def __init__(self):
        prefix = find_program("solr", "apache-solr").parents[1]
        super().__init__()
        self._java, self._home = prefix / "lib/jvm/bin/java", prefix / "libexec/apache-solr"

    def command(self):
        properties = {
            "jetty.home": self._home / "server",
            "jetty.base": self._home / "server",
            "solr.install.dir": self._home,
            "solr.solr.home": self.folder,
            "solr.log.dir": self.folder,
            "solr.logs.dir": self.folder,
            "solr.jetty.host": "127.0.0.1",
            "solr.host.bind": "127.0.0.1",
            "jetty.port": self.port,
            "solr.port.listen": self.port,
        }
        options = [f"-D{name}={value}" for name, value in properties.items()]
        jar = self._home / "server/start.jar"
        memory = ["-Xmx512m", "-XX:TieredStopAtLevel=1"]
        return [self._java, *memory, *options, "-jar", jar, "--module=http"]

    def ask(self, path, body=None, **query):
        url, method = f"http://127.0.0.1:{self.port}/solr/{path}", "POST" if body else "GET"
        return httpx.request(method, url, json=body, params=query, timeout=60)

    def is_ready(self):
        cores = self.ask("admin/cores")
        return cores.is_success and not any(
            core.get("isLoading") for core in cores.json()["status"].values()
        )

    def address(self, name):
        if not (self.folder / name).exists():
            default = self._home / "server/solr/configsets/_default"
            shutil.copytree(default, self.folder / name)
            self.ask("admin/cores", action="CREATE", name=name).raise_for_status()
        return f"solr+http://127.0.0.1:{self.port}/solr/{name}"

    def documents(self, name):
        return self.ask(f"{name}/select", q="*:*", rows=10_000).json()["response"]["docs"]

    def count(self, name):
        self.ask(f"{name}/update", {"commit": {}})
        found = self.ask(f"{name}/select", q="*:*", rows=0)
        return 0 if found.status_code == 503 else found.json()["response"]["numFound"]  # loading

    def put(self, name, document):
        self.address(name)
        # Solr would guess a list of words. It refuses this if the field is there already.
        self.ask(f"{name}/schema", {"add-field": {"name": "url", "type": "string"}})
        documents = [{"id": document["url"]} | document]
        self.ask(f"{name}/update", documents, commit="true").raise_for_status()

    def drop(self, name):
        self.ask("admin/cores", action="UNLOAD", core=name, deleteInstanceDir="true")
        self.address(name)

    def demand_numeric_prices(self, name):
        self.add_fields(name, field_price="pdouble")

    def shape_like_nutch(self, name):
        """There `content` holds the text, and `text` is an unstored copy for searching."""
        self.add_fields(name, content="text_general", title="text_general", host="text_general")
        catch_all = {"name": "text", "type": "text_general", "stored": False, "multiValued": True}
        copies = [{"source": source, "dest": "text"} for source in ("content", "title")]
        changes = {"add-field": catch_all, "add-copy-field": copies}
        self.ask(f"{name}/schema", changes).raise_for_status()

    def add_fields(self, name, **types):
        self.address(name)
        fields = [{"name": key, "type": kind, "multiValued": False} for key, kind in types.items()]
        self.ask(f"{name}/schema", {"add-field": fields}).raise_for_status()

    def tokenise_hosts(self, name):
        self.add_fields(name, host="text_general", url="string", text="text_general")


class MediaWiki(Daemon):
    """Debian's MediaWiki with no robots.txt, and an administrator called Admin."""

    PASSWORD = "not-a-real-secret"
    _HOME = Path("/usr/share/mediawiki")

    def __init__(self, articles, is_private=False):
        need(self._HOME.exists() and shutil.which("php"), "install mediawiki and php-sqlite3")
        super().__init__()
        self.url = f"http://127.0.0.1:{self.port}"
        settings = self.folder / "LocalSettings.php"
        self.environment["MW_CONFIG_FILE"] = str(settings)
        options = f"""--dbtype=sqlite --dbpath={self.folder} --confpath={self.folder} --scriptpath=
            --server={self.url} --pass={self.PASSWORD} --skins=Vector Trees Admin"""
        self._maintain("install", *options.split())
        with settings.open("a") as file:
            file.write(f"$wgGroupPermissions['*']['read'] = {str(not is_private).lower()};\n")
            file.write("$wgPingback = false; $wgJobRunRate = 0; $wgEnableEmail = false;\n")
            file.write(f"$wgCacheDirectory = '{self.folder}/cache';\n")
        files = []
        for title, text in articles.items():
            files.append(self.folder / f"{title}.txt")
            files[-1].write_text(text)
        self._maintain("importTextFiles", "--overwrite", "--rc", *files)

    def command(self):
        return ["php", "-d", "opcache.enable_cli=1", "-S", self.url[7:], "-t", self._HOME]

    def log_in(self, cookies_file):
        """Write a cookies.txt with a new session."""
        jar = MozillaCookieJar(cookies_file)
        with httpx.Client(cookies=jar, base_url=self.url, params={"format": "json"}) as client:
            tokens = client.post(
                "/api.php", data={"action": "query", "meta": "tokens", "type": "login"}
            )
            form = {
                "action": "clientlogin",
                "username": "Admin",
                "password": self.PASSWORD,
                "loginreturnurl": self.url,
                "logintoken": tokens.json()["query"]["tokens"]["logintoken"],
            }
            assert client.post("/api.php", data=form).json()["clientlogin"]["status"] == "PASS"
        jar.save(ignore_discard=True)

    def end_sessions(self):
        self._maintain("invalidateUserSessions", "--user=Admin")

    def _maintain(self, script, *arguments):
        command = ["php", self._HOME / f"maintenance/{script}.php", *arguments]
        done = subprocess.run(command, env=self.environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


class Apache(Daemon):
    """Debian's Apache, with listings of `www`, and cgit for the repositories in `git`."""

    _MODULES = Path("/usr/lib/apache2/modules")
    _CGIT = Path("/usr/lib/cgit/cgit.cgi")

    def __init__(self):
        need(self._MODULES.exists() and self._CGIT.exists(), "install apache2 and cgit")
        super().__init__()
        self.url = f"http://127.0.0.1:{self.port}"
        self.folder.chmod(0o755)
        (self.folder / "www").mkdir()
        (self.folder / "cgitrc").write_text(f"virtual-root=/git/\nscan-path={self.folder}/git\n")
        (self.folder / ".gitconfig").write_text("[safe]\ndirectory = *\n")
        modules = "mpm_prefork authz_core mime dir autoindex alias env cgi".split()
        lines = [f"LoadModule {name}_module {self._MODULES}/mod_{name}.so" for name in modules]
        (self.folder / "httpd.conf").write_text(
            "\n".join(lines)
            + f"""
            ServerName 127.0.0.1
            Listen 127.0.0.1:{self.port}
            User nobody
            Group nogroup
            PidFile httpd.pid
            ErrorLog error.log
            TypesConfig /etc/mime.types
            DocumentRoot www
            IndexOptions FancyIndexing HTMLTable
            Options +Indexes
            ScriptAlias /git {self._CGIT}
            SetEnv CGIT_CONFIG {self.folder}/cgitrc
            """
        )

    def command(self):
        return ["/usr/sbin/apache2", "-X", "-d", self.folder, "-f", "httpd.conf"]


class DokuWiki(Daemon):
    """Debian's DokuWiki, open to all, with data of its own."""

    _HOME = Path("/usr/share/dokuwiki")

    def __init__(self, articles):
        need(self._HOME.exists() and shutil.which("php"), "install dokuwiki")
        super().__init__()
        self.url = f"http://127.0.0.1:{self.port}"
        data = self.folder / "data"
        for (
            name
        ) in "pages attic media media_attic media_meta meta cache index locks tmp log".split():
            (data / name).mkdir(parents=True)
        for title, text in articles.items():
            (data / f"pages/{title}.txt").write_text(text)
        conf = shutil.copytree("/etc/dokuwiki", self.folder / "conf", ignore_dangling_symlinks=True)
        (conf / "local.php").write_text(
            f"<?php $conf['savedir'] = '{data}'; $conf['useacl'] = 0; $conf['updatecheck'] = 0;"
            "$conf['indexdelay'] = 0;"
        )
        (self.folder / "first.php").write_text(f"<?php define('DOKU_CONF', '{conf}/');")

    def command(self):
        first = f"auto_prepend_file={self.folder}/first.php"
        return [
            "php",
            "-d",
            first,
            "-d",
            "opcache.enable_cli=1",
            "-S",
            self.url[7:],
            "-t",
            self._HOME,
        ]


class DjangoAdmin(Daemon):
    """Django's admin, with a few groups and a user called admin."""

    PASSWORD = "not-a-real-secret"
    _SETTINGS = """
SECRET_KEY, DEBUG, ROOT_URLCONF, STATIC_URL = "test", True, "urls", "/static/"
DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "db"}}
NAMES = "admin auth contenttypes sessions messages".split()
INSTALLED_APPS = [f"django.contrib.{name}" for name in NAMES]
MIDDLEWARE = [
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
]
TEMPLATES = [{
    "BACKEND": "django.template.backends.django.DjangoTemplates",
    "APP_DIRS": True,
    "OPTIONS": {"context_processors": [
        "django.template.context_processors.request",
        "django.contrib.auth.context_processors.auth",
        "django.contrib.messages.context_processors.messages",
    ]},
}]
"""

    def __init__(self, groups):
        super().__init__()
        self.url = f"http://127.0.0.1:{self.port}"
        self.environment |= {"DJANGO_SETTINGS_MODULE": "settings"}
        (self.folder / "settings.py").write_text(self._SETTINGS)
        (self.folder / "urls.py").write_text(
            "from django.contrib import admin\nfrom django.urls import path\n"
            "urlpatterns = [path('admin/', admin.site.urls)]"
        )
        self._manage("migrate")
        script = f"User.objects.create_superuser('admin', '', '{self.PASSWORD}')\n"
        self._manage("shell", "-c", f"{script}for n in {groups}: Group.objects.create(name=n)")

    def command(self):
        return [sys.executable, "-m", "django", "runserver", "--noreload", self.url[7:]]

    def end_sessions(self):
        with closing(sqlite3.connect(self.folder / "db")) as database, database:
            database.execute("DELETE FROM django_session")

    def _manage(self, *arguments):
        command = [sys.executable, "-m", "django", *arguments]
        subprocess.run(command, cwd=self.folder, env=self.environment, check=True)
