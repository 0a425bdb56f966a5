"""The command's flags, from its help, which one table shares with its parser."""

import re
import subprocess


def read(build_folder):
    def help_of(*words):
        return subprocess.check_output([build_folder / "toksieve", *words, "--help"], text=True)

    facts = {}
    for name in re.findall(r"^  ([a-z]+) ", help_of(), re.MULTILINE):
        text = help_of(name)
        facts[name] = re.search(rf"Usage: toksieve {name} (.*) \[options\]", text).group(1)
        for letter, flag, value in re.findall(r"^  (?:(-\w), |    )(--\S+) (\S*)", text, re.M):
            facts[f"{name} {flag}"] = "takes a value" if value else "takes no value"
            if letter:
                facts[f"{name} {letter}"] = flag
    return facts
