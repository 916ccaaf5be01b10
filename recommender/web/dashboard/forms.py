"""The dashboard's forms. The check of every request covers their CSRF tokens."""

from typing import Any

from wtforms import (
    BooleanField,
    FileField,
    FloatField,
    Form,
    HiddenField,
    IntegerField,
    PasswordField,
    SelectChoice,
    SelectField,
    SelectMultipleField,
    StringField,
    TextAreaField,
)
from wtforms.validators import DataRequired, InputRequired, NumberRange, Optional
from wtforms.widgets import CheckboxInput, ListWidget, NumberInput, PasswordInput

_FORMATS = {
    "csv": "CSV",
    "tsv": "TSV",
    "xlsx": "Excel",
    "jsonl": "JSON Lines",
    "parquet": "Parquet",
    "json": "Label Studio JSON",
    "conll": "CoNLL",
    "xmi": "UIMA CAS XMI, in a ZIP",
}
_BUDGET = "How many items your experts have time for, with the audit: a count such as 2000, or a share such as 10%."
_AUDIT = "Experts label these random items without a suggestion, which shows how often the machine is wrong."
_MACHINE_USER = "Create a user in the project for this alone, because an upload replaces all of a user's work."


def _text(label: str, *checks: Any, **options: Any) -> StringField:
    return StringField(label, checks, filters=[lambda text: (text or "").strip()], **options)


def _percent(label: str, least: float, *checks: Any, **options: Any) -> FloatField:
    in_range = NumberRange(least, 50, f"Give a number from {least:g} to 50.")
    return FloatField(label, [*checks, in_range], widget=NumberInput(step="any"), **options)


def _secret(label: str, description: str = "") -> PasswordField:
    return PasswordField(
        label, [DataRequired()], description=description, widget=PasswordInput(hide_value=False), filters=[_or_empty]
    )


def _or_empty(text: str | None) -> str:
    return text or ""


class _Connect(Form):  # type: ignore[misc]
    url = _text("Address", DataRequired())
    project = IntegerField(
        "Project number",
        [InputRequired(), NumberRange(0, 2**31)],
        description="It stands in the address of the project's pages.",
    )
    recommender = SelectField("Recommender")
    budget = _text("Budget", description=f"{_BUDGET} Without one, a fifth of the items are flagged.")
    audit = _percent("Audit, in percent", 0, Optional(), description=f"{_AUDIT} Leave it empty for a usual size.")


class ConnectLabelStudio(_Connect):
    secret = _secret("Your Label Studio token", "Copy it from Account & Settings there.")
    experts = _text("Experts", description="Their email addresses, with commas between. Without any, anyone is one.")
    renew = BooleanField("Replace a flag and an explanation that are submitted with the labels", default=True)


class ConnectInception(_Connect):
    user = _text("User", DataRequired(), description="A manager of the project who has ROLE_REMOTE.")
    secret = _secret("Password")
    feature = _text("Layer/feature", description="Needed only if several of the project's recommenders call here.")
    experts = _text("Experts", description="Their user names, with commas between. A curator always counts as one.")


class Plan(Form):  # type: ignore[misc]
    experts = SelectMultipleField(
        "Experts",
        widget=ListWidget(prefix_label=False),
        option_widget=CheckboxInput(),
        description="Only their labels settle an item in the queue. If you tick nobody, anyone's label does.",
    )
    others = _text("Other experts", description="Users who are not listed above, with commas between.")
    budget = _text("Budget", description=_BUDGET)
    audit = _percent("Audit, in percent", 0, InputRequired(), description=_AUDIT)
    new_audit = BooleanField("Draw the audit afresh", description="You need this to make the audit smaller.")
    share_memory = BooleanField("Let annotators teach each other's suggestions")


class Hint(Form):  # type: ignore[misc]
    label = HiddenField("Label", [DataRequired()])
    description = _text("Description", description="One sentence on what the label means.")
    examples = TextAreaField("Examples", description="Typical texts or spans with this label, one on each line.")
    keywords = TextAreaField("Keywords", description="Words or phrases that point to this label, one on each line.")


class Rename(Form):  # type: ignore[misc]
    old = _text("Old label", DataRequired())
    new = _text("Count it as", DataRequired())


class ForgetAnnotation(Form):  # type: ignore[misc]
    entry = _text(
        "Annotation", DataRequired(), description="Its number in Label Studio, or USER/DOCUMENT in INCEpTION."
    )


class Certify(Form):  # type: ignore[misc]
    bound = _percent("Largest error that you accept, in percent", 0.1, InputRequired(), default=5)
    as_user = _text("User to write as", DataRequired(), description=_MACHINE_USER)


class WriteFlags(Form):  # type: ignore[misc]
    feature = _text("Layer/feature for the flag", DataRequired())
    as_user = _text("User to write as", DataRequired(), description=_MACHINE_USER)


class Import(Form):  # type: ignore[misc]
    file = FileField("Labelled file", description="A table, JSON, CoNLL, or an export of an annotation tool.")
    control = SelectField("Control")
    text = _text("Column with the text", description="Needed only if it has an unusual name.")
    second_text = _text("Column with the second text")
    label = _text("Column with the labels", description="Or the control or layer/feature, if the file has several.")
    encoding = _text("Encoding", DataRequired(), default="utf-8")
    overwrite = BooleanField("Replace the labels that an earlier file gave these texts")


class Export(Form):  # type: ignore[misc]
    control = SelectField("Control")
    ending = SelectField("Format", choices=[SelectChoice(*one) for one in _FORMATS.items()], default="csv")


def lines_in(field: TextAreaField) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, (field.data or "").splitlines()))))


def names_in(field: StringField) -> list[str]:
    return [name for name in map(str.strip, field.data.replace(";", ",").split(",")) if name]
