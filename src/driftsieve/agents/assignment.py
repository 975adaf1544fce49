"""Shares a monitor's partitions among its agents."""

from collections import Counter
from collections.abc import Collection
from hashlib import blake2b


def owners(partitions: int, members: Collection[str]) -> list[str]:
    """The owner of each partition. Shares differ by at most one.

    Each partition goes to the member that it likes best among those with room, so most stay where
    they are when a member comes or goes.
    """
    share, spare = divmod(partitions, len(members))
    load: Counter[str] = Counter()
    chosen = []
    for partition in range(partitions):
        with_room = (member for member in members if load[member] < share + (spare > 0))
        owner = max(with_room, key=lambda each: blake2b(f"{each}/{partition}".encode()).digest())
        spare -= load[owner] == share
        load[owner] += 1
        chosen.append(owner)
    return chosen
