"""What a workload's author is warned of."""

from __future__ import annotations

from enum import StrEnum
from typing import NamedTuple


class Reason(StrEnum):
    """The reason of a Warning event. Users filter by these, and docs/troubleshooting.md explains them."""

    CANNOT_GROUP = "PodGrouperWarning"
    """For a warning that has no better reason."""
    OWNER_FORBIDDEN = "OwnerForbidden"
    KARTA_IGNORED = "KartaIgnored"
    SETTING_IGNORED = "GangSettingIgnored"
    MEMBERS_DISAGREE = "MembersDisagree"
    GROUP_TOO_LARGE = "GroupTooLarge"
    TOPOLOGY_NOT_ENFORCED = "TopologyNotEnforced"

    GANG_REDUCED = "GangReduced"
    NO_QUOTA_GROUP = "NoKueuePodGroup"
    NO_SHARED_GROUP = "NoSharedGroup"
    NO_SAFE_GANG = "NoSafeGang"
    GANG_CAPPED = "GangCapped"
    GANG_ROLLS_IN_STEPS = "GangRollsInSteps"
    GANG_CONFLICT = "GangConflict"
    GANG_ROLE_SHARED = "GangRoleShared"
    GANG_INCOMPLETE = "GangIncomplete"
    GANG_BELOW_MINIMUM = "GangBelowMinimum"
    GANG_YIELDED = "GangYielded"

    QUEUE_MISSING = "QueueMissing"
    QUEUE_IN_OTHER_NODE_POOL = "QueueInOtherNodePool"
    QUEUE_NOT_LEAF = "QueueNotLeaf"
    QUEUE_ORPHANED = "QueueOrphaned"
    QUEUE_INACTIVE = "QueueInactive"
    QUEUE_FORBIDDEN = "QueueForbidden"
    QUEUE_CONFLICT = "QueueConflict"
    QUEUE_KIND_NOT_INSTALLED = "QueueKindNotInstalled"
    QUEUE_CHECK_FORBIDDEN = "QueueCheckForbidden"
    QUEUE_CHECK_FAILED = "QueueCheckFailed"


class Problem(NamedTuple):
    """One warning."""

    reason: Reason
    message: str
    """It names the cause and the remedy."""
    queue: str | None = None
    """The queue that it is about, if it is about one."""
    only_at_admission: bool = False
    """The stored pod does not show this problem, so the reconciler will not find it. The webhook sends the event."""


class PluginFault(Exception):
    """The plugin raised, or gave an answer that cannot be used."""
