"""The containers that run the user's code: the workload, and those that start before it."""

from modelprofile.api.children import PROFILE
from modelprofile.api.pod import RESERVED_ROOT, EnvVar, InitContainer
from modelprofile.api.restricted import NO_GPUS, restricted_container
from modelprofile.api.run import RECORDER_PROGRAM, RECORDER_STARTED, TERMINATION_LOG
from modelprofile.api.spec import Spec
from modelprofile.api.target import ROSTER_FOLDER

from ..config import Config
from ..kinds import Body
from . import security
from .metadata import present
from .resources import RunResources

SCRATCH_MOUNT: Body = {"name": "scratch", "mountPath": f"{RESERVED_ROOT}/scratch"}
ROSTER_MOUNT: Body = {"name": "roster", "mountPath": f"{SCRATCH_MOUNT['mountPath']}/{ROSTER_FOLDER}", "readOnly": True}
_HOME = f"{RESERVED_ROOT}/home"


def workload_container(spec: Spec, config: Config, resources: RunResources, mounts: list[Body]) -> Body:
    variables = {} if spec.gpus else dict(NO_GPUS)
    if cpus := resources.limit("cpu"):
        # torch would start a thread for each core of the node, and be throttled.
        variables |= dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS"), str(max(1, int(cpus))))
    # A target's collector needs no torch, and the smaller image is on the node already.
    image, own = (
        (config.image, [SCRATCH_MOUNT, ROSTER_MOUNT]) if spec.target else (config.runner_image, [SCRATCH_MOUNT])
    )
    return _restricted(variables, spec.pod.env, [*own, *mounts]) | present(
        name=PROFILE,
        image=spec.image or image,
        imagePullPolicy=spec.image_pull_policy or (None if spec.image else config.image_pull_policy),
        command=["python3", f"{SCRATCH_MOUNT['mountPath']}/{RECORDER_PROGRAM}", TERMINATION_LOG, RECORDER_STARTED],
        envFrom=spec.pod.env_from,
        resources=resources.workload(),
    )


def init_container(given: InitContainer, resources: RunResources, mounts: list[Body]) -> Body:
    words = {
        field: [security.unexpanded(word) for word in value]
        for field, value in (("command", given.command), ("args", given.args))
        if value
    }
    usual = resources.publish() if given.restart_policy else resources.init_container()
    return {"resources": usual} | given.to_dict() | words | _restricted(NO_GPUS, given.env, mounts)


def _restricted(variables: dict[str, str], own: list[EnvVar] | None, mounts: list[Body]) -> Body:
    overridden = {variable.name for variable in own or ()}
    ours = security.identity_environment(_HOME) | variables
    taken = {mount["mountPath"].rstrip("/") for mount in mounts}
    folders = (("home", _HOME), ("shm", "/dev/shm"))
    return {
        "env": security.environment(**{name: value for name, value in ours.items() if name not in overridden})
        + [variable.to_dict() for variable in own or ()],
        "volumeMounts": mounts + [{"name": name, "mountPath": path} for name, path in folders if path not in taken],
        "securityContext": restricted_container(read_only=False),
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }
