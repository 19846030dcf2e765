import re

import pytest

from docs import generate
from sketchd.server.config.read import read_settings
from sketchd.server.config.settings import TABLE, Settings


def test_check_fails_until_the_files_are_written_and_after_an_edit(tmp_path):
    with pytest.raises(SystemExit, match=r"commands\.md"):
        generate.main(["--check"], tmp_path)
    assert not list(tmp_path.iterdir())
    generate.main([], tmp_path)
    generate.main(["--check"], tmp_path)
    (tmp_path / "docs/settings.md").write_text("edited")
    with pytest.raises(SystemExit, match=r"Out of date: docs/settings\.md\."):
        generate.main(["--check"], tmp_path)


def test_the_conf_file_gives_the_defaults_as_it_is_and_uncommented(tmp_path):
    path = tmp_path / "sketchd.conf"
    uncommented, count = re.subn(r"(?m)^#(?=\w)", "", generate.conf_file())
    assert count == len(TABLE) - 2  # `user` and `template` have no default line
    for text in (generate.conf_file(), uncommented):
        path.write_text(text)
        assert read_settings([str(path)])[0] == Settings()


def test_the_reference_has_an_entry_for_every_command_that_a_server_offers(wire):
    entries = set(re.findall(r"(?m)^### (.+)", generate.command_reference()))
    offered = {name.decode().upper().replace("|", " ") for name in wire("COMMAND LIST")}
    containers = {name.split()[0] for name in offered if " " in name} - {"COMMAND"}
    assert entries == {name for name in offered - containers if not name.endswith(" HELP")}
