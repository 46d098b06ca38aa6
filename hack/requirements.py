"""Usage: requirements.py PYPROJECT [EXTRA...]. Prints the project's requirements, for an image's lower layer."""

import sys
import tomllib
from pathlib import Path

if __name__ == "__main__":
    project = tomllib.loads(Path(sys.argv[1]).read_text())["project"]
    extras = [requirement for extra in sys.argv[2:] for requirement in project["optional-dependencies"][extra]]
    print(*project["dependencies"], *extras, sep="\n")
