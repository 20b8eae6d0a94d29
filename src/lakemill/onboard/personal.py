"""Whether a column is likely to hold personal data, by its name and by the look of its values."""

import re
from itertools import islice

from lakemill.onboard.naming import ends_in, has_word
from lakemill.onboard.sample import Field
from lakemill.seeds.names import snake_case

EMAIL = re.compile(r"[^@\s\"]{1,64}@[^@\s\"]{1,200}\.[A-Za-z]{2,}")

_ALWAYS = (
    "first_name last_name middle_name given_name family_name full_name maiden_name surname forename nickname "
    "user_name email e_mail phone telephone mobile fax address street postal_code post_code zip zip_code "
    "birth birth_date birthday dob born ssn social_security national_id passport tax_id license_plate "
    "drivers_license iban account_number card_number credit_card ip ip_address password salary wage "
    "gender sex ethnicity race religion marital nationality disability diagnosis blood"
)
_PEOPLE = (
    "customer client employee staff user person people contact patient member student driver owner grower "
    "farmer manager recipient passenger applicant guest"
)
_OF_A_PERSON = "name city age latitude longitude photo"
_VALUES = re.compile(
    rf"{EMAIL.pattern}|\d{{3}}-\d\d-\d{{4}}|\+\d[\d ()-]{{8,18}}|\(\d{{3}}\) ?\d{{3}}-\d{{4}}"
    r"|[A-Z]{2}\d\d( ?[A-Z\d]{4}){3,7} ?[A-Z\d]{0,3}|(\d{4}[ -]){3}\d{4}"
)
_VALUES_SEEN = 200


def is_personal(table: str, field: Field, type_: str) -> bool:
    if type_ == "boolean":
        return False
    name = snake_case(field.name)
    is_link = ends_in(name, "id key") and not has_word(name, "national_id tax_id passport email")
    if has_word(name, _ALWAYS) and not is_link:
        return True
    of_people = has_word(snake_case(table).removesuffix("s"), _PEOPLE)
    if (of_people and name in _OF_A_PERSON.split()) or (
        has_word(name, _PEOPLE) and ends_in(name, _OF_A_PERSON)
    ):
        return True
    if type_ == "text" and name in _PEOPLE.split():
        return True
    for document in islice(field.values.get("json", ()), _VALUES_SEEN):
        keys = set(re.findall(r'"([^"]{1,60})": ?', document[:10_000]))
        if any(has_word(key, _ALWAYS) for key in keys) or EMAIL.search(document[:10_000]):
            return True
    texts = [text.strip() for text in islice(field.texts, _VALUES_SEEN)]
    return sum(bool(_VALUES.fullmatch(text)) for text in texts) > len(texts) / 5
