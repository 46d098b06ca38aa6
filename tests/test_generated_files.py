from hack.generate import generated_files


def test_generated_files_are_current():
    stale = [path.name for path, content in generated_files() if path.read_text() != content]
    assert stale == [], "run make generate"
