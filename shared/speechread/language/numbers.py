"""How English speakers read numbers as people write them: signs, decimals, times, fractions, ordinals and money."""

import re
from functools import cache
from itertools import product
from typing import Any

from speechread.language.ranges import PART

SCALES = ("", " thousand", " million", " billion", " trillion")
SIGNS = {"": [""], "-": ["minus", "negative"], "+": ["plus"]}
CURRENCIES = {"$": ("dollar", "cent", "cents"), "€": ("euro", "cent", "cents"), "£": ("pound", "penny", "pence")}
NUMBER = re.compile(
    r"""(?P<sign>(?<!\w)[-+])?(?P<currency>[$€£])?(?:
        (?P<hour>[01]?\d|2[0-4]):(?P<minute>[0-5]\d)(?![\d:])
      | (?P<numerator>\d{1,3})/(?P<denominator>[1-9]\d{0,2})(?![\d/])
      | (?P<ordinal>\d{1,9}|\d{1,3}(?:,\d{3}){1,2})(?:st|nd|rd|th)
      | (?=\.?\d)(?P<whole>[1-9]\d{0,2}(?:,\d{3})+(?!\d)|\d*)(?:\.(?P<decimals>\d+))?(?P<currency_after>[$€£])?
    )""",
    re.VERBOSE | re.ASCII,
)
_COMPOUND = re.compile(r"(?P<sign>-?)(?P<currency>[$€£]?)(?P<count>[0-9.]+)_(?P<rest>[0-9]+/[0-9]+|[a-z]+)")


def spoken(number: re.Match[str]) -> list[str]:
    """The ways to say a match of NUMBER, the usual one first."""
    currency = number["currency"] or number["currency_after"]
    if number["hour"]:
        ways = _time(int(number["hour"]), int(number["minute"]))
    elif number["numerator"]:
        ways = _fraction(int(number["numerator"]), int(number["denominator"]))
    elif number["ordinal"]:
        ways = [_ordinal(way) for way in cardinal(int(number["ordinal"].replace(",", "")))]
    elif currency and len(number["decimals"] or "00") == 2 and len(number["whole"]) < 16:
        return in_turn(SIGNS[number["sign"] or ""], _money(number["whole"], int(number["decimals"] or 0), currency))
    elif decimals := number["decimals"]:
        wholes = ["", "zero", "oh", "nought"] if number["whole"] in ("", "0") else _whole(number["whole"])
        ways = in_turn(
            wholes,
            ["point"],
            digits(decimals) + (cardinal(int(decimals)) if len(decimals) == 2 and decimals[0] != "0" else []),
        )
        if decimals == "5":
            ways += in_turn(wholes, ["and a half"]) if wholes[0] else ["half", "a half"]
    else:
        ways = _whole(number["whole"])
    return in_turn(SIGNS[number["sign"] or ""], ways, [f"{CURRENCIES[currency][0]}s" if currency else ""])


