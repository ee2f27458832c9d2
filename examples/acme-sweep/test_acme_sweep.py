import pytest
from acme_sweep import sweep

from grouper.api import InvalidWorkload
from grouper.testing import group, obj, rbac


def test_the_quorum_is_capped_by_the_trials():
    profile = obj("acme.example/v1", "GangProfile", "fast", spec={"quorum": 8})
    for trials, expected in [(3, 3), (20, 8)]:
        owner = obj("acme.example/v1", "Sweep", "lr", spec={"trials": trials, "profile": "fast"})
        assert group(sweep, owner, cluster=[profile]).min_member == expected


def test_the_author_is_told_what_is_wrong():
    with pytest.raises(InvalidWorkload, match=r"spec\.trials is 0"):
        group(sweep, obj("acme.example/v1", "Sweep", "lr", spec={"trials": 0}))


def test_it_reads_only_its_own_kinds():
    assert rbac(sweep) == {"Sweep.acme.example", "GangProfile.acme.example"}
