import ast

import pytest

from manga109story.storage import code

FILES = {
    "a.py": '"""One."""\nfrom manga109story import b\ndef f():\n    from manga109story.c import (\n        C,\n    )\n',
    "b.py": 'def g():\n    """Two\n    "lines"."""\n    # Why.\n    return """\n    text\n    """\n',
    "c.py": "C = 1\n",
    "d.py": "D = 1\n",
}


@pytest.fixture
def digest_after(tmp_path, monkeypatch):
    def digest(old="", new="", **options):
        (tmp_path / "manga109story").mkdir(exist_ok=True)
        for name, text in FILES.items():
            (tmp_path / "manga109story" / name).write_text(text.replace(old, new))
        code._read.cache_clear()
        return code.code_digest.__wrapped__("manga109story.a", **options)

    monkeypatch.setattr(code, "ROOT", tmp_path)
    yield digest
    code._read.cache_clear()


@pytest.mark.parametrize(("old", "new"), [("One", "Other"), ("Two", "Three\n"), ("Why", "Since"), ("D = 1", "D = 2")])
def test_prose_and_modules_that_are_not_imported_do_not_count(digest_after, old, new):
    assert digest_after(old, new) == digest_after()


@pytest.mark.parametrize(("old", "new"), [("def f", "def e"), ("def g", "def h"), ("text", "word"), ("C = 1", "C = 2")])
def test_a_module_and_all_that_it_imports_count(digest_after, old, new):
    assert digest_after(old, new) != digest_after()


def test_a_module_can_be_left_out(digest_after):
    without = ("manga109story.c",)
    assert digest_after("C = 1", "C = 2", without=without) == digest_after(without=without)


def test_no_value_in_the_toolkit_is_taken_for_prose():
    def words(text):
        return "".join(text.split())

    for path in (code.ROOT / "manga109story").rglob("*.py"):
        source = path.read_text("utf-8")
        lines = source.splitlines()
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant) and node.value.value is not ...:
                lines[node.lineno - 1 : node.end_lineno] = [""] * (node.end_lineno - node.lineno + 1)
        expected = "\n".join(line for line in lines if not line.lstrip().startswith("#"))
        assert words(code.PROSE.sub(r"\g<value>", source)) == words(expected), path
