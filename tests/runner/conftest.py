from dataclasses import replace

import pytest

from modelprofile.api.run import Request
from modelprofile.api.spec import Spec
from profiler_runner.node_output import NodeOutput
from profiler_runner.publish import publish
from profiler_runner.recorder.contract import Environment, Exit, HardwareSamples
from profiler_runner.recorder.scratch import Scratch, save
from tests.commands import factory


@pytest.fixture
def publish_trace(tmp_path):
    def publish_trace(content, hardware=None, **recorded):
        scratch = Scratch(tmp_path)
        scratch.traces.mkdir()
        (scratch.traces / "rank0.1.pt.trace.json").write_bytes(content)
        recording = scratch.new_recording(0, 1)
        recording.environment, recording.complete = Environment("Test GPU", 1, "2", 1, "Calls"), True
        scratch.save_recording(replace(recording, **recorded))
        save(scratch.exit, Exit(0))
        save(scratch.hardware, hardware or HardwareSamples([], []))
        spec = Spec.model_validate({"model": factory("linear")})
        request = Request.for_spec(spec, profile="p", run="r", scratch=tmp_path, output=str(tmp_path / "out"))
        return publish(request, [NodeOutput(tmp_path, 0)])[0]

    return publish_trace
