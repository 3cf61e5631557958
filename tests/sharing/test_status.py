"""status, top and metrics."""

import shutil

import pytest
from harness import run

AWKWARD = 'a"b\\c\n\x1b[2Jclserved: error: forged'


@pytest.fixture
def busy(start_daemon, cast):
    daemon = start_daemon("administrator=boss")
    cast.start(daemon.client("tcp", "one"), "hold", 8, session=AWKWARD)
    cast.start(daemon.client("tcp", "many"), "hold", 4)
    return daemon


@pytest.mark.sanitize
def test_users_see_only_their_own_details(busy, cast):
    own = cast.status(busy.client("tcp", "one"))
    assert [(s["user"], s["name"]) for s in own["sessions"]] == [("one", AWKWARD)]
    assert [(u["name"], u["memory_used"] >> 20) for u in own["users"]] == [("one", 8)]
    assert sum(device["memory_used"] for device in own["devices"]) >> 20 == 12
    assert "many" not in busy.client("tcp", "one").clserve("metrics").stdout
    for administrator in (busy.client("tcp", "boss"), busy.client("ring")):
        assert {s["user"] for s in cast.status(administrator)["sessions"]} == {"one", "many"}


@pytest.mark.sanitize
def test_names_stay_text(busy, cast):
    client = busy.client("tcp", "one")
    shown = client.clserve("status").stdout
    frames = client.clserve("top", "--count", 2, "--interval", 0.1).stdout
    assert 'a"b\\c??[2J' in shown and frames.count("clserved 0.") == 2 and "BUSY" in frames
    cast.play(client, "once", session=AWKWARD, take_over=True)  # leaves it with no client
    cast.status(client)
    assert "\x1b" not in shown + frames + busy.log()
    assert "forged" in busy.log() and "\nclserved: error" not in busy.log()


@pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not installed")
def test_promtool_accepts_the_metrics(busy):
    metrics = busy.client("ring").clserve("metrics").stdout
    assert 'clserve_user_sessions{user="one"} 1\n' in metrics
    run("promtool", "check", "metrics", input=metrics)
