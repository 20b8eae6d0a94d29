"""Rules for one column, each with its evidence."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from lakemill.onboard.checks import rules_of
from lakemill.onboard.naming import ends_in, has_word
from lakemill.onboard.numbers import AMOUNTS
from lakemill.onboard.personal import EMAIL
from lakemill.onboard.sample import Field, Look, Sample
from lakemill.seeds import cells

ENOUGH_ROWS = 50
_MOST_CHOICES = 12
# Only such columns have their values listed, so personal data that goes unrecognised is never quoted.
_CATEGORIES = "status type category kind stage channel unit currency priority method mode flag"


@dataclass(frozen=True)
class Suggestion:
    field: str
    rule: str
    evidence: str
    argument: str = ""
    action: str = ""
    others: tuple[str, ...] = ()
    """More fields, which make the argument once they have their published names."""
    is_guess: bool = False
    value: str = ""
    only_with: str = ""
    """The rule applies only to cells that contain this."""


def from_constraints(sample: Sample, looks: dict[str, Look], keys: list[str]) -> Iterator[Suggestion]:
    if not sample.declared:
        return
    for field in filter(None, map(sample.find, sample.declared.required)):
        # A null key is quarantined with no rule.
        if field.name not in keys:
            may_be_blank = looks[field.name].null_marks or any(not text.strip() for text in field.texts)
            action = "warn" if may_be_blank else "quarantine"
            yield Suggestion(field.name, "not_null", "NOT NULL in the source.", action=action)
    for names in dict.fromkeys(map(tuple, sample.declared.unique)):
        found = [field.name for field in map(sample.find, names) if field]
        if len(found) == len(names) and set(found) != set(keys):
            evidence = "A unique constraint in the source."
            yield Suggestion(found[0], "unique", evidence, action="quarantine", others=tuple(found[1:]))
    for name, labels in sample.declared.enums.items():
        if (listed := sample.find(name)) and looks[listed.name].type == "text" and any(labels):
            # The source may add a label at any time.
            yield Suggestion(
                listed.name, "in_list", "An enum in the source.", cells.spell_items(labels), "warn"
            )
    for check in sample.declared.checks:
        for name, rule, argument in rules_of(check, sample.declared.dialect):
            checked = sample.find(name)
            family = cells.type_family(looks[checked.name].type) if checked else ""
            if checked and (family == "number" or (family, rule) == ("text", "in_list")):
                # The source's collation may count texts as equal that differ here.
                action = "warn" if family == "text" else "quarantine"
                yield Suggestion(checked.name, rule, "A CHECK constraint in the source.", argument, action)


def from_profile(
    sample: Sample, field: Field, look: Look, is_personal: bool, is_key: bool
) -> Iterator[Suggestion]:
    def guess(rule: str, evidence: str, argument: str = "", action: str = "warn") -> Suggestion:
        return Suggestion(field.name, rule, f"Guessed: {evidence}.", argument, action, is_guess=True)

    name, texts, filled = field.name, field.texts, f"{field.filled:,} sampled values"
    if look.null_marks:
        evidence = f"every other sampled value is a {look.type.partition('(')[0]}"
        yield guess("null_if", evidence, cells.spell_items(look.null_marks), action="")
    if look.rule:
        rule, argument, value = look.rule
        evidence = f"every sampled value is {'an amount' if rule == 'currency' else 'a percentage'}"
        yield replace(guess(rule, evidence, argument, action=""), value=value, only_with=look.symbol)
    padded = sum(count for text, count in texts.items() if text != text.strip())
    if padded and look.type == "text" and not sample.declared:
        yield guess("trim", f"{padded:,} of {filled} have spaces around them", action="")
    addresses = sum(count for text, count in texts.items() if EMAIL.fullmatch(text.strip()))
    if look.type == "text" and addresses > 0.9 * field.filled:
        yield guess("email", f"{addresses:,} of {filled} look like addresses")
    if field.filled < ENOUGH_ROWS or is_key:
        return
    is_full = field.filled == sample.rows and not look.null_marks and all(text.strip() for text in texts)
    if is_full and not sample.is_nullable:
        yield guess("not_null", f"all {sample.rows:,} sampled rows have a value")
    identifies = ends_in(name, "email" if is_personal else "id uuid guid key code number no")
    if identifies and len(field.distinct) == field.filled:
        yield guess("unique", f"all {filled} differ")
    is_number = cells.type_family(look.type) == "number"
    if is_number and has_word(name, AMOUNTS) and not ends_in(name, "id") and not is_personal:
        negative = sum(
            count
            for counts in field.values.values()
            for value, count in counts.items()
            if re.search("^-|-$|[(\u2212]|\\D-", str(value).strip().lower().replace("e-", ""))
            and value not in look.null_marks
        )
        if negative <= field.filled / 100:
            yield guess("min", f"{negative:,} of {filled} are negative", "0")
    choices = sorted({text if sample.declared else text.strip() for text in texts if text.strip()})
    is_category = look.type == "text" and ends_in(name, _CATEGORIES) and not is_personal
    is_short = 1 < len(choices) <= min(_MOST_CHOICES, field.filled / 10)
    if is_category and is_short and all(re.fullmatch(r"[^\W\d][\w /-]{0,29}", text) for text in choices):
        yield guess("in_list", f"these are all that {filled} hold", cells.spell_items(choices))
