"""What the checker finds in kernels."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    """One fault, with its repeats folded. str() gives it with its source line, for a person."""

    kind: str
    """Either "bounds", "overrun", "race", "divergence", "uninitialised" or "other"."""
    kernel: str
    file: str
    line: int
    column: int
    argument: str
    message: str
    advice: str
    text: str
    item: tuple[int, int, int] | None
    """The work-item's global id, unless a whole work-group is at fault."""
    group: tuple[int, int, int]
    count: int

    def __str__(self) -> str:
        return self.text
