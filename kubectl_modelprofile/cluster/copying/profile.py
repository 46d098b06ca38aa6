"""The profile of an existing workload."""

import re
from argparse import Namespace
from dataclasses import replace

from modelprofile.api.base import API_VERSION, KIND
from modelprofile.api.children import PREPARE, PROFILE, PUBLISH
from modelprofile.api.pod import MOST_INIT_CONTAINERS
from modelprofile.api.restricted import DEFAULT_USER

from ...errors import CommandError
from ...output import note
from .command import environment, expand, refuse_meeting_the_original
from .fields import Body, Fields, filled
from .metadata import copy_metadata
from .original import Original, fetch, read_original
from .volumes import copy_volumes

_GPU = re.compile(r"(nvidia|amd)\.com/(gpu|mig-).*|gpu\.intel\.com/(i915|xe)")
_MESH_CONTAINERS = ("istio-", "linkerd-")
# The API server adds these to every pod.
_DEFAULT_TOLERATIONS = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")


def profile_of_workload(options: Namespace) -> Body:
    workload, services = fetch(options)
    try:
        original = read_original(workload, services)
        spec = _spec(original, options)
    except (AttributeError, KeyError, TypeError, ValueError):
        raise CommandError(
            f"{options.original} is not a valid {workload['kind']}; kubectl apply --dry-run=server says why"
        ) from None
    for what in dict.fromkeys(original.left_out):
        note(f"Not carried over: {what}")
    pod = spec.get("pod", {})
    if "serviceAccountName" in pod or "secret" in str([pod.get("env"), pod.get("envFrom"), spec.get("volumes")]):
        note("The copy has the original's credentials, so it can still write to its buckets and other services.")
    name = f"{original.name[:240].rstrip('-.')}-profile" if original.name else None
    metadata = filled(name=name, namespace=original.metadata.get("namespace"))
    return {"apiVersion": API_VERSION, "kind": KIND, "metadata": metadata, "spec": spec}


def _spec(original: Original, options: Namespace) -> Body:
    pod = Fields(original.template["spec"])
    containers = pod.take("containers")
    chosen = _choose(containers, original, options.container)
    main = Fields(chosen, f"{chosen['name']}.")
    sidecars = [each | {"restartPolicy": "Always"} for each in containers if each is not chosen]
    others = _that_fit([*pod.take("initContainers", ()), *sidecars], original)
    mounts = [mount for each in (chosen, *others) for mount in each.get("volumeMounts") or ()]

    gpus, resources = _resources(main.take("resources", {}))
    if claims := pod.take("resourceClaims"):
        gpus = {"gpus": 1} if not gpus["gpus"] else gpus
        note("gpus has to say how many GPUs resourceClaims give; set that with --gpus.")
    if gpus["gpus"] and original.kind == "PyTorchJob":
        original.variables.setdefault("PET_NPROC_PER_NODE", "auto")
    env, env_from = environment(main.take("env", []), original), main.take("envFrom")
    command = _command(main, options.script)
    if not options.script:
        command, _ = expand(command, env, original, has_env_from=bool(env_from))
        refuse_meeting_the_original(command)
    for_all, for_pod = copy_metadata(original)
    tolerations = [each for each in pod.take("tolerations", ()) if each.get("key") not in _DEFAULT_TOLERATIONS]
    account = pod.take("serviceAccountName", pod.peek("serviceAccount"))
    settings = filled(
        resources=resources,
        env=env,
        envFrom=env_from,
        initContainers=[_init_container(each, original) for each in others],
        resourceClaims=claims,
        tolerations=tolerations,
        serviceAccountName=None if account == "default" else account,
    )
    pod.ignore(schedulerName="default-scheduler")
    settings |= pod.take_all(
        "nodeSelector", "affinity", "imagePullSecrets", "priorityClassName", "runtimeClassName", "schedulerName"
    )
    spec = filled(
        script=filled(command=command, workingDir=main.take("workingDir")),
        **main.take_all("image", "imagePullPolicy"),
        **gpus,
        nodes=original.nodes if original.nodes > 1 else None,
        volumes=copy_volumes(pod.take("volumes", []), mounts, options.writable, original.left_out),
        pod=settings | _identity(pod.part("securityContext"), main.part("securityContext")) | for_pod,
        **for_all,
    )
    if "runAsUser" not in spec.get("pod", {}):
        original.left_out.append(f"the image's own user and home folder: the copy runs as user {DEFAULT_USER}")
    if "serviceAccountName" in settings and pod.peek("automountServiceAccountToken") is not False:
        original.left_out.append("the service account's API token, which no run gets")
    _ignore_plumbing(main)
    pod.ignore("restartPolicy", "terminationGracePeriodSeconds", "serviceAccount", "priority", "preemptionPolicy")
    pod.ignore("enableServiceLinks", "overhead", dnsPolicy="ClusterFirst", automountServiceAccountToken=False)
    if unread := [*original.spec.unread(), *pod.unread(), *main.unread()]:
        original.left_out.append(", ".join(unread))
    return spec


