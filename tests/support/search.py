"""A seeded search of a state machine's runs for a violated invariant, on the real API server."""

import contextlib

import uvloop
from hypothesis import Phase, seed, settings
from hypothesis.errors import Flaky
from hypothesis.stateful import run_state_machine_as_test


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
