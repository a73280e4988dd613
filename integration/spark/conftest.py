"""One Spark session for all tests, since a JVM takes long to start. Only on Spark 4.1 does it have a cluster and Iceberg."""

import json
import os
import sys

import pyspark
import pytest
from cluster import QUICK_JVM, Cluster
from pyspark.sql import SparkSession
from tables import CASES, WAREHOUSE, Versions

import feedd.spark

SETTINGS = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.extraJavaOptions": QUICK_JVM,
    "spark.executor.extraJavaOptions": QUICK_JVM,
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.python.filterPushdown.enabled": "true",
    "spark.sql.session.timeZone": "UTC",
}
CLUSTER_SETTINGS = {
    "spark.scheduler.minRegisteredResourcesRatio": "1",
    "spark.scheduler.maxRegisteredResourcesWaitingTime": "300s",
    "spark.cores.max": "2",
    "spark.eventLog.enabled": "true",
    "spark.eventLog.compress": "false",
    "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
    # The conformance cases were written under s3://lake/warehouse/db, which Hadoop now finds in their folders.
    "spark.hadoop.fs.s3.impl": "org.apache.hadoop.fs.viewfs.ViewFileSystemOverloadScheme",
    **{
        f"spark.hadoop.fs.viewfs.mounttable.lake.link./warehouse/db/{case.name}": case.resolve().as_uri()
        for kind in ("core", "formats")
        for case in CASES.glob(f"{kind}/*")
    },
    **{
        f"spark.sql.catalog.{name}{setting}": value
        for name, warehouse in (("lake", str(WAREHOUSE)), ("cases", "s3://lake/warehouse"))
        for setting, value in (
            ("", "org.apache.iceberg.spark.SparkCatalog"),
            (".type", "hadoop"),
            (".cache-enabled", "false"),
            (".warehouse", warehouse),
        )
    },
}


@pytest.fixture(scope="session")
def store():
    """The properties of an S3 server."""
    return json.loads(os.environ["TEST_STORE"])


@pytest.fixture(scope="session", autouse=True)
def cluster(tmp_path_factory):
    """Not started yet. No machine finds AWS credentials, and this process is on the master's."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    os.environ.update(AWS_EC2_METADATA_DISABLED="true", AWS_CONFIG_FILE=os.devnull, AWS_SHARED_CREDENTIALS_FILE=os.devnull)
    os.environ.update(SPARK_HOME=pyspark.__path__[0], SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable, SPARK_SCALA_VERSION="2.13")
    with Cluster(tmp_path_factory.mktemp("cluster")) as machines:
        os.environ["PATH"] = machines.master.path
        yield machines


@pytest.fixture(scope="session")
def spark(cluster, tmp_path_factory):
    builder = SparkSession.builder.config(map=SETTINGS).config("spark.sql.warehouse.dir", str(tmp_path_factory.mktemp("unused")))
    if pyspark.__version__.startswith("4.1."):
        cluster.start()
        builder = builder.master(cluster.url).config(map=CLUSTER_SETTINGS).config("spark.eventLog.dir", str(cluster.folder / "events"))
    else:
        builder = builder.master("local[1]")
    with builder.getOrCreate() as session:
        feedd.spark.register(session)
        yield session


@pytest.fixture(scope="session")
def orders(tmp_path_factory):
    return Versions(WAREHOUSE / "db/orders", tmp_path_factory.mktemp("hidden"))