def spoken_word(word: str) -> list[str]:
    """The ways to say a word that is a number or a range's part of one. Any other word has none.

    A part has fewer than a number has, for "one" and "twenty-five" must not make 1,025, nor "twenty" and "five" 2,005.
    """
    if compound := _COMPOUND.fullmatch(word):
        counts = spoken_word(compound["sign"] + compound["count"])
        if compound["currency"]:
            return in_turn(counts, [compound["rest"]], [f"{CURRENCIES[compound['currency']][0]}s"])
        fractions = [way for way in spoken_word(compound["rest"]) if " " in way]
        return in_turn(counts[:2], ["and"], fractions) + in_turn(counts[:1], [w for w in fractions if w[:2] != "a "])
    if "_" not in word or not (part := PART.fullmatch(word)):
        return spoken(number) if (number := NUMBER.fullmatch(word)) else []
    value, to_come, is_first = int(part["digits"]), len(part["to_come"]), part["before"] != "_"
    if to_come == 2:
        ways = in_turn([_group(value)], ["", "hundred", "hundred and"])
    elif len(part["digits"]) == 2 and not is_first:
        ways = _minutes(value)
    else:
        counts = [way for way in cardinal(value) if is_first or not way.startswith("a ")] + ["a"] * (word[:2] == "1_")
        ways = in_turn(["", "and"] if value < 100 and not is_first else [""], counts, [SCALES[to_come // 3].strip()])
    return in_turn(SIGNS[part["before"] if is_first else ""], ways)


def number_words() -> list[str]:
    return [*_ordinal_words(), "point", "minus"]


def in_turn(*parts: list[str]) -> list[str]:
    """Each way to say one part after another."""
    return list(dict.fromkeys(" ".join(filter(None, way)) for way in product(*parts)))


def cardinal(value: int) -> list[str]:
    """Without "and", as Americans say it, and with it. Either may begin with "a"."""
    groups = [(group, scale) for power, scale in enumerate(SCALES) if (group := value // 1000**power % 1000)][::-1]
    plain = " ".join(_group(group) + scale for group, scale in groups) or "zero"
    linked = re.sub(r"hundred (?!thousand|\w+illion)", "hundred and ", plain)
    if len(groups) > 1 and 0 < value % 1000 < 100:
        linked = f"{linked.removesuffix(last := _group(value % 1000))}and {last}"
    ways = [plain] if linked == plain else [plain, linked]
    return ways + [f"a{way[3:]}" for way in ways if way.startswith("one ")]


def digits(text: str) -> list[str]:
    way = " ".join(_group(int(digit)) for digit in text)
    return [way, way.replace("zero", "oh")] if "0" in text else [way]


def _whole(text: str) -> list[str]:
    plain = text.replace(",", "")
    if len(plain) > 3 * len(SCALES) or plain[0] == "0":
        return digits(plain) + ["nought"] * (plain == "0")
    ways = cardinal(value := int(plain))
    # "Two fifty", "nineteen oh five" and "fifteen hundred".
    if 100 < value < 10_000 and value % 1000:
        ways += in_turn([_group(value // 100)], _minutes(value % 100) if value % 100 else ["hundred"])
    return ways if "," in text else list(dict.fromkeys(ways + digits(text)))


def _minutes(value: int) -> list[str]:
    return [_group(value)] if value >= 10 else [f"oh {_group(value)}"]


def _time(hour: int, minute: int) -> list[str]:
    name = _group(hour)
    if not minute:
        return [f"{name} o'clock", name, f"{name} hundred"]
    ways, following = in_turn([name], _minutes(minute)), _group(hour % 12 + 1 if hour <= 12 else (hour + 1) % 24)
    amount = min(minute, 60 - minute)
    amounts = {15: ["quarter", "a quarter"], 30: ["half"]}.get(amount, [_group(amount)])
    return ways + in_turn(amounts, [f"past {name}" if minute <= 30 else f"to {following}"])


def _fraction(numerator: int, denominator: int) -> list[str]:
    parts = {2: ["half"], 4: ["quarter", "fourth"]}.get(denominator, [_ordinal(_group(denominator))])
    if numerator != 1:
        parts = ["halves" if part == "half" else f"{part}s" for part in parts]
    counts = [_group(numerator), "a"] if numerator == 1 else [_group(numerator)]
    ways = in_turn(counts, parts) + parts * (numerator == 1)
    return ways + in_turn([_group(numerator)], ["over", "slash"], [_group(denominator)])


def _money(whole: str, cents: int, currency: str) -> list[str]:
    unit, one_cent, many_cents = CURRENCIES[currency]
    value = int(whole.replace(",", "") or 0)
    amounts = cardinal(value) + ["a"] * (value == 1)
    large = in_turn(amounts, [unit if value == 1 else f"{unit}s"])
    small = [f"{_group(cents)} {one_cent if cents == 1 else many_cents}"]
    if not (value and cents):
        return small if cents else large
    return in_turn(large, ["and", ""], small) + in_turn(large + amounts, _minutes(cents))


def _ordinal(way: str) -> str:
    """Only the last word changes."""
    head, _, last = way.rpartition(" ")
    return f"{head} {_ordinal_words()[last]}".lstrip()


@cache
def _ordinal_words() -> dict[str, str]:
    values = (*range(20), *range(20, 101, 10), 10**3, 10**6)
    return {_spelled(value, "numbering").split()[-1]: _spelled(value, "ordinal").split()[-1] for value in values}


@cache
def _group(value: int) -> str:
    """Below a thousand. Larger numbers are put together from these, which is a hundred times quicker."""
    return _spelled(value, "numbering")


def _spelled(value: int, rules: str) -> str:
    return str(_english().format_number(value, ruleset_names=[f"spellout-{rules}"]).text).replace("-", " ")


@cache
def _english() -> Any:
    from unicode_rbnf import RbnfEngine

    return RbnfEngine.for_language("en")
