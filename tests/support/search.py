"""A seeded search of a state machine's runs for a violated invariant, on the real API server."""

import contextlib

import uvloop
from hypothesis import Phase, seed, settings
from hypothesis.errors import Flaky
from hypothesis.stateful import rule, run_state_machine_as_test


def step(make_rule=rule, **arguments):
    """A rule that is a coroutine. The daemon runs on during its requests, and during those of `after_each_step`."""

    def decorate(action):
        def act(self, **values):
            self.loop.run_until_complete(action(self, **values))
            self.loop.run_until_complete(self.after_each_step())

        act.__name__ = action.__name__
        return make_rule(**arguments)(act)

    return decorate


class Search:
    """Looks for violations whose text begins with `sought`. The machine reports each one that it sees."""

    def __init__(self, sought=""):
        self.sought, self.violations = sought, []

    def report(self, violation):
        if violation.startswith(self.sought):
            self.violations.append(violation)
            raise AssertionError(violation)

    def run(self, machine, plane, examples):
        options = settings(
            max_examples=examples,
            stateful_step_count=30,
            phases=[Phase.generate],
            report_multiple_bugs=False,
            derandomize=False,
        )
        with contextlib.closing(uvloop.new_event_loop()) as loop:  # as in the daemons
            run_state_machine_as_test(seed(1)(lambda: machine(plane, loop, self)), settings=options)


def assert_invariants_hold(machine, plane, examples):
    search = Search()
    search.run(machine, plane, examples)
    assert not search.violations  # hypothesis drops an error in the teardown of a run that it has cut short


def assert_violation_is_found(machine, plane, invariant):
    """One fault can violate several invariants, and timing decides which comes first. So the others are passed over."""
    search = Search(f"{invariant}:")
    try:
        search.run(machine, plane, examples=300)
    except (AssertionError, Flaky):  # a real server never replays a run exactly
        if not search.violations:
            raise
    assert search.violations, f"no run violated {invariant!r}"
