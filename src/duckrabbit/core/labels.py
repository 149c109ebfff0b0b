"""The classes that a model or a study can answer with."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from duckrabbit.core.errors import UserError


@dataclass(frozen=True)
class Labels:
    """The classes, in the order of a model's outputs.

    Files store the `ids`, which are unique. People read the `names`, which need not be: ImageNet
    has two classes named "crane".
    """

    ids: tuple[str, ...]
    names: tuple[str, ...]

    def __post_init__(self) -> None:
        if len(self.ids) != len(self.names):
            raise UserError(
                f"Labels need one name for each id, but got {self.ids} and {self.names}."
            )
        if len(set(self.ids)) != len(self.ids):
            raise UserError(f"Label ids must be distinct, but got {self.ids}.")

    @classmethod
    def of(cls, ids: Iterable[object]) -> Self:
        """Make labels whose names are their ids."""
        texts = tuple(map(str, ids))
        return cls(texts, texts)

    def __len__(self) -> int:
        return len(self.ids)
