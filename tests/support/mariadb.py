"""A MariaDB server of one's own on loopback."""

import os
import secrets
import shutil
import subprocess
from contextlib import closing, contextmanager
from dataclasses import dataclass

import pymysql
from pymysql.constants.CLIENT import MULTI_STATEMENTS

from tests.edge.loopback import eventually, free_port, listening
from tests.support.needs import missing

USER, DATABASE = "lakemill", "shop"


@dataclass(frozen=True)
class MariaDB:
    port: int
    password: str

    def location(self, scheme="mariadb", port=None):
        return f"{scheme}://{USER}@127.0.0.1:{port or self.port}/{DATABASE}"

    def execute(self, sql):
        """Run statements in UTC and with no strict mode, and return the last one's rows."""
        settings = {"user": USER, "password": self.password, "database": DATABASE, "autocommit": True}
        connection = pymysql.connect(
            host="127.0.0.1", port=self.port, client_flag=MULTI_STATEMENTS, **settings
        )
        with closing(connection), connection.cursor() as cursor:
            cursor.execute(f"set time_zone = '+00:00', sql_mode = ''; {sql}")
            while cursor.nextset():
                rows = list(cursor.fetchall())
            return rows


@contextmanager
def mariadb(folder):
    """Its clock is two hours ahead of UTC, and its character set is Latin-1, as many a server's are."""
    program = shutil.which("mariadbd", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    if not program:
        missing("MariaDB", "apt-get install mariadb-server-core mariadb-client-core")
    server = MariaDB(free_port(), secrets.token_hex(8))
    (folder / "start.sql").write_text(
        f"create database {DATABASE};\n"
        f"grant all on *.* to {USER}@'127.0.0.1' identified by '{server.password}';\n",
        encoding="utf-8",
    )
    common = [
        "--no-defaults",
        f"--datadir={folder / 'data'}",
        "--innodb-log-file-size=4M",
        "--skip-name-resolve",
    ]
    common += ["--user=root"] * (os.geteuid() == 0)
    made = subprocess.run(["mariadb-install-db", *common, "--skip-test-db"], capture_output=True, text=True)
    assert made.returncode == 0, made.stdout + made.stderr
    command = [program, *common, "--bind-address=127.0.0.1", f"--port={server.port}", "--socket=socket"]
    command += [
        f"--init-file={folder / 'start.sql'}",
        "--default-time-zone=+02:00",
        "--character-set-server=latin1",
    ]
    with (folder / "log").open("wb") as log, subprocess.Popen(command, stderr=log) as process:
        try:
            eventually(lambda: listening(server.port) or process.poll() is not None)
            assert process.poll() is None, (folder / "log").read_text(encoding="utf-8")
            yield server
        finally:
            process.kill()
