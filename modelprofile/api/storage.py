"""Object storage in the spec."""

import re

from .base import Settings
from .pod import RESERVED_ROOT, ObjectName

URL_PATTERN = r"(s3|gs|az)://[^/]+|https://[a-z0-9]+\.blob\.core\.windows\.net/[^/?]+"
SECRET_FOLDER = f"{RESERVED_ROOT}/storage"


def is_url(location: str) -> bool:
    return re.match(r"[a-z][a-z0-9+]+://", location) is not None


class Storage(Settings):
    """Credentials for s3://, gs:// and az:// locations. Without them, the pod's cloud identity is used."""

    secret_name: ObjectName
    """A Secret with the provider's usual variables, such as AWS_ACCESS_KEY_ID. Its keys are also files in
    /modelprofile/storage. The workload never sees it."""
