"""Writes the tables of docs/settings.md from the code: `python -m tests.docs.settings_page`."""

from collections import defaultdict
from pathlib import Path

from driftnest.worker import cli
from driftnest.worker.settings.kinds import Secret, settings_of
from driftnest.worker.settings.loader import REPEATED, help_of

PAGE = Path(__file__).parents[2] / "docs" / "settings.md"
MARK = "<!-- The rest is written by `python -m tests.docs.settings_page`. -->\n"
FIRST = ("Clustering", "Fields", "Models")


def row(setting):
    name = setting.name.upper() if setting.positional else setting.name
    choices = f": {', '.join(f'`{each}`' for each in setting.choices)}" if setting.choices else ""
    also = f", `{name}-file`" if setting.kind is Secret else ""
    several = "…" if setting.shape else ""
    meaning = help_of(setting).replace(REPEATED, "").replace("|", "\\|").replace("<", "&lt;")
    return f"| `{name}`{several}{also}{choices} | {meaning} |"


def render():
    users = defaultdict(list)
    for command in cli.command_names():
        for key in dict.fromkeys(
            (each.heading, row(each)) for group in cli.groups_of(command) for each in settings_of(group)
        ):
            users[key].append(f"`{command}`")
    sections = defaultdict(lambda: defaultdict(list))
    for (heading, line), commands in users.items():
        # The settings of one command alone go under its name.
        sections[heading if len(commands) > 1 else commands[0]][", ".join(commands)].append(line)
    text = PAGE.read_text().partition(MARK)[0] + MARK
    for heading in sorted(sections, key=lambda each: (each not in FIRST, each.startswith("`"), each)):
        text += f"\n## {heading}\n"
        for commands, lines in sections[heading].items():
            title = "setting" if commands == heading else f"for {commands}"
            text += f"\n| {title} | meaning |\n|---|---|\n" + "\n".join(lines) + "\n"
    return text


if __name__ == "__main__":
    PAGE.write_text(render())
