"""Writes the tables of docs/settings.md from the code: `python -m tests.docs.settings_page`."""

from collections import defaultdict
from pathlib import Path

from driftnest.worker import cli
from driftnest.worker.settings.kinds import Secret, settings_of
from driftnest.worker.settings.loader import help_of

PAGE = Path(__file__).parents[2] / "docs" / "settings.md"
MARK = "<!-- The rest is written by `python -m tests.docs.settings_page`. -->\n"


def row(setting):
    name = setting.name.upper() if setting.positional else setting.name
    choices = f": {', '.join(f'`{each}`' for each in setting.choices)}" if setting.choices else ""
    also = f", `{name}-file`" if setting.kind is Secret else ""
    meaning = help_of(setting).replace("|", "\\|").replace("<", "&lt;")
    return f"| `{name}`{also}{choices} | {meaning} |"


def render():
    users = defaultdict(list)
    for command in cli.command_names():
        for key in dict.fromkeys(
            (each.heading, row(each)) for group in cli.groups_of(command) for each in settings_of(group)
        ):
            users[key].append(f"`{command}`")
    sections = defaultdict(list)
    for (heading, line), commands in users.items():
        sections[heading, ", ".join(commands)].append(line)
    ordered = sorted(
        sections.items(), key=lambda item: (item[0][0] not in ("Clustering", "Models", "Fields"), item[0])
    )
    tables = [
        f"\n## {heading}\n\nFor {commands}.\n\n| setting | meaning |\n|---|---|\n" + "\n".join(lines) + "\n"
        for (heading, commands), lines in ordered
    ]
    return PAGE.read_text().partition(MARK)[0] + MARK + "".join(tables)


if __name__ == "__main__":
    PAGE.write_text(render())
