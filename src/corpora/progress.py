"""How long work reports on itself."""


class Progress:
    """Reports nothing. Subclass it to follow a build or a study."""

    def start(self, stage: str, total: int) -> None:
        """A stage begins, with about `total` bytes to work through."""

    def count(self, stage: str, total: int) -> None:
        """A stage begins, with `total` items, such as steps or texts, to work through."""

    def advance(self, amount: int) -> None:
        """The current stage has finished `amount` more bytes or items."""
