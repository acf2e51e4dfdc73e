"""Runs kazoo's recipes on command. peer_test.go describes the protocol."""

import datetime
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

from kazoo.client import KazooClient

client = KazooClient(sys.argv[1], timeout=60)


def lock(path, *patterns):
    it = client.Lock(path, "python", extra_lock_patterns=patterns)
    return {"acquire": it.acquire, "try": lambda: it.acquire(blocking=False), "release": it.release}


def barrier(path):
    it = client.Barrier(path)
    return {"set": it.create, "lift": it.remove, "wait": it.wait, "passes": lambda: it.wait(0.01)}


def counter(path):
    it = client.Counter(path, support_curator=True)
    return {"get": lambda: it.value, "add": lambda delta: (it + int(delta)).post_value}


def lease(path, holder):
    def take(seconds):
        return bool(client.NonBlockingLease(path, datetime.timedelta(seconds=int(seconds)), holder))

    return {"take": take}


RECIPES = {"lock": lock, "barrier": barrier, "counter": counter, "lease": lease}
output = threading.Lock()


def serve(actor, verbs, verb, *args):
    try:
        result = None
        if verb == "open":
            verbs.update(RECIPES[args[0]](*args[1:]), close=verbs.clear)
        else:
            result = verbs[verb](*args)
        reply = "ok\t" + str(result).lower()
    except Exception as error:
        reply = "failed\t" + repr(error)
    with output:
        print(actor, reply, sep="\t", flush=True)


client.start(timeout=60)
actors = {}
for line in sys.stdin:
    name, *command = line.rstrip("\n").split("\t")
    if name not in actors:
        actors[name] = ThreadPoolExecutor(1), {}
    thread, known = actors[name]
    thread.submit(serve, name, known, *command)
client.stop()
os._exit(0)  # An actor may still be blocked.
