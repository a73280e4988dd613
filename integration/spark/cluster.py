"""A standalone Spark master and its workers."""

import contextlib
import os
import signal
import socket
import subprocess
import time
from pathlib import Path

QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData"


def wait_for(condition):
    deadline = time.monotonic() + 240
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


class Machine:
    """A folder with a feedd of its own, which records its command lines."""

    def __init__(self, home):
        self.home, self.binary, self.process = home, home / "bin/feedd", None
        self.binary.parent.mkdir()
        self.install()
        others = (folder for folder in os.get_exec_path() if not Path(folder, "feedd").exists())
        self.path = os.pathsep.join([str(self.binary.parent), *others])

    def install(self, script='exec "$TEST_FEEDD" "$@"'):
        self.binary.write_text(f'#!/bin/sh\necho "$@" >>{self.home}/arguments\n{script}\n')
        self.binary.chmod(0o755)

    def start(self, daemon, *arguments):
        environment = {**os.environ, "PATH": self.path, "SPARK_DAEMON_JAVA_OPTS": f"{QUICK_JVM} -Dspark.master.rest.enabled=false"}
        command = [Path(os.environ["SPARK_HOME"], "bin/spark-class"), daemon, "--host", "127.0.0.1", "--webui-port", "0", *arguments]
        with open(self.home / "log", "w") as log:
            self.process = subprocess.Popen(command, env=environment, stdout=log, stderr=log, start_new_session=True)

    def kill(self):
        """Ends the daemon and its executor, as the loss of their machine would."""
        if self.process and self.process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()


class Cluster(contextlib.AbstractContextManager):
    def __init__(self, folder):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = free.getsockname()[1]
        self.url, self.folder = f"spark://127.0.0.1:{self._port}", folder
        for name in ("master", "worker0", "worker1", "events"):
            (folder / name).mkdir()
        self.master, *self.workers = (Machine(folder / name) for name in ("master", "worker0", "worker1"))

    def start(self):
        self.master.start("org.apache.spark.deploy.master.Master", "--port", str(self._port))
        for worker in self.workers:
            worker.start("org.apache.spark.deploy.worker.Worker", "--cores", "1", "--memory", "1g", "--work-dir", worker.home, self.url)

    def __exit__(self, *_):
        for machine in (*self.workers, self.master):
            machine.kill()
