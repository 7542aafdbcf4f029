import re
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"


def test_the_code_on_the_page_is_that_of_the_script_which_gives_its_output():
    page, script = ((EXAMPLES / f"quadratic.{end}").read_text("utf-8") for end in ("md", "py"))
    blocks = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert blocks and all(block in script for block in blocks)
