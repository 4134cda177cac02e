"""The format of stored data, which is the number of its last migration."""

from functools import cache
from importlib.resources import files

from steplens.schemas.errors import SteplensError


@cache
def known_migrations() -> dict[int, str]:
    found = [file for file in (files("steplens.storage") / "migrations").iterdir() if file.name.endswith(".sql")]
    numbered = {int(file.name.partition("_")[0]): file.read_text(encoding="utf-8") for file in found}
    if len(numbered) != len(found):
        raise SteplensError("two migrations have the same number")
    return dict(sorted(numbered.items()))


def current_format() -> int:
    return max(known_migrations())


def refuse_newer(found: int) -> None:
    if found > current_format():
        raise SteplensError(
            f"this data was written by a newer steplens (format {found}; this one reads up to {current_format()}). "
            "Upgrade steplens to open it."
        )
