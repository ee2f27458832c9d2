"""What happens between the pages of a list, which a real server gives no hold on."""

from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from kubeio.cache import Cache, Index
from kubeio.resources import CONFIG_MAPS


def stored(name, version, value="1", uid=None):
    return {"metadata": {"name": name, "uid": uid or name, "resourceVersion": str(version)}, "value": value}


class Lister:
    def __init__(self):
        self.projected = Counter()
        self.cache = Cache(self, CONFIG_MAPS, self._project)

    def _project(self, raw):
        self.projected[raw["metadata"]["name"]] += 1
        return raw["value"]

    async def pages(self, *_):
        for step in self._steps:
            if callable(step):
                step()
            else:
                yield str(self._position), [step]

    async def lists(self, position, *steps):
        """Each step is a page of one object, or something that happens meanwhile."""
        self._position, self._steps = position, steps
        await self.cache.fill()
        return self.held()

    def held(self):
        return {name: value for (_, name), value in self.cache.items()}


async def test_a_relist_projects_only_new_versions_and_takes_effect_at_once():
    lister, meanwhile = Lister(), []
    before = await lister.lists(10, *(stored(name, 1) for name in ("same", "touched", "changed", "gone")))
    pages = stored("same", 1), stored("touched", 11), stored("changed", 12, "2"), stored("new", 13)
    after = await lister.lists(20, *pages, lambda: meanwhile.append(lister.held()))
    assert meanwhile == [before]
    assert after == {"same": "1", "touched": "1", "changed": "2", "new": "1"}
    assert (lister.projected["same"], lister.cache.version(("", "touched"))) == (1, "11")


@given(is_first=st.booleans(), moment=st.integers(0, 2))
async def test_of_a_reply_and_a_list_the_newer_counts(is_first, moment):
    lister = Lister()
    if not is_first:
        await lister.lists(10, stored("ahead", 1), stored("behind", 2))

    def replies():
        for raw in (stored("ahead", 21, "reply"), stored("behind", 11, "reply"), stored("new", 22), stored("gone", 12)):
            lister.cache.absorb(raw)

    steps = [stored("ahead", 15, "list"), stored("behind", 16, "list")]
    steps.insert(moment, replies)
    assert await lister.lists(20, *steps) == {"ahead": "reply", "behind": "list", "new": "1"}


async def test_a_list_does_not_bring_back_what_was_deleted_meanwhile():
    lister = Lister()
    await lister.lists(10, stored("a", 1), stored("b", 2))

    def delete():
        for name in "ab":
            lister.cache.forget(("", name), name)

    assert await lister.lists(20, stored("a", 11, "2"), delete, stored("b", 2)) == {}


@settings(max_examples=40)
@given(st.lists(st.tuples(st.sampled_from("abc"), st.none() | st.text("xy", max_size=3))))
def test_an_index_finds_what_a_scan_would(changes):
    values = {}
    index = Index(list, values)
    for name, new in changes:
        old, values["", name] = values.get(("", name)), new
        index.update(("", name), old, new)
        for term in "xy":
            assert sorted(index[term]) == sorted(each for each in values.values() if each and term in each)
        assert set(index.known_terms()) == set("".join(filter(None, values.values())))
