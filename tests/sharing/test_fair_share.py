"""Device time is shared by user. Shares are counted in equal kernels that clients saw complete."""

import threading
import time

from harness import Client, wait_until

ROUNDS = 20000


def shares(cast, *groups, seconds=6):
    """Each group is (client, sessions). Returns each group's part of all completed kernels."""
    for client, _ in groups:
        cast.play(client, "once")  # fills the user's compiler cache
    actors = [
        [cast.start(client, "load", ROUNDS, ready=False) for _ in range(sessions)]
        for client, sessions in groups
    ]
    everyone = [actor for group in actors for actor in group]
    for actor in everyone:
        cast.await_ready(actor)
    time.sleep(0.5)  # all start together on a daemon that has gone idle
    stamps = {}

    def collect(actor):
        stamps[actor] = [float(line) for line in actor.stdout]

    readers = [threading.Thread(target=collect, args=(actor,)) for actor in everyone]
    for actor, reader in zip(everyone, readers, strict=True):
        reader.start()
        actor.stdin.write("\n")
        actor.stdin.flush()
    start = time.monotonic() + 1
    time.sleep(1 + seconds)
    for actor in everyone:
        actor.stdin.close()
    for actor, reader in zip(everyone, readers, strict=True):
        reader.join()
        assert actor.wait() == 0, actor.stderr.read()
    counts = [
        sum(start <= stamp < start + seconds for actor in group for stamp in stamps[actor])
        for group in actors
    ]
    print(f"kernels completed by each user: {counts}")
    return [count / sum(counts) for count in counts]


def test_eight_sessions_get_no_more_than_one(start_daemon, cast):
    daemon = start_daemon()
    many, one = shares(cast, (daemon.client("tcp", "many"), 8), (daemon.client("tcp", "one"), 1))
    assert 0.4 <= many <= 0.6 and 0.4 <= one <= 0.6


def test_weights_divide_the_time(start_daemon, cast):
    daemon = start_daemon("weight=one:3")
    _, heavy = shares(
        cast, (daemon.client("tcp", "many"), 2), (daemon.client("tcp", "one"), 1), seconds=4
    )
    assert 0.65 <= heavy <= 0.85


def test_low_priority_yields_but_is_not_starved(start_daemon, cast):
    daemon = start_daemon()
    modest = Client({**daemon.client("tcp", "many").env, "CLSERVE_PRIORITY": "low"})
    low, _ = shares(cast, (modest, 2), (daemon.client("tcp", "one"), 1), seconds=4)
    assert 0 < low <= 0.2


def test_a_gpus_busy_sessions_take_turns_beside_light_work(start_gpu, cast):
    daemon = start_gpu()
    many = daemon.client("tcp", "many")
    crowd = [cast.start(many, "load", 50, ready=False) for _ in range(4)]
    for actor in crowd:
        cast.await_ready(actor)
        threading.Thread(target=actor.stdout.read, daemon=True).start()
        actor.stdin.write("\n")
        actor.stdin.flush()

    def held():
        return {s["id"] for s in cast.status(many)["sessions"] if s["state"] == "held"}

    assert not any(held() for _ in range(20))
    typist = cast.start(daemon.client("tcp", "one"), "bystander")
    had_a_turn, sessions = set(), {s["id"] for s in cast.status(many)["sessions"]}

    def each_has_run_alone():
        running = sessions - held()
        had_a_turn.update(running if len(running) == 1 else ())
        return had_a_turn == sessions

    wait_until(each_has_run_alone, "a turn for each session")
    cast.finish(typist)
