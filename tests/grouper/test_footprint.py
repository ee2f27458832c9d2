"""What keeps the grouper small in a large cluster, and that it changes no answer."""

from datetime import date

from hypothesis import given, settings
from hypothesis import strategies as st

from grouper.api import POD
from grouper.api.projection import project, project_object, tree
from grouper.model.reads import Get
from grouper.reconcile.dependencies import Dependencies
from tests.support.objects import pod

KEPT = tree(POD.fields)
READS = [Get(POD.gvk, "", name) for name in "xyz"]


def test_siblings_share_their_equal_parts():
    def sibling(name):
        return project_object(pod(name=name, labels={"app": "a"}, ownerReferences=[{"uid": "1"}]), KEPT)

    sibling("first")  # if the table of recent parts is full, this one empties it
    one, other = sibling("a"), sibling("b")
    assert one["spec"] is other["spec"]
    assert all(one["metadata"][part] is other["metadata"][part] for part in ("labels", "ownerReferences"))


def test_parts_that_only_look_alike_are_not_shared():
    for value in (1, True, 1.0, "1", [1], (1,), date(2020, 1, 1), date(2020, 1, 2), "2020-01-01", "\ud800"):
        raw = {"metadata": {}, "spec": {"size": value}}
        assert repr(project_object(raw, None)) == repr(raw)


def test_a_part_that_was_kept_whole_is_still_cut_down_for_another_kind():
    raw = pod()
    assert project_object(raw, None) == raw
    assert project_object(raw, KEPT) == project(raw, KEPT) != raw


@settings(max_examples=40)
@given(st.lists(st.tuples(st.sampled_from("abc"), st.sets(st.sampled_from(READS)))))
def test_a_read_has_the_readers_that_last_made_it(changes):
    dependencies, latest = Dependencies(), {}
    for name, reads in changes:
        dependencies.replace(("", name), reads)
        latest["", name] = reads
        for read in READS:
            assert set(dependencies.readers(read)) == {reader for reader, made in latest.items() if read in made}
