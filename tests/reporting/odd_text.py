"""Text that a page, a picture or a spreadsheet might take for something else."""

SCRIPT = "</script><script>document.title='ran'</script><!--"
NAME, COLUMN, GROUP, TITLE = "<b>$5 & $6</b>", '"><i>$x^$', "<u>$_$", "</title><em>{{ 1 }}"
GROUPS = [COLUMN, "year"]
FORMULA = '=SUM(1,"2")'
ODD_WORDS = {
    "a0": "<script>",
    "a1": "war",
    "a2": "\x1b]]>",
    "b0": '"it\'s"',
    "b1": "forward",
    "b2": "@cmd",
    "c0": "Café",
    "c1": "health",
    "c2": "care",
    "d0": "中文",
    "d1": "taxes",
}
_SENTENCES = ["The war ended.", "We look forward.", "Health care for all.", "Health of a walrus."]


def document(topic):
    """Long enough to be folded, with a last word that no topic lists."""
    return f"{SCRIPT} {_SENTENCES[topic]} {'And so on. ' * 60}Farewell{topic}"
