"""timed.py CASE...: Python whose profile is known. It prints the CPU seconds of each part."""

import collections
import json
import os
import sys
import threading
import time

SECONDS = float(os.environ.get("TIMED_SECONDS", 0.4))
spent = collections.Counter()


def spin(rounds):
    total = 0
    for i in range(rounds):
        total += i * i  # the hot line
    return total


class Store:
    def persist(self, rounds):
        spin(rounds)


def größe(rounds):
    spin(rounds)


def save(rounds):
    Store().persist(rounds)


def measure(rounds):
    größe(rounds)


def nap():
    time.sleep(0.001)


def timed(function, *arguments):
    before = time.thread_time()
    function(*arguments)
    spent[function.__name__] += time.thread_time() - before


def busy_for(seconds):
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        yield


def naps():
    """Computes for about a millisecond in two chains of calls, and then sleeps.

    They come in no order, since on a busy CPU each turn may begin at a tick.
    """
    for _ in busy_for(SECONDS):
        for draw in os.urandom(3):
            timed(save if draw % 4 else measure, 8000 + 16 * draw)
        timed(nap)


def hog(seconds=SECONDS / 2):
    for _ in busy_for(seconds):
        spin(20000)


def victim(done):
    while not done.is_set():
        nap()


def idler(done):
    done.wait()


def gil():
    done = threading.Event()
    threads = [threading.Thread(target=victim, name="victim ñ", args=[done]),
               threading.Thread(target=idler, name="idler", args=[done]),
               threading.Thread(target=hog, name="a hog with a long name", args=[SECONDS])]
    for thread in threads:
        thread.start()
    threads[-1].join()
    done.set()


def take_turn(lock):
    with lock:
        nap()


def await_work(jobs):
    jobs.get()


def locks():
    import queue
    lock, jobs = threading.Lock(), queue.SimpleQueue()
    threads = [threading.Thread(target=take_turn, args=[lock]) for _ in range(3)]
    threads.append(threading.Thread(target=await_work, args=[jobs]))
    with lock:
        for thread in threads:
            thread.start()
        time.sleep(SECONDS / 2)
    jobs.put(None)
    for thread in threads:
        thread.join()
    time.sleep(SECONDS / 2)  # The recorder looks at the lock after each wait for it.


def coroutines():
    import asyncio

    async def query():
        spin(20000)
        await asyncio.sleep(0)

    async def handle():
        for _ in busy_for(SECONDS / 3):
            await query()

    asyncio.run(handle())


def callback():
    import ctypes

    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
    def compare(a, b):
        return spin(20000) % 2

    for _ in busy_for(SECONDS / 3):
        ctypes.CDLL(None).qsort((ctypes.c_int * 4)(), 4, 4, compare)


def in_child():
    hog()
    os._exit(0)


def fork():
    os.waitpid(os.fork() or in_child(), 0)


def descend(depth):
    return descend(depth - 1) if depth else hog()


def deep():
    descend(900)


def forever():
    print("ready", flush=True)
    while True:
        save(20000)


if __name__ == "__main__":
    for case in sys.argv[1:]:
        globals()[case]()
    print(json.dumps(spent))
