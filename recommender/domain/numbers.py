"""Numbers as labels."""

from contextlib import suppress
from decimal import Decimal, InvalidOperation


def as_number(text: str) -> str | None:
    """Return a number in its plainest spelling, or None if the text is no number."""
    with suppress(InvalidOperation):
        number = Decimal(text.replace("−", "-"))
        return f"{number.normalize():f}" if number.is_finite() and abs(number.adjusted()) < 40 else None
    return None
