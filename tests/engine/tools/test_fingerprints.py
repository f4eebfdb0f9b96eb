"""What counts as a change to a function's code, and what does not."""

import runpy
from functools import lru_cache, partial

import pytest

from axcrew_tui.engine.run.crew_code import code_of
from axcrew_tui.engine.run.loader import load_crew
from axcrew_tui.engine.tools.fingerprints import fingerprint
from axcrew_tui.engine.tools.indirect_code import IndirectCode
from axcrew_tui.engine.tools.used_code import UserFiles

FILES = {
    "own.py": '''
from decimal import Decimal
import fp_rates
from fp_shop.fees import fee

LIMIT = 10
OTHER = 1
total = 5
TABLE = {}
TABLE["eu"] = 2
HANDLERS = []
fp_rates.SHIFT = 3

def register(function):
    HANDLERS.append(function)
    return function

@register
def _rounding(value):
    return round(value, 2)

def _fill():
    TABLE["us"] = 7

_fill()

class Cart:
    def size(self):
        return 4

def _helper(value):
    """Helps."""
    return min(value, LIMIT)

def price(count: int):
    from fp_late import bonus
    total = _helper(count) * fp_rates.rate() + TABLE["eu"] + fee() + bonus + Cart().size()
    return f"{HANDLERS[0](Decimal(total)):>{LIMIT}} {'eur'}", None

def unrelated():
    return OTHER + fp_rates.unused()

if __name__ == "__main__":
    print(LIMIT)
''',
    "fp_rates.py": "BASE = 20\nSHIFT = 0\ndef rate():\n    return BASE + SHIFT\ndef unused():\n    return 30\n",
    "fp_late.py": "bonus = 40\n",
    "fp_shop/__init__.py": "",
    "fp_shop/fees.py": "from .flat import *\ndef fee():\n    return FLAT\n",
    "fp_shop/flat.py": "FLAT = 50\nSPARE = 60\n",
}
CREW = {"modules": ["own.py"], "crew": [{"name": "A", "functions": ["price"]}]}
CHANGES = [
    ("min(value", "max(value"),
    ("LIMIT = 10", "LIMIT = 10.0"),
    ('"eu"] = 2', '"eu"] = 3'),
    ('"us"] = 7', '"us"] = 8'),
    ("value, 2", "value, 1"),
    ("return 4", "return 5"),
    (", None", ", ..."),
    ("from decimal import", "from fractions import Fraction as"),
    ("SHIFT = 3", "SHIFT = 4"),
    ("BASE = 20", "BASE = 21"),
    ("bonus = 40", "bonus = 41"),
    ("FLAT = 50", "FLAT = 51"),
]
NO_CHANGES = [
    ("LIMIT = 10", "\n\n# Why.\nLIMIT = (\n    0xA\n)"),
    ("Helps.", "Caps it."),
    ('TABLE["eu"] +', "TABLE[ 'eu' ]  +"),
    ("import Decimal", "import Context, Decimal"),
    ("OTHER = 1", "OTHER = 2"),
    ("total = 5", "total = 6"),
    ("print(LIMIT)", "print(TABLE)"),
    ("return 30", "return 31"),
    ("SPARE = 60", "SPARE = 61"),
]


def test_a_fingerprint_covers_what_the_function_uses_and_nothing_else(write):
    def loaded(old="", new=""):
        assert any(old in text for text in FILES.values())
        for name, text in FILES.items():
            write(name, text.replace(old, new))
        return load_crew(write("crew.json", CREW))

    first = code_of(loaded()).fingerprints
    assert first == {"function price": "ab122a64bc856489"}  # in any Python, or saved tests fail there
    assert [edit for edit in CHANGES if code_of(loaded(*edit)).fingerprints == first] == []
    assert [edit for edit in NO_CHANGES if code_of(loaded(*edit)).fingerprints != first] == []

    running = loaded()
    write("own.py", "def price(: broken")
    write("fp_rates.py", "BASE = 0")
    assert code_of(running).fingerprints == first


