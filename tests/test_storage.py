import io
import os
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import boto3
import pytest
import s3fs
import torch
import yaml
from torch.jit._script import script

from modelprofile import storage
from modelprofile.storage import Location, StorageError
from tests import storage_servers
from tests.commands import QUICK, analyze, factory, manifest, modelprofile
from tests.tensorboard_http import OURS, STOCK, serving
from tests.trace_builder import steps_of, training_step


@pytest.fixture(scope="module", params=["s3", "azure", "google"])
def server(request, tmp_path_factory):
    with (
        getattr(storage_servers, request.param)(tmp_path_factory.mktemp("server")) as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        server.set_environment(patch)
        yield server


def profile(folder, output, expect=0, env=None, **spec):
    (folder / "p.yaml").write_text(
        yaml.safe_dump(manifest(**{"model": factory("linear"), "gpus": 0, **QUICK, **spec}, output={"path": output}))
    )
    return modelprofile("run", folder / "p.yaml", expect=expect, env=env)


def test_a_model_comes_from_the_bucket_and_results_go_there_for_every_reader(server, tmp_path):
    script(torch.nn.Linear(16, 4)).save(tmp_path / "net.pt")
    (Location(server.url) / "my models/net.pt").upload(tmp_path / "net.pt")
    output = Location(server.url) / "runs"
    profile(tmp_path, output.text, model={"path": f"{server.url}/my models/net.pt", "inputs": [{"shape": [4, 16]}]})
    (run,) = output.children()
    assert {"report.json", "report.html", "workload.log", "traces/rank0.trace.json.gz"} <= set((output / run).files())

    report = analyze(output)
    assert report["benchmark"]["calls"] == 10 and len(report["workers"]) == 1
    assert "aten::addmm" in modelprofile("compare", output / run, output / run / "traces/rank0.trace.json.gz").stdout
    endpoint = {"S3_ENDPOINT": server.environment.get("AWS_ENDPOINT_URL", "")}
    logdir = output.text.replace("az://", "https://account.blob.core.windows.net/")
    for program in (OURS, STOCK):
        with serving(program, logdir, env=os.environ | endpoint) as board:
            assert board.operators(board.runs(1)[0], "rank0")["aten::addmm"]["calls"] == 3
            assert board.get("plugin/modelprofile/runs") == [run]
            assert board.get("plugins_listing")["modelprofile"]["enabled"]
            assert board.read("plugin/modelprofile/report", run=run) == (output / run / "report.html").read_bytes()


def test_a_missing_bucket_or_model_fails_before_the_workload_starts(server, tmp_path):
    done = profile(tmp_path, f"{server.url}-absent/runs", expect=2)
    assert "OutputNotWritable" in done.stderr and "Loading" not in done.stderr
    model = {"path": f"{server.url}/absent.pt", "inputs": [{"shape": [1]}]}
    assert "ModelNotFound" in profile(tmp_path, f"{server.url}/none", expect=2, model=model).stderr


@pytest.mark.parametrize("server", ["azure"], indirect=True)
def test_a_wrong_key_fails_at_once_and_is_not_shown(server, tmp_path):
    wrong = server.environment["AZURE_STORAGE_CONNECTION_STRING"].replace(storage_servers.AZURE_KEY, "d3Jvbmcta2V5")
    done = profile(tmp_path, f"{server.url}/runs", expect=2, env={"AZURE_STORAGE_CONNECTION_STRING": wrong})
    assert "OutputNotWritable" in done.stderr and "d3Jvbmcta2V5" not in done.stderr and done.stderr.count("\n") == 1


def test_a_file_of_several_parts_arrives_whole(server, tmp_path):
    (tmp_path / "large").write_bytes(content := random.Random(0).randbytes(35 << 20))
    (Location(server.url) / "large").upload(tmp_path / "large")
    (Location(server.url) / "large").download(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == content


def test_a_folder_is_not_downloaded_as_an_empty_file(server, tmp_path):
    (Location(server.url) / "folder/file").upload(Path(__file__))
    with pytest.raises(StorageError, match="folder, not a file"):
        (Location(server.url) / "folder").download(tmp_path / "model.pt")


@pytest.mark.parametrize("server", ["azure"], indirect=True)
def test_an_address_copied_from_azures_portal(server):
    (Location(server.url) / "my nets/100%25.pt").upload(Path(__file__))
    folder = Location(server.url.replace("az://", "https://account.blob.core.windows.net/") + "/my%20nets")
    assert [(folder / name).is_file() for name in folder.files()] == [True]
    with pytest.raises(StorageError, match=r"nets: leave out .* AZURE_STORAGE_SAS_TOKEN$"):
        Location(f"{folder}?sig=secret").is_file()


@pytest.mark.parametrize("server", ["s3"], indirect=True)
def test_an_upload_that_fails_leaves_no_object_and_no_parts(server):
    class Failing(io.BytesIO):
        def read(self, size):
            return super().read(size) or 1 / 0

    with pytest.raises(ZeroDivisionError):
        storage._copy(Failing(bytes(12 << 20)), s3fs.S3FileSystem().open(f"{server.url}/cut", "wb", 5 << 20))
    assert not (Location(server.url) / "cut").is_file()
    assert "Uploads" not in boto3.client("s3").list_multipart_uploads(Bucket=storage_servers.BUCKET)


def test_a_listing_of_over_a_thousand_objects_is_read_to_its_end(server, tmp_path):
    folder, trace = Location(server.url) / "many", steps_of(training_step).save(tmp_path / "trace.json")
    (tmp_path / "note").write_text("x")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: (folder / f"{number}.txt").upload(tmp_path / "note"), range(1010)))
    (folder / "z.pt.trace.json").upload(trace)
    (Location(server.url) / "many-more" / "other.pt.trace.json").upload(trace)
    assert [worker["name"] for worker in analyze(folder)["workers"]] == ["z"]
