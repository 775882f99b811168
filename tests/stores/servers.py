"""An S3 server and an HDFS on 127.0.0.1, from the programs that `make .stores/ready` installs."""

import json
import os
import re
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from urllib.request import urlopen

import pyarrow.fs

PROGRAMS = Path(__file__).parents[2] / ".stores"
HOST, BUCKET, KEY, SECRET = "127.0.0.1", "lake", "made-up-key", "made-up-secret"
PATIENCE = 120  # seconds
# Each is offered once. They lie below those that the system gives to whoever asks for any port, as the NameNode's
# web server does, so none is taken between our choosing it and a server's binding it.
PORTS = iter(range(20_000, 32_768))


def find_free_ports(count):
    return list(islice(filter(is_free, PORTS), count))


def is_free(port):
    with suppress(OSError), socket.create_server((HOST, port)):
        return True
    return False


@contextmanager
def run_server(command, log, is_ready):
    with log.open("w") as output:
        server = subprocess.Popen(list(map(str, command)), stdout=output, stderr=subprocess.STDOUT, cwd=log.parent)
    try:
        deadline = time.monotonic() + PATIENCE
        while not is_ready():
            assert server.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        yield
    finally:
        server.kill()
        server.wait()


class S3:
    """SeaweedFS. Making one sets the workers' credentials, so that must precede Spark's start."""

    root = f"s3a://{BUCKET}"

    def __init__(self):
        services = ("master", "volume", "filer", "s3")
        flags = [*(f"{service}.port{kind}" for service in services for kind in ("", ".grpc")), "metricsPort"]
        self._ports = dict(zip(flags, find_free_ports(len(flags)), strict=True))
        self._endpoint = f"http://{HOST}:{self._ports['s3.port']}"
        os.environ.update(AWS_ACCESS_KEY_ID=KEY, AWS_SECRET_ACCESS_KEY=SECRET, AWS_EC2_METADATA_DISABLED="true")

    @property
    def spark_settings(self):
        settings = {
            "endpoint": self._endpoint,
            "path.style.access": "true",
            "aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
            "access.key": KEY,
            "secret.key": SECRET,
            # This S3A is older than Spark's Hadoop, and cannot read the units in its defaults.
            "threads.keepalivetime": "60",
            "connection.establish.timeout": "30000",
            "connection.timeout": "200000",
            "multipart.purge.age": "86400",
        }
        jars = ":".join(
            str(next(PROGRAMS.glob(f"s3a/**/{name}-*.jar"))) for name in ("hadoop-aws", "aws-java-sdk-bundle")
        )
        return {"spark.driver.extraClassPath": jars} | {f"spark.hadoop.fs.s3a.{k}": v for k, v in settings.items()}

    @contextmanager
    def serve(self, folder):
        user = {"name": "test", "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
        (folder / "users.json").write_text(json.dumps({"identities": [user]}))
        command = [PROGRAMS / "seaweedfs/bin/weed", "server", f"-dir={folder}", "-master.telemetry=false"]
        command += [f"-{flag}={HOST}" for flag in ("ip", "ip.bind", "metricsIp")]
        command += [f"-{flag}={port}" for flag, port in self._ports.items()]
        command += ["-s3", "-s3.port.iceberg=0", f"-s3.config={folder / 'users.json'}", "-volume.max=100"]
        with run_server(command, folder / "weed.log", self._make_bucket):
            yield self

    def connect(self):
        return pyarrow.fs.S3FileSystem(endpoint_override=self._endpoint, region="us-east-1", allow_bucket_creation=True)

    def count_requests(self):
        with urlopen(f"http://{HOST}:{self._ports['metricsPort']}/metrics") as answer:
            return sum(map(float, re.findall(r"^SeaweedFS_s3_request_total\S* (\S+)", answer.read().decode(), re.M)))

    def _make_bucket(self):
        with suppress(OSError):
            socket.create_connection((HOST, self._ports["s3.port"])).close()
            self.connect().create_dir(f"{BUCKET}/ready")
            return True
        return False


@contextmanager
def serve_hdfs(folder):
    """A NameNode and a DataNode. Gives the root's URI."""
    root = f"hdfs://{HOST}:{find_free_ports(1)[0]}"
    addresses = ("namenode.http-address", "datanode.address", "datanode.ipc.address", "datanode.http.address")
    settings = {f"dfs.{address}": f"{HOST}:0" for address in addresses} | {
        "fs.defaultFS": root,
        "hadoop.tmp.dir": folder,
        "dfs.datanode.hostname": HOST,
        "dfs.webhdfs.enabled": "false",
        "dfs.namenode.datanode.registration.ip-hostname-check": "false",
    }
    properties = (f"<property><name>{name}</name><value>{value}</value></property>" for name, value in settings.items())
    (folder / "core-site.xml").write_text(site := f"<configuration>{''.join(properties)}</configuration>")
    (folder / "hdfs-site.xml").write_text(site)
    for page in ("hdfs", "datanode", "static"):
        (folder / "webapps" / page).mkdir(parents=True)
    java = ["java", "-Xmx256m", "-XX:TieredStopAtLevel=1", "--add-opens", "java.base/java.lang=ALL-UNNAMED"]
    java += ["-cp", f"{folder}:{next(PROGRAMS.glob('hdfs/**/hadoop-hdfs-*.jar')).parent}/*"]
    (folder / "log4j.properties").write_text(
        "log4j.rootLogger=INFO,out\nlog4j.appender.out=org.apache.log4j.ConsoleAppender\n"
        "log4j.appender.out.layout=org.apache.log4j.SimpleLayout\n"
    )
    name_node, names_log = [*java, "org.apache.hadoop.hdfs.server.namenode.NameNode"], folder / "names.log"
    data_node = [*java, "org.apache.hadoop.hdfs.server.datanode.DataNode"]
    subprocess.run([*name_node, "-format"], check=True, capture_output=True)
    with (
        run_server(name_node, names_log, lambda: "NameNode RPC up" in names_log.read_text()),
        run_server(data_node, folder / "data.log", lambda: "processReport" in names_log.read_text()),
    ):
        yield root
