"""Real object storage servers on this machine. Each gives the variables that point a client at it."""

import base64
import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass

import adlfs
import boto3
import gcsfs
import s3fs
from azure.storage.blob import BlobServiceClient

from hack.cluster.control_plane import free_port
from hack.cluster.kubectl import wait_for
from hack.tools import azurite

BUCKET = "models"
AWS_SECRET = "dummy-secret-key"
AZURE_KEY = base64.b64encode(b"dummy-account-key").decode()


@dataclass
class Server:
    url: str
    environment: dict
    process: subprocess.Popen

    def set_environment(self, monkeypatch):
        for name, value in self.environment.items():
            monkeypatch.setenv(name, value)


@contextmanager
def _serving(command, host, port, **options):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options) as process:
        try:
            wait_for(lambda: socket.create_connection((host, port)).close() is None, command[0])
            yield process
        finally:
            process.kill()


@contextmanager
def s3(folder, host="127.0.0.1"):
    s3fs.S3FileSystem.clear_instance_cache()  # A cached client would keep an earlier server's endpoint.
    port = free_port()
    with _serving([sys.executable, "-m", "moto.server", "--host", host, "--port", str(port)], host, port) as process:
        endpoint = f"http://{host}:{port}"
        credentials = {"aws_access_key_id": "dummy-key-id", "aws_secret_access_key": AWS_SECRET}
        boto3.client("s3", endpoint_url=endpoint, region_name="us-east-1", **credentials).create_bucket(Bucket=BUCKET)
        variables = {name.upper(): value for name, value in credentials.items()}
        variables |= {
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        yield Server(f"s3://{BUCKET}", variables, process)


@contextmanager
def azure(folder):
    adlfs.AzureBlobFileSystem.clear_instance_cache()
    port, accounts = free_port(), os.environ | {"AZURITE_ACCOUNTS": f"account:{AZURE_KEY}"}
    flags = [
        "--blobHost=127.0.0.1",
        f"--blobPort={port}",
        "--inMemoryPersistence",
        "--skipApiVersionCheck",
        "--disableTelemetry",
    ]
    flags = [part for flag in flags for part in flag.split("=")]
    with _serving([azurite(), *flags], "127.0.0.1", port, env=accounts, cwd=folder) as process:
        endpoint = f"http://127.0.0.1:{port}/account"
        connection = f"DefaultEndpointsProtocol=http;AccountName=account;AccountKey={AZURE_KEY};BlobEndpoint={endpoint}"
        BlobServiceClient.from_connection_string(connection).create_container(BUCKET)
        yield Server(f"az://{BUCKET}", {"AZURE_STORAGE_CONNECTION_STRING": connection}, process)


@contextmanager
def google(folder):
    gcsfs.GCSFileSystem.clear_instance_cache()
    port = free_port()
    command = [
        sys.executable,
        "-m",
        "gcp_storage_emulator",
        "start",
        "--host=127.0.0.1",
        f"--port={port}",
        "--in-memory",
    ]
    with _serving([*command, f"--default-bucket={BUCKET}"], "127.0.0.1", port, cwd=folder) as process:
        yield Server(
            f"gs://{BUCKET}", {"STORAGE_EMULATOR_HOST": f"http://127.0.0.1:{port}", "NO_GCE_CHECK": "true"}, process
        )
