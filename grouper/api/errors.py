"""How a plugin says that it has no answer."""


class InvalidWorkload(Exception):
    """The workload's author must change something. They see the text in a Warning event."""

    def __init__(self, field: str, problem: str) -> None:
        """`problem` continues the sentence that `field` starts, and says what would be right."""
        super().__init__(f"{field} {problem}")
        self.field = field


class NotYet(Exception):
    """Something that is expected to come is missing. The plugin is asked again when anything that it read changes."""


class UndeclaredRead(Exception):
    """A fault of the plugin: it read a kind or a field that it did not declare, and that no cache keeps."""
