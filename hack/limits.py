"""The limits and periods that users can meet, with their values taken from the code."""

from binder import keys
from grouper.admission import review
from grouper.api import MAX_SUBGROUPS
from grouper.api.objects import INT32_MAX
from grouper.contention import rounds
from grouper.decision import metadata, validity, walk
from grouper.karta import definition, jq_process
from grouper.queues import checks
from grouper.sizing import parts, requested
from grouper.timings import GrouperTimings as Timings
from kubeio import events
from podmuster.inspect.explain import documents, manifests
from webhook_certs.rotation import Policy

NOT_GROUPED, IGNORED = "The pod is not grouped", "It is ignored"


def _mib(size):
    return f"{size >> 20} MiB"


def rows():
    jq = f"{Timings.jq_slow:g} s; {jq_process.MAX_RESULTS} results; {_mib(jq_process.MAX_MEMORY)}"
    manifest = f"{_mib(manifests.MAX_FILE_BYTES)}; {documents.MAX_DEPTH} levels; {documents.MAX_VALUES:,} values"
    return [
        ["An AdmissionReview", f"{_mib(review.MAX_REVIEW_BYTES)}; {review.MAX_POD_DEPTH} levels", "HTTP 413 or 400"],
        ["Admission of a pod", f"{Timings.admission_deadline:g} s", "The reconciler finishes it"],
        ["Owners above a pod", f"{walk.MAX_DEPTH}", NOT_GROUPED],
        ["Leaves of a gang", f"{MAX_SUBGROUPS:,}, in {validity.MAX_TREE_DEPTH} levels", NOT_GROUPED],
        ["A count in a workload", f"{INT32_MAX:,}", NOT_GROUPED],
        ["`min-member`, or a role's count", f"{requested.ALL:,}", IGNORED],
        ["`gang-size`, or the number of roles", f"{MAX_SUBGROUPS:,}", IGNORED],
        ["Workloads in one gang", f"{parts.MAX_PARTS:,}", "Its pods stay gated"],
        ["An annotation that a group inherits", f"{metadata.MAX_VALUE_LENGTH:,} characters", IGNORED],
        ["A jq expression", jq, NOT_GROUPED],
        ["A Karta's components", f"{definition.MAX_COMPONENTS}, in {definition.MAX_COMPONENT_DEPTH} levels", IGNORED],
        ["A queue's ancestors", f"{checks.MAX_HIERARCHY_DEPTH}", "They are not checked"],
        ["`gpu-memory`", f"{keys.MAX_COUNT:,}", "The pod is refused"],
        ["A manifest file", manifest, "`explain -f` refuses it"],
        ["Queued events", f"{events.MAX_QUEUED:,}", "Normal ones are dropped first"],
        ["Distinct warnings for one object", f"{events.MAX_WARNINGS_PER_OBJECT} at a time", "They are not sent"],
        ["A provisional group with no pod", f"{Timings.provisional_group:g} s", "It is deleted"],
        ["A gang with too few pods", f"{Timings.gang_incomplete:g} s", "`GangIncomplete`"],
        ["A gang that runs short", f"{Timings.gang_below_minimum:g} s", "`GangBelowMinimum`"],
        ["A hold", f"{rounds.LONGEST_HOLD} stall timeouts", "It is released"],
        [
            "Being left out after a round in vain",
            f"{rounds.FIRST_BACKOFF} stall timeouts, doubling",
            "It takes part again",
        ],
        ["The CA", f"{(Policy.authority_lifetime - Policy.authority_margin).days:,} days", "It is rotated"],
        ["The serving certificate", f"{(Policy.leaf_lifetime - Policy.leaf_margin).days} days", "It is renewed"],
    ]