RETURNS = "\ndef f():\n    return "
REGISTRY = "ALL = []\ndef add(each):\n    ALL.append(each)"
INDIRECT = {
    "a plug-in": {
        "own": f"import fp_a, fp_b{RETURNS}fp_a.ALL[0]()",
        "fp_a": REGISTRY,
        "fp_b": "import fp_a\n@fp_a.add\ndef one(): return 111",
    },
    "an imported decorator": {
        "own": f"from fp_a import ALL, add\n@add\ndef one(): return 111{RETURNS}ALL[0]()",
        "fp_a": REGISTRY,
    },
    "the crew's other module": {
        "own": f"import fp_a{RETURNS}fp_a.ALL",
        "fp_a": REGISTRY,
        "more": "import fp_a\nfp_a.add(111)",
    },
    "a package's own file": {
        "own": f"from fp_c.part import ALL{RETURNS}ALL",
        "fp_c/part": REGISTRY,
        "fp_c/__init__": "from . import part\npart.add(111)",
    },
    "an assignment's call": {"own": f"{REGISTRY}\nok = add(111){RETURNS}ALL"},
    "an alias": {"own": f"ALL = []\nSAME = ALL\nSAME.append(111){RETURNS}ALL"},
    "a dispatch": {
        "own": "import functools\n@functools.singledispatch\ndef g(x): ...\n"
        f"@g.register\ndef _(x: int): return 111{RETURNS}g(1)"
    },
    "a subclass": {"own": f"class A: ...\nclass B(A): size = 111{RETURNS}A.__subclasses__()[0].size"},
    "a docstring": {"own": f"def g(): '111'{RETURNS}g.__doc__"},
    "its own module": {"own": f"import sys\nX = 111{RETURNS}getattr(sys.modules[__name__], 'X')"},
    "a module's __getattr__": {"own": f"import fp_a{RETURNS}fp_a.X", "fp_a": "__getattr__ = lambda _: 111"},
    "a computed import": {"own": f"{RETURNS}__import__('fp_' + 'a').X", "fp_a": "X = 111"},
    "a script": {
        "own": f"import os{RETURNS}os.system('python job.py')",
        "job": "if __name__ == '__main__': print(111)",
    },
}


@pytest.mark.parametrize("files", INDIRECT.values(), ids=INDIRECT)
def test_a_fingerprint_covers_code_that_the_function_never_names(write, files):
    def fingerprints(number):
        for name, text in ({"more": ""} | files).items():
            write(f"{name}.py", text.replace("111", number))
        crew = {"modules": ["own.py", "more.py"], "crew": [{"name": "A", "functions": ["f"]}]}
        return code_of(load_crew(write("crew.json", crew))).fingerprints

    assert fingerprints("111") == fingerprints("111") != fingerprints("222")


def of(function):
    return fingerprint(function, IndirectCode(UserFiles()))


def scaled(rate, api_key=""):
    return lambda value: (value * rate, api_key)


class Scale:
    def __init__(self, rate):
        self.rate = rate

    def __call__(self, value):
        return value * self.rate


def typed_at_a_prompt(rate):
    names = {"RATE": rate}
    exec("def scale(value): return value * RATE", names)
    return names["scale"]


@pytest.mark.parametrize(
    "make",
    [
        scaled,
        Scale,
        typed_at_a_prompt,
        lambda rate: Scale(rate).__call__,
        lambda rate: partial(pow, exp=rate),
        lambda rate: lru_cache(scaled(rate)),
        lambda rate: {"name": "scale", "func": scaled(rate)},
    ],
)
def test_a_function_from_python_is_known_by_the_values_that_it_holds(make):
    assert of(make(2)) == of(make(2)) != of(make(3))


def test_a_function_that_cannot_be_read_counts_as_changed():
    class Unreadable(int):
        def __repr__(self):
            raise RuntimeError

    function = scaled(Unreadable())
    assert of(function) != of(function)


def test_a_programs_function_is_known_by_the_code_that_runs_and_not_by_its_key(write):
    def loaded(text):
        return runpy.run_path(str(write("program.py", text)))["scale"]

    text = "RATE = 2\ndef scale(value):\n    return value * RATE\n"
    first = of(loaded(text))
    assert of(loaded(f"# Scales.\n{text}")) == first != of(loaded(text.replace("2", "3")))
    running = loaded(text.replace("*", "+"))
    write("program.py", text)
    assert of(running) != first
    assert of(scaled(2, "sk-one-0123456789")) == of(scaled(2, "sk-two-0123456789"))
