"""The flags that say where reservation pods are, which `gpus`, `doctor` and `rbac` need as the binder does."""

import click

from binder.settings import BinderSettings, ReservationSettings
from podmuster import flags

DEFAULT = "kai-resource-reservation"

reservations = flags.several(
    click.option(
        "--resource-reservation-namespace", type=flags.LABEL, default=DEFAULT, help="Where reservation pods run."
    ),
    click.option(
        "--resource-reservation-service-account", type=flags.NAME, default=DEFAULT, help="Their service account."
    ),
    click.option(
        "--resource-reservation-app-label",
        type=flags.LABEL_VALUE,
        default=DEFAULT,
        help="Their app label. It must be the scheduler's too.",
    ),
)


def binder_settings(given: flags.Flags) -> BinderSettings:
    """As much of the binder's settings as these flags and --scheduler-name give."""
    where = (given[f"resource_reservation_{part}"] for part in ("namespace", "service_account", "app_label"))
    return BinderSettings(scheduler_name=given["scheduler_name"], reservations=ReservationSettings(*where))
