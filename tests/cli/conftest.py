import json

import pytest

from edgepack.cli._main import main


@pytest.fixture
def run(capsys):
    def printed(*words, status=0):
        assert main([str(word) for word in words]) == status
        out, err = capsys.readouterr()
        assert bool(err) == bool(status)
        return json.loads(out) if "--json" in words else out + err

    return printed
