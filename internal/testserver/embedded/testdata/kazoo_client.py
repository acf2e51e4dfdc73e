"""Exercises the server at the given address with kazoo. A failure exits non-zero."""

import queue
import sys

from kazoo.client import KazooClient
from kazoo.exceptions import BadVersionError, NoAuthError, RolledBackError
from kazoo.security import make_digest_acl

owner = KazooClient(sys.argv[1], timeout=30, auth_data=[("digest", "alice:secret")])
other = KazooClient(sys.argv[1], timeout=30)
owner.start(30)
other.start(30)

path, stat = owner.create("/app/config", b"one", makepath=True, include_data=True)
assert (path, stat.dataLength, stat.version) == ("/app/config", 3, 0)

events = queue.Queue()
assert other.get(path, watch=events.put)[0] == b"one"
owner.set(path, b"two", version=0)
assert events.get().type == "CHANGED"

txn = owner.transaction()
txn.create("/app/never")
txn.check(path, 0)
assert [type(result) for result in txn.commit()] == [RolledBackError, BadVersionError]
assert other.get_children("/app") == ["config"]

owner.set_acls(path, [make_digest_acl("alice", "secret", all=True)])
assert owner.get(path)[0] == b"two"
try:
    other.get(path)
    raise AssertionError("a private node was read without credentials")
except NoAuthError:
    pass

held, rival = owner.Lock("/lock"), other.Lock("/lock")
assert held.acquire()
assert not rival.acquire(blocking=False)
owner.stop()
assert rival.acquire()
other.stop()
