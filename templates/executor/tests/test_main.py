from pathlib import Path

import pytest
from glovebox.testing import Sandboxed


@pytest.fixture(scope="module")
def walled():
    with Sandboxed(Path(__file__).parent.parent, "--grant", "PLUGIN_ID=system_call") as plugin:
        yield plugin


def test_a_job_reads_its_artifacts_and_what_it_prints_is_stored(walled):
    job_spec = {"command": ["sort", "names.txt"]}
    result = walled.call("PLUGIN_ID.run", {"job_spec": job_spec}, artifacts={"names.txt": "b\na\n"})
    assert result.observations["exit_code"] == 0
    assert [walled.read(each) for each in result.artifacts if each.name == "stdout.txt"] == [b"a\nb\n"]


def test_a_program_that_the_manifest_does_not_list_is_refused(walled):
    assert walled.call("PLUGIN_ID.run", {"job_spec": {"command": ["ls"]}}).error.code == "PERMISSION_DENIED"


def test_the_example_contract_succeeds(walled):
    assert walled.run("contract.yaml").status == "succeeded"
