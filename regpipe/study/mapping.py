"""What every part of the schema shares."""

from typing import Annotated, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict

T = TypeVar("T")

# `center: temp` means the same as `center: [temp]`.
Several = Annotated[
    tuple[T, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
]


class Section(BaseModel):
    """A mapping in a study or pipeline file. YAML gives text, and the schema converts it."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        coerce_numbers_to_str=True,
        defer_build=True,
    )
