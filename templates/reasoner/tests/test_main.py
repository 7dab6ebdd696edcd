from pathlib import Path

import pytest
from glovebox import View
from glovebox.testing import Sandboxed, direct_context

from main import Halving


@pytest.fixture(scope="module")
def walled():
    with Sandboxed(Path(__file__).parent.parent) as plugin:
        yield plugin


def test_it_begins_in_the_middle_of_the_range():
    view = View(inputs={"low": 0, "high": 8}, steps=[], memo=None)
    assert Halving().next(view, direct_context()).inputs == {"x": 4}


def test_the_example_contract_finds_the_square_root_of_2(walled):
    report = walled.run("contract.yaml")
    assert report.status == "succeeded"
    assert report.steps[-1]["inputs"]["x"] == pytest.approx(2**0.5, abs=0.001)
