"""A real PostgreSQL server on loopback."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from tests.harness.programs import Process, free_port, wait_for

PASSWORD = "s3cret-w0rd"
# The server refuses to run as root.
_AS_OWNER = {"user": "postgres", "group": "postgres", "cwd": "/"} if os.geteuid() == 0 else {}


def program(name):
    """Debian keeps the server's programs off PATH."""
    folders = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)
    path = shutil.which(name, path=os.pathsep.join([*folders, os.environ["PATH"]]))
    assert path, f"these tests need PostgreSQL's {name}"
    return path


class Postgres:
    def __init__(self, **settings):
        self._settings = [f"--{name}={value}" for name, value in settings.items()]
        self.dir, self.port = Path(tempfile.mkdtemp(prefix="postgres-")), free_port()
        self._numbers = count()

    def __enter__(self):
        (password := self.dir / "password").write_text(PASSWORD)
        if _AS_OWNER:
            shutil.chown(self.dir, "postgres")
        command = [program("initdb"), self.dir / "data", "-U", "moorage", "--pwfile", password]
        command += ["--auth", "scram-sha-256", "--encoding", "UTF8", "--no-locale", "--no-sync"]
        subprocess.run(command, check=True, capture_output=True, **_AS_OWNER)
        self.start()
        return self

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self.dir)

    def start(self):
        self._server = Process(
            self.dir / "log", program("postgres"), "-D", self.dir / "data", "-p", self.port,
            "-h", "127.0.0.1", "-k", "", *self._settings, **_AS_OWNER,
        )  # fmt: skip
        ready = [program("pg_isready"), "-qh", "127.0.0.1", "-p", str(self.port)]
        wait_for(lambda: not subprocess.run(ready).returncode, "PostgreSQL", every=0.1)

    def crash(self):
        """End every session at once, with no checkpoint, so that the next start must recover."""
        self._server.popen.send_signal(signal.SIGQUIT)
        self._server.popen.wait()

    @contextmanager
    def down(self):
        self.crash()
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def frozen(self):
        """Keep every connection open and answer none, as when the network is cut."""
        sessions = "SELECT pid FROM pg_stat_activity WHERE application_name = 'moorage'"
        pids = [self._server.popen.pid, *map(int, self.sql(self.url(), sessions).split())]
        try:
            for pid in pids:
                os.kill(pid, signal.SIGSTOP)
            yield
        finally:
            for pid in pids:
                os.kill(pid, signal.SIGCONT)

    def url(self, database="postgres"):
        return f"postgresql://moorage:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        self.sql(self.url(), f"CREATE DATABASE {(name := f'state{next(self._numbers)}')}")
        return self.url(name)

    def drop_database(self, url):
        self.sql(self.url(), f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def sql(self, url, statement):
        return self.run("psql", url, "-XAtc", statement)

    def run(self, name, *arguments):
        """Return what one of PostgreSQL's client programs prints."""
        done = subprocess.run([program(name), *map(str, arguments)], capture_output=True, text=True)
        assert not done.returncode, done.stderr
        return done.stdout.strip()
