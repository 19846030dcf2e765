from tests.support import run_sketchd


def test_a_mistyped_subcommand_gets_the_usage_and_a_suggestion(tmp_path):
    result = run_sketchd("lod", "x", cwd=tmp_path)
    assert result.returncode == 2 and result.stderr.startswith("Usage: sketchd")
    assert "Did you mean 'load'?" in result.stderr


def test_a_path_or_a_files_name_is_still_a_conf_file(tmp_path):
    (tmp_path / "lod").write_text("port many\n")
    for word, message in (("lod", "port must be"), ("conf/x", "cannot read the conf file")):
        result = run_sketchd(word, cwd=tmp_path)
        assert result.returncode == 1 and message in result.stderr
