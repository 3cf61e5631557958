"""The cast of clients for tests with many of them."""

import json
import subprocess
import threading

import pytest
from harness import BUILD, Client

ACTOR = BUILD / "bin/sharing-actor"


class Cast:
    """Starts actors (see sharing/actor.c), and ends those that are left."""

    def __init__(self):
        self.started, self.lock = [], threading.Lock()

    def play(self, client, *words, session=None, take_over=False, **options):
        """Runs one to its end."""
        env = {"SESSION": session} if session else {}
        env |= {"TAKE_OVER": "1"} if take_over else {}
        return client.run(ACTOR, *words, env=env, stdin=subprocess.DEVNULL, **options)

    def start(self, client, *words, session=None, ready=True, prefix=(), **options):
        named = Client({**client.env, **({"SESSION": session} if session else {})})
        actor = named.start(*prefix, ACTOR, *words, stdin=subprocess.PIPE, **options)
        self.adopt(actor)
        if ready:
            self.await_ready(actor)
        return actor

    def adopt(self, program):
        with self.lock:
            self.started = [a for a in self.started if not a.stdout.closed or a.poll() is None]
            self.started.append(program)

    @staticmethod
    def await_ready(actor):
        assert actor.stdout.readline() == "ready\n", actor.stderr.read()

    @staticmethod
    def finish(actor, expect=0):
        """Tells it to go on. Returns its output, or its message if it is to fail."""
        out, err = actor.communicate(timeout=300)
        assert actor.returncode == expect, err
        return err if expect else out

    @staticmethod
    def status(client):
        return json.loads(client.clserve("status", "--json").stdout)


@pytest.fixture
def cast():
    cast = Cast()
    yield cast
    for actor in cast.started:
        actor.kill()
        actor.wait()
        for pipe in (actor.stdin, actor.stdout, actor.stderr):
            if pipe:
                pipe.close()
