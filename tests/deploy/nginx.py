"""A real nginx, set up as docker-compose.yml sets it up."""

import grp
import os
import pwd
import re
import shutil
import signal
import string
import subprocess
import tempfile
from pathlib import Path

import yaml

from tests.service.processes import ROOT, answers, free_port, wait_until

COMPOSE = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
PROGRAM = shutil.which("nginx") or "/usr/sbin/nginx"


def nginx_version():
    printed = subprocess.run([PROGRAM, "-v"], capture_output=True, text=True, check=True).stderr
    return tuple(map(int, re.search(r"(\d+)\.(\d+)\.(\d+)", printed).groups()))


class Nginx:
    """deploy/nginx.conf.template, filled in as the nginx image does it. A replica is a service, or its own text."""

    def __init__(self, first, second, more_configuration=""):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        first, second = (each if isinstance(each, str) else f"127.0.0.1:{each.port}" for each in (first, second))
        variables = {"LISTEN": f"127.0.0.1:{self.port}", "REPLICA_1": first, "REPLICA_2": second}
        template = string.Template((ROOT / "deploy/nginx.conf.template").read_text())
        self._site = template.safe_substitute(variables) + more_configuration

    def __enter__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="dimsolve-nginx-"))
        self._folder.chmod(0o755)  # started by root, its workers run as another user
        paths = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        user = f"user nobody {grp.getgrgid(pwd.getpwnam('nobody').pw_gid).gr_name};" if os.geteuid() == 0 else ""
        http = f"access_log /dev/stderr; {paths}\n{self._site}"  # the image has both logs on
        main = f"daemon off; pid nginx.pid; {user} error_log stderr info; events {{}} http {{ {http} }}"
        (self._folder / "nginx.conf").write_text(main)
        command = [PROGRAM, "-p", self._folder, "-c", "nginx.conf", "-e", "stderr"]
        with (self._folder / "log").open("a") as log:
            self.process = subprocess.Popen(command, stderr=log)
        wait_until(lambda: self.process.poll() is not None or answers(self.port), what="nginx")
        if self.process.poll() is not None:
            raise RuntimeError(f"nginx did not start:\n{self.log()}")
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait()
        shutil.rmtree(self._folder)

    def log(self):
        return (self._folder / "log").read_text()

    def begin_to_stop(self):
        """What `docker compose stop` does first."""
        self.process.send_signal(signal.Signals[COMPOSE["nginx"]["stop_signal"]])
