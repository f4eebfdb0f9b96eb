"""One key of a crew file changes, and no other byte."""

import pytest

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.config.rewriting import CrewFile
from axcrew_tui.engine.run.loader import load_crew

HEAD, TAIL = "# Café 🙂\ncrew:\n  - name: A  # first\n", "\n    # about B\n  - name: B\n    definition: b\n"
# fmt: off
STYLES = [
    ("    definition: Be kind.  # why\n", "Be brief.", "    definition: Be brief.  # why\n"),
    ("    definition: Be kind.  # why\n", "One: two\nthree", "    definition: |-  # why\n      One: two\n      three\n"),
    ("    definition: Be kind.\n", "Say: ${NAME} # now", '    definition: "Say: ${NAME} # now"\n'),
    ("    definition: Be kind.\n", "true", '    definition: "true"\n'),
    ("    definition: Be kind to\n      all of them.\n", "Be kind to all of us.", "    definition: Be kind to\n      all of us.\n"),
    ("    definition: 'Be kind.'\n", "It's so.", "    definition: 'It''s so.'\n"),
    ('    definition: "Be\\nkind."\n', 'Be\n"brief".', '    definition: "Be\\n\\"brief\\"."\n'),
    ("    definition: |  # why\n        One\n\n        Two\n", "One\n\n  # 2\n", "    definition: |  # why\n        One\n\n          # 2\n"),
    ("    definition: |-\n      One\n", "  One\nTwo", "    definition: |2-\n        One\n      Two\n"),
    ("    definition: >\n      One two\n      three four.\n\n      Five.\n", "One two three 4.\nFive.\n  - six\n", "    definition: >\n      One two\n      three 4.\n\n      Five.\n        - six\n"),
    ("    definition: !!str &mine >-\n      One\n", "Two", "    definition: !!str &mine >-\n      Two\n"),
    ("    definition: |\n      One\n", "\x1b[0m\u2028", '    definition: "\\u001b[0m\\u2028"\n'),
    ("    definition:\n", "New", "    definition: New\n"),
    ("    description: |\n      Does.\n    agents: [B]\n", "New\nline", "    description: |\n      Does.\n    definition: |-\n      New\n      line\n    agents: [B]\n"),
    ("", "New", "    definition: New\n"),
]
WHOLE = [
    ("c.yaml", "crew:\n- name: A\n  definition: |+\n    One\n\n- name: B", "definition", "Two\n\n", "crew:\n- name: A\n  definition: |+\n    Two\n\n- name: B"),
    ("c.yaml", "crew: [{name: A, definition: a}]", "definition", "x, y\nz", 'crew: [{name: A, definition: "x, y\\nz"}]'),
    ("c.yaml", "defaults: {definition: all}\ncrew:\n- {name: A}\n- {name: B}\n", "definition", "own", "defaults: {definition: all}\ncrew:\n- {name: A, definition: own}\n- {name: B}\n"),
    ("c.yaml", "description: &d old\ncrew:\n- name: A\n  definition: *d  # c\n", "definition", "new", "description: &d old\ncrew:\n- name: A\n  definition: new  # c\n"),
    ("c.yaml", "crew:\n- name: A\n  definition: &d old\n- name: B\n  definition: *d\n", "definition", "new", "crew:\n- name: A\n  definition: &d new\n- name: B\n  definition: old\n"),
    ("c.yaml", "crew:\n- &a\n  name: A\n  definition: old\n- <<: *a\n  name: B\n", "definition", "new", "crew:\n- &a\n  name: A\n  definition: new\n- <<: *a\n  name: B\n  definition: old\n"),
    ("c.yaml", "crew:\n- &a {name: A}\n- {<<: *a, name: B}\n", "definition", "new", "crew:\n- &a {name: A, definition: new}\n- {<<: *a, name: B, definition: null}\n"),
    ("c.yaml", "defaults: &d\n  ai: {topK: 1}\ncrew:\n- <<: *d\n  name: A\n", "ai.model", "gpt-5", 'defaults: &d\n  ai: {topK: 1}\ncrew:\n- <<: *d\n  name: A\n  ai: {topK: 1, model: "gpt-5"}\n'),
    ("c.yaml", "crew:\n- name: A\n  ai: &ai {model: o3}\n- name: B\n  ai: *ai\n", "ai.model", "gpt-5", 'crew:\n- name: A\n  ai: &ai {model: gpt-5}\n- name: B\n  ai: {<<: *ai, model: "o3"}\n'),
    ("c.yaml", "crew:\n- name: A\n  price:\n    input: 1\n    output: 2\n  debug: true\n", "price", None, "crew:\n- name: A\n  price: null\n  debug: true\n"),
    ("c.json", '{"crew": [{"name": "A", "definition": "a\\u00e9"}], "state": {"n": 1.50}}', "definition", 'é\n"', '{"crew": [{"name": "A", "definition": "é\\n\\""}], "state": {"n": 1.50}}'),
    ("c.json", '{"crew": [{\n\t"name": "A" // boss\n}]}', "definition", "d", '{"crew": [{\n\t"name": "A", // boss\n\t"definition": "d"\n}]}'),
    ("c.json5", "{crew: [{\n  name: 'A', /* definition: x */\n  'ai' /* c */ : {},\n},]}", "ai.model", "gpt-5", "{crew: [{\n  name: 'A', /* definition: x */\n  'ai' /* c */ : {\"model\": \"gpt-5\"},\n},]}"),
]
# fmt: on
CASES = [("c.yaml", HEAD + old + TAIL, "definition", new, HEAD + text + TAIL) for old, new, text in STYLES]


@pytest.mark.parametrize(("name", "old", "keys", "value", "new"), CASES + WHOLE)
def test_only_that_key_changes(write, name, old, keys, value, new):
    for newline, mark, codec in (
        ("\n", "", "utf-8"),
        ("\r\n", "\ufeff", "utf-8"),
        ("\r\n", "\ufeff", "utf-16-be"),
    ):
        if "\n" in old or newline == "\n":
            path = write(name, (mark + old.replace("\n", newline)).encode(codec))
            file = CrewFile(path)
            file.set(0, keys.split("."), value)
            file.save()
            assert path.read_bytes().decode(codec) == mark + new.replace("\n", newline)
    assert keys != "definition" or load_crew(path).agents["A"].definition == value


def test_any_text_fits_any_style(write):
    texts = [" a", "a ", "\ta\n\tb", "- a\n\n\n", "\n\na", "a\r\nb", "#", "'\"", "a\n  \nb", "*a", "---\n...", "3.10", "w " * 99]  # fmt: skip
    for old, _, _ in STYLES:
        file = CrewFile(write("c.yaml", HEAD + old + TAIL))
        for text in texts:
            file.text, file.data = file.old_text, CrewFile(file.path).data
            file.set(0, ["definition"], text)
            assert [each["definition"] for each in file.data["crew"]] == [text, "b"]
            assert file.text.startswith(HEAD) and file.text.endswith(TAIL[1:])
            assert ("# why" in file.text) == ("# why" in old)


def test_a_file_that_changed_after_the_diff_is_left_alone(write):
    file = CrewFile(path := write("c.yaml", HEAD))
    file.set(0, ["definition"], "New")
    assert file.diff()[-1] == "+    definition: New"
    write("c.yaml", HEAD + "# mine\n")
    with pytest.raises(CrewError, match="has changed since the diff"):
        file.save()
    assert path.read_text("utf-8") == HEAD + "# mine\n"
