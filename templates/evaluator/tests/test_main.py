from pathlib import Path

import pytest
from glovebox.testing import Sandboxed, direct_context

from main import Scorer

TRUTH = {"truth": "red\ngreen\n"}


@pytest.fixture(scope="module")
def walled():
    with Sandboxed(Path(__file__).parent.parent, "--trust", "PLUGIN_ID") as plugin:
        yield plugin


# A direct call shows all that the plugin returns. `walled` shows only what a caller gets.
def test_it_scores_the_share_of_right_answers_whatever_their_letter_case_and_line_endings():
    context = direct_context(artifacts={"answers": "RED\r\nblue"}, targets=TRUTH)
    assert Scorer().execute("PLUGIN_ID.score", {}, context).metrics == {"accuracy": 0.5}


def test_a_gap_in_the_hidden_answers_is_found_before_any_attempt():
    with pytest.raises(ValueError, match="Line 2 is empty"):
        Scorer().check_targets(direct_context(targets={"truth": "red\n\ngreen"}))


def test_a_caller_gets_only_the_declared_code_and_its_fixed_text(walled):
    error = walled.call("PLUGIN_ID.score", artifacts={"answers": "red"}, targets=TRUTH).error
    assert (error.plugin_code, error.message) == ("WRONG_LENGTH", "Give one line for each question.")


def test_with_rows_held_back_an_attempt_is_scored_on_the_others_alone(walled):
    result = walled.call("PLUGIN_ID.score", artifacts={"answers": "red\nblue"}, targets=TRUTH, holdout=0.5)
    assert result.observations == {"rows": 1, "rows_held_back": 1}


def test_the_example_contract_is_accepted(walled):
    report = walled.run("contract.yaml")
    assert (report.status, report.metrics) == ("succeeded", {"accuracy": 0.75})
