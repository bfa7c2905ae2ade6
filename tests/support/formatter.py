"""What `prettier --prose-wrap always` does to a handoff: it wraps paragraphs, and respells emphasis and tables."""

import re

_MARKER = re.compile(r"(?:\s*(?:> |[-*] |[0-9]+\. ))*\s*")
_WORD = re.compile(r"(?:`[^`]*`|\[[^\]]*\]\([^)]*\)|\S)+")
_WOULD_BEGIN_A_BLOCK = re.compile(r"[-+*>#|=]|[0-9]+[.)]$")


def rewrap(width):
    def edit(text):
        lines, in_code = [], False
        for line in text.split("\n"):
            marker = _MARKER.match(line)[0]
            rest = line[len(marker) :]
            in_code ^= rest.startswith("```")
            if in_code or not rest or rest.startswith(("```", "#", "<", "---", "[!")):
                lines.append(line)
            elif rest.startswith("|"):
                lines.append(line.replace("|---", "| ----- ").replace(" |", "   |"))
            else:
                rest = re.sub(r"(?<![\S])\*(\w+)\*(?!\S)", r"_\1_", rest)
                if lines and lines[-1].endswith("\0") and marker == re.match(r"[ >]*", lines[-1])[0]:
                    marker = ""  # it goes on with the paragraph above
                    lines[-1] = lines[-1][:-1]
                else:
                    lines.append(marker[:-1] if marker else None)
                _fill(lines, _WORD.findall(rest), width)
        return "\n".join(lines).replace("\0", "")

    return edit


def _fill(lines, words, width):
    indent = re.sub(r"[^>]", " ", _MARKER.match(f"{lines[-1]} ")[0]) if lines[-1] is not None else ""
    for number, word in enumerate(words):
        if lines[-1] is None:
            lines[-1] = word
        elif number > 2 and len(lines[-1]) + len(word) >= width and not _WOULD_BEGIN_A_BLOCK.match(word):
            lines.append(indent + word)
        else:
            lines[-1] += f" {word}"
    lines[-1] += "\0"
