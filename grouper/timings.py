"""The grouper's deadlines, waits and periods."""

from __future__ import annotations

from dataclasses import dataclass

from kubeio.timings import Timings


@dataclass(frozen=True, kw_only=True)
class GrouperTimings(Timings):
    """All in seconds. `Grouper` takes one, and its parts read it as `store.timings`."""

    admission_deadline: float = 3.0
    """How long the webhook works on one pod. It leaves the rest to the reconciler."""
    queue_warning: float = 0.5
    """How long the webhook waits for a queue check that can only lead to a warning."""

    read_patience: float = 0.25
    """How long a reconciler's worker waits for a read before it turns to other work."""
    first_list: float = 30.0
    """How long a kind's first list may stand still, before decisions read its objects one by one."""
    unwatched_fresh: float = 5.0
    """How long the answer to a read that no watch covers is trusted."""
    unwatched_failure: float = 1.0
    """How long a passing failure of such a read is remembered."""
    unwatched_idle: float = 60.0
    """How often such a read is repeated while pods depend on it, but no decision asks for it."""

    warning_patience: float = 5.0
    """How long something may be missing before its author is warned. Until then it is most likely a harmless race."""
    warning_repeat: float = 900.0
    """How often the warning about a stuck pod is repeated, as the cause would otherwise expire with its event."""
    provisional_group: float = 300.0
    """How long a group that the webhook created waits for its first stored pod, before it is deleted."""
    empty_group: float = 10.0
    """How long an empty group is kept, so that a replica which is only being recreated keeps its place in the queue."""
    group_settling: float = 1.5
    """How long the scheduler and the other replicas are given to see a change to a group, where pods rely on that."""
    rest_per_subgroup: float = 0.0001
    """After each plan, a group is not planned again for this long times its number of subgroups."""
    rest_per_pod: float = 0.001
    """When a change has had hundreds of pods decided again, the next one waits this long times their number..."""
    longest_rest: float = 10.0
    """...but no longer than this."""

    jq_quick: float = 0.5
    """How long a Karta's jq expression may run on a quick worker, which is all that admission uses."""
    jq_slow: float = 3.0
    """How long it may then run on the slow worker."""
    jq_demotion: float = 300.0
    """How long an expression that overran a quick worker stays away from those, for that workload."""
    jq_ban: float = 30.0
    """How long one that overran the slow worker too fails at once."""

    grant_given: float = 60.0
    """How long the answer that a namespace may use a queue is trusted."""
    grant_lacking: float = 10.0
    """The same for a no, or a failed review. It is shorter because somebody is waiting for it to change."""
    refusal_review: float = 10.0
    """How often the grouper asks whether a group that was refused for its queue has its grant now."""
    refusal_retry: float = 60.0
    """How often a refused group is tried whatever reviews say, as the policy or the size limit may have changed."""

    monitor_tick: float = 1.0
    """How often the metrics take in the gangs that have changed."""
    monitor_resync: float = 60.0
    """How often every waiting gang is looked at, as the monitor is not told when a queue changes."""
    gang_loss: float = 1.5
    """How long a gang that has lost a pod must be below its minimum, for its history to tell of that."""
    gang_incomplete: float = 60.0
    """How long a gang may have too few pods to start before its author is warned."""
    gang_below_minimum: float = 300.0
    """How long a gang may run with too few pods before its author is warned."""

    quota_settling: float = 3.0
    """How long a quota system's group runs on with fewer pods before they are told. Many end within moments."""
    quota_first_look: float = 1.0
    """How soon the workload of such a group is looked at again..."""
    quota_resync: float = 60.0
    """...and how rarely in the end."""

    wake_surplus: float = 0.1
    """How long a pod beyond its group's minimum waits, before a scheduler that forgets pods is made to try it..."""
    wake_gang: float = 1.0
    """...and how long a small gang does. Each further wait is twice as long..."""
    wake_longest: float = 10.0
    """...up to this."""

    referee_tick: float = 0.5
    """How often the leader sees whether a gang has stalled, and how far each round has come."""
