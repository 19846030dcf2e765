import pytest
import redis

from sketchd.tools.transfer.target import _ended_early
from tests.redis_samples import CHUNKS


def test_a_sketchd_says_whether_chunks_are_missing(client, wire):
    wire("BF.ADD whole x")
    wire("BF.LOADCHUNK", "half", *CHUNKS["bloom, scaled"][0])
    assert (_ended_early(client, b"whole"), _ended_early(client, b"half")) == (False, True)
    with pytest.raises(redis.ResponseError, match="not found"):
        _ended_early(client, b"gone")


def test_redis_cannot_say_and_is_taken_to_have_them_all(real_redis):
    real_redis.wire()("SET k value")
    assert not _ended_early(real_redis.client(), b"k")


def test_a_target_that_refuses_to_say_is_an_error(new_server, tmp_path):
    conf = tmp_path / "sketchd.conf"
    conf.write_text("user mover on >secret ~* +@all -sketch.info\n")
    mover = new_server(conf).client(username="mover", password="secret")
    mover.execute_command("BF.LOADCHUNK", "half", *CHUNKS["bloom, scaled"][0])
    with pytest.raises(redis.exceptions.NoPermissionError):
        _ended_early(mover, b"half")
