import pytest

from modelprofile.api.run import Request
from modelprofile.api.spec import Spec
from profiler_runner.leavings import Leavings
from profiler_runner.publish import publish
from profiler_runner.recorder.scratch import Ending, Scratch, save
from tests.commands import factory


@pytest.fixture
def publish_trace(tmp_path):
    def publish_trace(content, hardware=None, **recorded):
        scratch = Scratch(tmp_path)
        scratch.traces.mkdir()
        (scratch.traces / "rank0.1.pt.trace.json").write_bytes(content)
        recording = scratch.new_recording(0, 1)
        recording.environment = {"device": "Test GPU", "gpus": 1, "torchVersion": "2", "threads": 1}
        recording.complete = True
        for name, value in recorded.items():
            setattr(recording, name, value)
        scratch.save_recording(recording)
        save(scratch.ending, Ending(0))
        save(scratch.hardware, hardware or {"gpus": [], "cpu": []})
        spec = Spec.model_validate({"model": factory("linear")})
        request = Request.for_spec(spec, profile="p", run="r", scratch=tmp_path, output=str(tmp_path / "out"))
        return publish(request, [Leavings(tmp_path, 0)])[0]

    return publish_trace
