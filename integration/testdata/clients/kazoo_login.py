"""Logs in to a server with the SASL options given as JSON, and prints whom its ACLs then name."""

import json
import sys

from kazoo.client import KazooClient
from kazoo.security import CREATOR_ALL_ACL


def main(server: str, options: str) -> None:
    zk = KazooClient(server, timeout=60, sasl_options=json.loads(options))
    zk.start(timeout=60)
    path = zk.create("/kazoo-", acl=CREATOR_ALL_ACL, sequence=True)
    owner = zk.get_acls(path)[0][0].id
    print(f"{owner.scheme}:{owner.id}")
    zk.stop()


if __name__ == "__main__":
    main(*sys.argv[1:])
