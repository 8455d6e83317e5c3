"""Write docs/reference.md from the settings classes, the commands and the public names."""

import inspect
import re
from importlib import import_module
from pathlib import Path
from typing import get_args

import napari_nodepredict as nodepredict
from napari_nodepredict.cli.main import COMMANDS
from napari_nodepredict.outcome.validation.settings import ValidationSettings
from napari_nodepredict.settings import Settings, range_of, unit_of

PAGE = Path(__file__).parents[1] / "reference.md"
INTRODUCTION = """# Reference

`python docs/scripts/make_reference.py` writes this page from the code.

A setting has one name everywhere. `watershed.min_area_um2` in a recipe is
`--watershed.min-area-um2` on the command line, and `Recipe(watershed={"min_area_um2": 10})` in
Python. Options that you type win over those of `--recipe`."""


def settings_table(settings, prefix=""):
    yield "| Setting | In the widget | Default | Range | Meaning |\n|---|---|---|---|---|"
    yield from settings_rows(settings, prefix)


def settings_rows(settings, prefix):
    for name, value in settings:
        field = type(settings).model_fields[name]
        if isinstance(value, Settings):
            yield from settings_rows(value, f"{name}.")
            continue
        if field.annotation in (int, float):
            allowed = "{:,.10g} to {:,.10g} {}".format(*range_of(field), unit_of(name)).strip()
        else:
            allowed = ", ".join(x for x in get_args(field.annotation) if isinstance(x, str))
        default = "none" if value in (None, "", ()) else value
        yield f"| `{prefix}{name}` | {field.title} | {default} | {allowed} | {field.description} |"


def command_section(name):
    command = getattr(import_module(f"napari_nodepredict.cli.{name}"), name)
    summary, _, described = inspect.getdoc(command).partition("\n\nParameters\n----------\n")
    parameters = inspect.signature(command).parameters
    yield f"\n### nodepredict {name}\n\n{summary}\n\n| Argument | Meaning |\n|---|---|"
    for parameter, text in re.findall(r"^(\w+)\n((?:    .*\n?)+)", described, re.MULTILINE):
        is_option = parameters[parameter].kind is inspect.Parameter.KEYWORD_ONLY
        typed = f"--{parameter.replace('_', '-')}" if is_option else parameter.upper()
        yield f"| `{typed}` | {' '.join(text.split())} |"


def name_section(name):
    value = getattr(nodepredict, name)
    signature = ""
    if inspect.isfunction(value) or hasattr(value, "fit"):
        full = inspect.signature(value)
        bare = [p.replace(annotation=p.empty) for p in full.parameters.values()]
        signature = str(full.replace(parameters=bare, return_annotation=full.empty))
        signature = re.sub(r"<function (\w+) at \w+>", r"\1", signature)
    text = inspect.getdoc(value) if signature else inspect.getdoc(value).partition("\n\n")[0]
    yield f"\n### {name}\n\n```text\n{name}{signature}\n\n{text}\n```"


def reference():
    lines = [INTRODUCTION, "\n## Recipe\n", *settings_table(nodepredict.Recipe())]
    for title, settings in (
        ("Model", nodepredict.ModelSettings()),
        ("Validation", ValidationSettings()),
        ("Cohort", nodepredict.CohortSettings()),
    ):
        lines += [f"\n## {title} settings\n", *settings_table(settings)]
    lines.append(
        "\n## Commands\n\n`nodepredict COMMAND --help` also lists the settings that it takes. "
        "Each takes `--overwrite`: see [replacing files](formats.md#replacing-files)."
    )
    lines += [line for name in COMMANDS for line in command_section(name)]
    lines.append("\n## Python\n\nThese are the names in `napari_nodepredict`.")
    lines += [line for name in nodepredict.__all__ for line in name_section(name)]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
