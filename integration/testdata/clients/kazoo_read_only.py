"""Checks, with kazoo, a read-only server at argv[1] whose leader then returns."""

import sys
import time

from kazoo.client import KazooClient
from kazoo.exceptions import NotReadOnlyCallError
from kazoo.protocol.states import KeeperState
from kazoo.retry import KazooRetry

PATIENCE = 60  # Seconds.


def main() -> None:
    client = KazooClient(
        sys.argv[1],
        read_only=True,
        connection_retry=KazooRetry(max_tries=-1, max_delay=0.2),
    )
    client.start(PATIENCE)
    assert client.client_state == KeeperState.CONNECTED_RO, client.client_state
    assert client.get_children("/kept") == []
    try:
        client.create("/refused")
    except NotReadOnlyCallError:
        print("start the leader", flush=True)
    else:
        raise AssertionError("a write went through")

    deadline = time.monotonic() + PATIENCE
    while client.client_state != KeeperState.CONNECTED:
        assert time.monotonic() < deadline, client.client_state
        time.sleep(0.02)
    client.create("/accepted")
    client.stop()
    client.close()


main()
