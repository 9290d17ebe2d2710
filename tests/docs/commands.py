"""Checks a page's shell commands without running them."""

import ast
import re
import shlex
from pathlib import Path

import typer

from ppl_topics.cli.app import app
from tests.docs.pages import ROOT, SHELL, blocks, inline

_COMMANDS = typer.main.get_command(app).commands
_TARGETS = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)


def problems(text):
    """A line of a block must be a whole command. Code in a sentence may be part of one."""
    for code in blocks(text, SHELL):
        for line in code.replace("\\\n", " ").splitlines():
            yield from _line_problems(line, whole=True)
    for code in inline(text, "code_inline"):
        if re.match(r"(\S*/)?(ppl-topics|make|python) ", code.content):
            yield from _line_problems(code.content, whole=False)


def _line_problems(line, *, whole):
    for command in re.split(r" (?:&&|\|\|?|;|>) ", line):
        words = shlex.split(command, comments=True)
        for place, word in enumerate(words):  # it may follow a launcher or a variable
            if check := _CHECKS.get(Path(word).name):
                yield from (f"{line.strip()}: {x}" for x in check(words[place + 1 :], whole))
                break


def _flags(words):
    return {word.partition("=")[0] for word in words if re.match(r"--?[a-z]", word)} - {"--help"}


def _ours(words, whole):
    if not words or words[0] in ("--help", "--version") or words[0].isupper():
        return
    if words[0] not in _COMMANDS:
        yield f"no command {words[0]}"
        return
    command = _COMMANDS[words[0]]
    known = {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)}
    if unknown := _flags(words) - known:
        yield from (f"no flag {flag}" for flag in unknown)
    elif whole and "--help" not in words:
        try:
            command.make_context(words[0], words[1:])
        except typer.TyperException as error:
            yield error.format_message()
    specs = [word for word in words if re.fullmatch(r"models/[a-z0-9-]+\.toml", word)]
    yield from (f"no spec {spec}" for spec in specs if not (ROOT / spec).exists())


def _make(words, whole):
    yield from (f"no target {word}" for word in words if "=" not in word and word not in _TARGETS)


def _python(words, whole):
    script = words[1].replace(".", "/") + ".py" if words[:1] == ["-m"] else next(iter(words), "")
    if not re.fullmatch(r"(benchmarks|reports|scripts)/[a-z0-9_/]+\.py", script):
        return  # not ours, or a name with a placeholder
    if not (ROOT / script).exists():
        yield f"no script {script}"
    else:
        unknown = _flags(words) - {"-m"} - _declared_flags(ROOT / script, set())
        yield from (f"no flag {flag}" for flag in unknown)


def _declared_flags(script, seen):
    """Those given to `add_argument`, in the script or in the other scripts that it imports."""
    seen.add(script)
    flags = set()
    for node in ast.walk(ast.parse(script.read_text(encoding="utf-8"))):
        match node:
            case ast.Call(func=ast.Attribute(attr="add_argument")):
                flags |= {x.value for x in node.args if isinstance(x, ast.Constant)}
            case ast.Import() | ast.ImportFrom():
                for other in _imported_scripts(node, script.parent) - seen:
                    flags |= _declared_flags(other, seen)
    return flags


def _imported_scripts(node, folder):
    module = getattr(node, "module", None) or ""
    names = [module, *(f"{module}.{alias.name}".lstrip(".") for alias in node.names)]
    files = [f"{name.replace('.', '/')}.py" for name in names if not name.startswith("ppl_topics")]
    return {base / file for base in (ROOT, folder) for file in files if (base / file).exists()}


_CHECKS = {"ppl-topics": _ours, "make": _make, "python": _python}
