"""Converting between whole currency units, such as 1.50, and the cents of Prolific's API."""

from decimal import Decimal

from duckrabbit.core.errors import UserError

Amount = float | Decimal | str
"""A sum of money in whole units of the account's currency."""


def to_cents(amount: object, what: str) -> int:
    """Convert an amount exactly, and refuse a fraction of a cent. `what` names it in the error."""
    # A computed float is rarely exact: 3 * 0.05 is 0.15000000000000002.
    text = str(round(amount, 6) if isinstance(amount, float) else amount)
    try:
        cents = Decimal(text) * 100
        valid = 0 <= cents < 10**9 and cents == cents.to_integral_value()
    except ArithmeticError:
        valid = False
    if not valid:
        raise UserError(
            f"{what} is '{amount}'. Give a sum such as 1.50, with at most two decimals and no "
            "currency sign."
        )
    return int(cents)


def from_cents(cents: float) -> float:
    """Return an amount in whole currency units, rounded to the cent."""
    return round(cents) / 100
