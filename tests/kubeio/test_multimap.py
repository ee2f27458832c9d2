import tracemalloc

from hypothesis import given
from hypothesis import strategies as st

from kubeio.multimap import MultiMap


@given(st.lists(st.tuples(st.sampled_from("xy"), st.sampled_from("abc"), st.none() | st.integers())))
def test_it_answers_as_a_dict_of_dicts_would(changes):
    values, expected = {}, {"x": {}, "y": {}}
    found = MultiMap(values.__getitem__)
    for key, name, value in changes:
        member = key, name
        if value is not None:
            values[member] = expected[key][member] = value
            assert found.add(key, member) == key
        elif expected[key].pop(member, None) is not None:
            found.remove(key, member)
        assert list(found.members(key)) == list(expected[key])
        assert found.values(key) == list(expected[key].values())
        assert set(found.keys()) == {each for each, members in expected.items() if members}


def test_the_members_of_a_key_share_one_copy_of_it():
    found = MultiMap(str)
    _, *later = (found.add(tuple("key"), member) for member in range(4))
    assert len(set(map(id, later))) == 1


def test_a_single_member_takes_no_more_room_than_an_entry_of_a_dict():
    def room(add):
        keys = [(number,) for number in range(5000)]
        tracemalloc.start()
        for key in keys:
            add(key, key)
        taken, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return taken

    assert room(MultiMap(str).add) < 1.2 * room({}.setdefault)
