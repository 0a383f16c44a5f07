"""The limit on how far a model's own rules may grow a text."""

from collections.abc import Collection

from bitmill.errors import LimitError

# window.h has a copy of both, for the normalizers.
MAX_GROWTH = 64
GROWTH_MARGIN = 2**16


class Allowance:
    """A budget of characters that may be added to tokens. It grows with each token given.

    Once it is overdrawn it stays overdrawn, since the work that it refused was left half done.
    """

    def __init__(self, spender: str) -> None:
        self._spender = spender
        self.left = GROWTH_MARGIN

    def earn(self, tokens: Collection[str]) -> None:
        self.check()
        self.left += (MAX_GROWTH - 1) * sum(map(len, tokens))

    def spend(self, characters: int) -> None:
        self.left -= max(characters, 0)
        self.check()

    def check(self) -> None:
        if self.left < 0:
            raise LimitError(
                f"the model's {self._spender} would grow the text past the limit of "
                f"{MAX_GROWTH} times its size plus {GROWTH_MARGIN:,} characters"
            )
