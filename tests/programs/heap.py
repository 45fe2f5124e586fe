"""Keeps small objects and large ones, and makes many more that it drops."""

KEPT = []


def keep_small():
    for number in range(200_000):
        KEPT.append(b"%067d" % number)  # with its header, 100 bytes


def keep_large():
    KEPT.append(bytes(30 << 20))


def drop_small():
    for number in range(400_000):
        bytes(167)


keep_small()
drop_small()
keep_large()
print("done")
