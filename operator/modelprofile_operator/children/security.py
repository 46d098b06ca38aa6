"""The identity and environment of our pods, which keep the API out of their reach."""

from modelprofile.api.pod import Pod
from modelprofile.api.restricted import restricted_context

from ..config import Config
from ..kinds import Body
from .metadata import present


def restricted_pod(pod: Pod, config: Config, fs_group: int | None) -> Body:
    secrets = dict.fromkeys(secret.name for secret in (*config.image_pull_secrets, *(pod.image_pull_secrets or ())))
    ownership = {} if fs_group is None else {"fsGroup": fs_group, "fsGroupChangePolicy": "OnRootMismatch"}
    return present(
        securityContext=restricted_context(pod) | ownership,
        automountServiceAccountToken=False,
        enableServiceLinks=False,
        serviceAccountName=pod.service_account_name,
        imagePullSecrets=[{"name": name} for name in secrets],
    )


def unexpanded(text: str) -> str:
    """Kubernetes expands $(NAME) in commands and variables, and reads $$ as one dollar sign."""
    return text.replace("$", "$$")


def environment(**variables: str) -> list[Body]:
    return [{"name": name, "value": unexpanded(value)} for name, value in variables.items()]


def identity_environment(home: str) -> dict[str, str]:
    """The user has no entry in /etc/passwd, and libraries want a name and a place for caches."""
    return {"HOME": home, "USER": "modelprofile"}