def _choose(containers: list[Body], original: Original, wanted: str | None) -> Body:
    by_name = {each["name"]: each for each in containers}
    annotations = (original.template.get("metadata") or {}).get("annotations") or {}
    guesses = (
        [name for name in by_name if not name.startswith(_MESH_CONTAINERS)],
        [name for name, each in by_name.items() if _asks_for_gpus(each)],
        [name for name in by_name if name in ("pytorch", annotations.get("kubectl.kubernetes.io/default-container"))],
    )
    name = wanted or next((names[0] for names in guesses if len(names) == 1), None)
    if name not in by_name:
        raise CommandError(f"name the container to profile with --container: {', '.join(by_name)}")
    return by_name[name]


def _asks_for_gpus(container: Body) -> bool:
    resources = container.get("resources") or {}
    return bool(_resources(resources)[0]["gpus"] or resources.get("claims"))


def _that_fit(containers: list[Body], original: Original) -> list[Body]:
    kept: list[Body] = []
    for container in containers:
        if container["name"].startswith(_MESH_CONTAINERS):
            why = "a mesh adds its own"
        elif _asks_for_gpus(container):
            why = "only the workload gets GPUs"
        elif len(kept) == MOST_INIT_CONTAINERS:
            why = f"a profile has at most {MOST_INIT_CONTAINERS} beside the workload"
        else:
            kept.append(container)
            continue
        original.left_out.append(f"the container {container['name']}: {why}")
    return kept


def _command(container: Fields, replacement: list[str]) -> list[str]:
    command, arguments = container.take("command"), container.take("args", [])
    if not command and not replacement:
        raise CommandError(
            "the container runs its image's own entrypoint, which only the image knows; give the whole command after "
            f"--, as in: -- python train.py {' '.join(map(str, arguments))}"
        )
    return replacement or [*command, *arguments]


def _resources(given: Body) -> tuple[Body, Body]:
    """The fields for GPUs, and the rest."""
    gpus: Body = {"gpus": 0}
    rest = {kind: dict(given.get(kind) or {}) for kind in ("requests", "limits")}
    for amounts in rest.values():
        for name in list(filter(_GPU.fullmatch, amounts)):
            gpus |= {"gpus": int(amounts.pop(name))} | ({} if name == "nvidia.com/gpu" else {"gpuResource": name})
    return gpus, filled(**rest)


def _identity(pod: Fields, container: Fields) -> Body:
    given = pod.take_all("runAsUser", "runAsGroup", "fsGroup", "supplementalGroups")
    given |= container.take_all("runAsUser", "runAsGroup")
    # A run's first group has its user's number.
    if (group := given.pop("runAsGroup", None)) not in (None, given.get("runAsUser")):
        given["supplementalGroups"] = [*given.get("supplementalGroups", ()), group]
    for context in (pod, container):
        _ignore_restrictions(context)
    return given


def _ignore_restrictions(context: Fields) -> None:
    """Those that every run has."""
    context.ignore("runAsNonRoot", "fsGroupChangePolicy", "readOnlyRootFilesystem", privileged=False)
    context.ignore(allowPrivilegeEscalation=False, seccompProfile={"type": "RuntimeDefault"})
    context.part("capabilities").ignore("drop")


def _ignore_plumbing(container: Fields) -> None:
    container.ignore("name", "volumeMounts", "terminationMessagePath", "terminationMessagePolicy", "stdin", "tty")


def _init_container(given: Body, original: Original) -> Body:
    container, name = Fields(given, f"{given['name']}."), given["name"]
    copy: Body = {"name": f"{name}-0" if name in (PREPARE, PROFILE, PUBLISH) else name}
    copy |= container.take_all("image", "imagePullPolicy", "workingDir", "env", "envFrom", "restartPolicy")
    copy |= filled(resources=_resources(container.take("resources", {}))[1])
    if "restartPolicy" in copy:
        copy |= container.take_all("startupProbe")
    command, arguments = container.take("command", []), container.take("args", [])
    # Only the workload is told where the ranks meet.
    alone = replace(original, nodes=1)
    words, needs_shell = expand([*command, *arguments], copy.get("env", []), alone, has_env_from="envFrom" in copy)
    if needs_shell and not command:
        original.left_out.append(f"the expansion of $(NAME) in the args of {name}, which has no command")
        words = arguments
    copy |= filled(**{"command" if command else "args": words})
    _ignore_plumbing(container)
    _ignore_restrictions(container.part("securityContext"))
    if unread := list(container.unread()):
        original.left_out.append(", ".join(unread))
    return copy
