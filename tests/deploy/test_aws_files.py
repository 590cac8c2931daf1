"""What can be checked of the OpenTofu module without its provider."""

from tests.deploy.support import DEPLOY, call


def test_the_files_are_formatted(tmp_path):
    assert not call(
        "tofu", "fmt", "-check", "-diff", DEPLOY / "aws", env={"HOME": str(tmp_path)}
    ).stdout
