"""Tells the commands in a runbook's code block from example output, which must never be quoted as something to run."""

import re
from textwrap import dedent

from markdown_it.tree import SyntaxTreeNode

_TO_RUN = ("sh", "bash", "zsh", "shell", "powershell", "pwsh", "promql", "logql", "sql")
_UNDECLARED = ("", "console", "terminal", "shell-session", "sh-session", "text", "txt", "none", "plaintext")
_PROMPT = re.compile(r"\s*(?:\$|(?:ba)?sh-[0-9.]+[$#]|\[?[\w.-]+@[\w.:~/ -]+\]?[$#]) +(?=\S)")
_GOES_ON = re.compile(r"(?:\\|\||&&)\s*$")
_HERE_DOCUMENT = re.compile(r"<<-?\s*['\"]?\w")
# A program with its arguments, a variable being set, or a query.
_COMMAND = re.compile(r"[a-z./(][\w./:-]*(?<!:)(?:$|[ ({\[])|\(|[A-Z_]+=\S|(?:SELECT|SHOW) ")
_OUTPUT = re.compile(
    r"[A-Z][A-Z-]+(?: [A-Z-]+)? {2,}[A-Z]"  # a table's head
    r"|[\w.-]+:(?:\s|$)|[\w.-]+ = |- |\.\.\.|…|[{\[]+\s*(?:\"|$)"  # YAML, an alert's labels, JSON
    r"|(?:level|ts|time)=|\[?[0-9]{2,4}[-/:][0-9]|[IWEF][0-9]{4} "  # a log
)
_SETS_VARIABLE = re.compile(r"(?:export +)?\w+=(?:\"?\$\(.*\)\"?|\"[^\"]*\"|'[^']*'|<[^>]*>|\S*)")


def commands(block: SyntaxTreeNode, *, announced_as_output: bool) -> list[str]:
    """Its lines to run, without prompts and without the output that follows them. Empty if there are none."""
    language = next(iter(block.info.lower().split()), "") if block.type == "fence" else ""
    lines = [line.rstrip() for line in dedent(block.content).splitlines() if line.strip()]
    if language not in (*_TO_RUN, *_UNDECLARED):
        return []
    if any(map(_PROMPT.match, lines)):
        return _after_prompts(lines)
    first = next((line.strip() for line in lines if not is_comment(line)), "")
    if not first or _OUTPUT.match(first) or announced_as_output:
        return []
    if language not in _TO_RUN and not _COMMAND.match(first):
        return []
    ends = (n for n in range(1, len(lines)) if _OUTPUT.match(lines[n]) and not _is_unfinished(lines[:n]))
    return lines[: next(ends, len(lines))]


def is_comment(line: str) -> bool:
    return line.lstrip().startswith("#")


def single(lines: list[str]) -> str | None:
    """The command on one line, if there is only one."""
    joined = re.sub(r"\s*\\\n\s*", " ", "\n".join(line for line in lines if not is_comment(line))).strip()
    return None if "\n" in joined else joined


def only_set_variables(lines: list[str]) -> bool:
    joined = re.sub(r"\s*\\\n\s*", " ", "\n".join(line for line in lines if not is_comment(line)))
    return bool(lines) and all(_SETS_VARIABLE.fullmatch(line.strip()) for line in joined.splitlines())


def _after_prompts(lines: list[str]) -> list[str]:
    found: list[str] = []
    command: list[str] = []
    for line in lines[:200]:
        if command and _is_unfinished(command):
            command.append(line)
        elif prompt := _PROMPT.match(line):
            found += command
            command = [line[prompt.end() :]]
    return found + command


def _is_unfinished(lines: list[str]) -> bool:
    text = "\n".join(line for line in lines if not is_comment(line))
    unquoted = re.sub(r"""(?s)\\.|'[^']*'|"(?:[^"\\]|\\.)*\"""", "", text)
    is_open = any(mark in unquoted for mark in "'\"") or unquoted.count("(") > unquoted.count(")")
    in_loop = len(re.findall(r"(?m)\b(?:do|then)$", unquoted)) > len(re.findall(r"\b(?:done|fi)\b", unquoted))
    return is_open or in_loop or bool(_GOES_ON.search(text) or _HERE_DOCUMENT.search(text))
