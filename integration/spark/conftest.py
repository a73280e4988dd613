"""One Spark session on a standalone master with two workers, for all tests: a JVM takes long to start."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pyspark
import pytest
from pyspark.sql import SparkSession

import feedd.spark

SECRET = "a-secret-key-0451"
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData"


@dataclass
class Worker:
    process: subprocess.Popen
    binary: Path

    def kill(self):
        """Ends the worker and its executor, as the loss of their machine would."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


@dataclass
class Cluster:
    spark: SparkSession
    workers: list[Worker]
    events: Path
    secret: str = SECRET


def start(home, *arguments):
    """Runs a Spark daemon that has a feedd of its own on its PATH, and no other."""
    (home / "bin").mkdir()
    (home / "bin/feedd").symlink_to(os.environ["TEST_FEEDD"])
    path = [str(home / "bin"), *(folder for folder in os.get_exec_path() if not Path(folder, "feedd").exists())]
    options = f"{QUICK_JVM} -Dspark.master.rest.enabled=false"
    environment = {**os.environ, "PATH": os.pathsep.join(path), "SPARK_DAEMON_JAVA_OPTS": options}
    command = [
        Path(os.environ["SPARK_HOME"], "bin/spark-class"),
        *arguments[:1],
        "--host",
        "127.0.0.1",
        "--webui-port",
        "0",
        *arguments[1:],
    ]
    with open(home / "log", "w") as log:
        return Worker(subprocess.Popen(command, env=environment, stdout=log, stderr=log, start_new_session=True), home / "bin/feedd")


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    os.environ.update(SPARK_HOME=pyspark.__path__[0], SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable, SPARK_SCALA_VERSION="2.13")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url, events = f"spark://127.0.0.1:{port}", tmp_path_factory.mktemp("events")
    with contextlib.ExitStack() as stack:
        master = start(tmp_path_factory.mktemp("master"), "org.apache.spark.deploy.master.Master", "--port", str(port))
        stack.callback(master.kill)
        workers = []
        for _ in range(2):
            home = tmp_path_factory.mktemp("worker")
            workers.append(start(home, "org.apache.spark.deploy.worker.Worker", "--cores", "1", "--memory", "1g", "--work-dir", home, url))
            stack.callback(workers[-1].kill)
        os.environ["PATH"] = f"{master.binary.parent}{os.pathsep}{os.environ['PATH']}"
        settings = {
            "spark.driver.host": "127.0.0.1",
            "spark.driver.extraJavaOptions": QUICK_JVM,
            "spark.executor.extraJavaOptions": QUICK_JVM,
            "spark.scheduler.minRegisteredResourcesRatio": "1",
            "spark.scheduler.maxRegisteredResourcesWaitingTime": "300s",
            "spark.cores.max": "2",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.eventLog.enabled": "true",
            "spark.eventLog.compress": "false",
            "spark.eventLog.dir": str(events),
            "spark.sql.shuffle.partitions": "1",
            "spark.sql.adaptive.enabled": "false",
            "spark.sql.codegen.wholeStage": "false",
            "spark.sql.session.timeZone": "UTC",
            "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("unused")),
            "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
            "spark.sql.catalog.lake": "org.apache.iceberg.spark.SparkCatalog",
            "spark.sql.catalog.lake.type": "hadoop",
            "spark.sql.catalog.lake.cache-enabled": "false",
            "spark.sql.catalog.lake.warehouse": os.environ["TEST_WAREHOUSE"],
        }
        spark = SparkSession.builder.master(url).config(map=settings).getOrCreate()
        stack.callback(spark.stop)
        feedd.spark.register(spark, properties={"s3.secret-access-key": SECRET})
        yield Cluster(spark, workers, events)


@pytest.fixture
def spark(cluster):
    return cluster.spark
