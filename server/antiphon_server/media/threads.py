"""The threads that audio work runs on.

Decoding and encoding each have their own, so a queue for one never delays the other, or anything
on asyncio's default pool. Work comes in small pieces, so calls that share a pool go round in order.
"""

from concurrent.futures import ThreadPoolExecutor

# Much of a turn holds the interpreter's lock. More threads would only take it from the event loop.
_THREADS = 3

DECODING = ThreadPoolExecutor(_THREADS, "decoding")
ENCODING = ThreadPoolExecutor(_THREADS, "encoding")
