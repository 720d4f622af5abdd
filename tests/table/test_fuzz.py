import json
from pathlib import Path

import pytest

GOLDEN = Path(__file__).parent / "golden"


@pytest.mark.parametrize("first", [0, *(pytest.param(first, marks=pytest.mark.large) for first in (10**6, 2 * 10**6))])
def test_forged_files_are_refused_or_harmless(python, first):
    count = 3000 if first else 400
    program = f"""
        import faulthandler, json, pathlib
        from support.fuzz import fuzz
        faulthandler.enable()
        files = sorted(pathlib.Path({str(GOLDEN)!r}).glob("*/*.edgepack"))
        print(json.dumps(fuzz(files, pathlib.Path("forged"), range({first}, {first + count}))))
    """
    outcomes = json.loads(python(program))
    assert min(outcomes[outcome] for outcome in ("used", "description", "structure")) > count / 10
