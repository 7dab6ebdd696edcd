import json
from pathlib import Path

import pytest
from glovebox.testing import Sandboxed, direct_context

from main import Words


@pytest.fixture(scope="module")
def walled():
    with Sandboxed(Path(__file__).parent.parent) as plugin:
        yield plugin


# A direct call runs in this process, where a debugger sees it. `walled` runs behind the real walls.
def test_it_counts_words_whatever_their_letter_case():
    result = Words().execute("PLUGIN_ID.count", {"text": "To be, or not to be", "top": 2}, direct_context())
    assert result.metrics == {"words": 6}
    assert result.observations == {"commonest": ["to", "be"]}


def test_it_refuses_a_negative_top(walled):
    error = walled.call("PLUGIN_ID.count", {"text": "", "top": -1}).error
    assert (error.code, error.plugin_code) == ("PLUGIN_FAILED", "BAD_TOP")


def test_it_stores_the_counts_as_an_artifact(walled):
    result = walled.call("PLUGIN_ID.count", {"text": "la la"})
    assert json.loads(walled.read(result.artifacts[0])) == [["la", 2]]


def test_the_example_contract_is_accepted(walled):
    assert walled.run("contract.yaml").status == "succeeded"
