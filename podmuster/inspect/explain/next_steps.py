"""What to do about a cause. Other programs wrote its text, so this goes by their words, and the first match counts."""

from __future__ import annotations

import re

from grouper.api import Object

OF_A_QUEUE = "quota|limit|capability|overused"
_SEE_WHO = "`podmuster queues` and `podmuster gangs -A` show who holds the GPUs"
_SEE_NODES = "compare its node selector, affinity and tolerations with the nodes"
_BESIDE_ROOM = "^no room(?!.*(enough resources:|insufficient)).*"
_STEPS = {
    "gave way": "nothing: it starts again by itself, once there is room for all of it",
    "lost pods": f"wait for room, or protect it with a higher priority or more quota. {_SEE_WHO}",
    f"^no room.*({OF_A_QUEUE})": f"ask for less, or have the queue's limit raised. {_SEE_WHO}",
    f"{_BESIDE_ROOM}free ports": "remove its hostPort, or add nodes, as each takes only one pod with that port",
    f"{_BESIDE_ROOM}(volume|claim)": "see where its volumes can be had, with `kubectl describe pvc`",
    f"{_BESIDE_ROOM}(selector|taint|affinity)": _SEE_NODES,
    r"^no room: \d+/\d+ tasks in gang unschedulable[^.]*$": "it names no cause. Mend any other above, or see its log",
    "^no room": f"wait for room, ask for less, or add nodes. {_SEE_WHO}",
    "failed calling webhook|podmuster-gangs-": "bring that webhook back. For podmuster's, run `podmuster doctor`",
    "(exceeded|failed) quota": "ask for less, or have the quota raised: `kubectl -n {namespace} describe quota`",
    "PriorityClass": "create that PriorityClass, or name one of `kubectl get priorityclasses`",
    "not found|couldn't find key": "create what is missing, or correct its name in the pod template",
    "JobAlreadyActive": "mend or delete the Job that is still active",
    "probe failed": "correct the probe, or see why the container fails it: `kubectl -n {namespace} logs {name}`",
    "denied (the )?request|is (forbidden|invalid)": "correct what the message names. Its controller then tries again",
    "ImagePull|ErrImage|InvalidImageName": "correct the image's name, or the pull Secret",
    "OOMKilled": "raise the container's memory limit",
    "CrashLoopBackOff": "see why it ends: `kubectl -n {namespace} logs {name} --previous`",
    "exited with": "see why it ended: `kubectl -n {namespace} logs {name}`",
    r"BackoffLimitExceeded|\bDeadlineExceeded": "see its pods' logs, correct the fault, and submit it again",
}


def next_step(text: str, about: Object | None = None) -> str:
    step = next((step for words, step in _STEPS.items() if re.search(words, text, re.IGNORECASE)), None)
    step = step or "see `kubectl -n {namespace} describe {kind}/{name}`"
    return step.format(namespace=about.namespace, kind=about.kind.lower(), name=about.name) if about else step
