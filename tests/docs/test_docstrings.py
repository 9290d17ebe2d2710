"""Every public function says what it takes and what it returns, and shows a call."""

import inspect
import pkgutil
import re

from docs.site.generated import members, own_members, public_names
from tests.docs.pages import PAGES


def public_functions():
    for listed in public_names(PAGES["docs/reference.md"]):
        for name in members(listed):
            found = pkgutil.resolve_name(name)
            if not inspect.isclass(found):
                yield name, found
            elif not name.endswith(("Gibbs", "SGNHT", "CustomPrior")):  # users do not call theirs
                methods = (member for kind, member in own_members(found) if kind == "method")
                yield from ((f"{name}.{member}", getattr(found, member)) for member in methods)


def lacking(function):
    text, signature = inspect.getdoc(function) or "", inspect.signature(function)
    arguments = re.search(r"^Args:\n((?:    .*\n?)+)", text, re.MULTILINE)
    listed = re.findall(r"^    ([*\w, ]+):", arguments[1], re.MULTILINE) if arguments else []
    described = re.findall(r"\w+", " ".join(listed))
    missing = [x for x in signature.parameters if x not in [*described, "self", "fit", "cls"]]
    if signature.return_annotation not in (None, "None") and "\nReturns:\n" not in text:
        missing.append("Returns")
    return missing + ["Example"] * (not re.search(r"^Example:\n.*>>> ", text, re.M | re.S))


def test_what_a_docstring_lacks_is_noticed():
    def function(count, words) -> int:
        """Count.

        Args:
            count: How many words.
        """

    assert lacking(function) == ["words", "Returns", "Example"]


def test_every_public_function_is_documented():
    found = {name: lacking(function) for name, function in public_functions()}
    assert len(found) > 100
    assert {name: missing for name, missing in found.items() if missing} == {}
