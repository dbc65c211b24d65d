import socket
import threading

import pytest

from antiphon_server.media.decoder import remote, work


@pytest.fixture(autouse=True, scope="module")
def decoders():
    """Thousands of files are read here, so each decoder is a thread, which is cheaper to start.

    It runs the same code and protocol. A module that needs real processes overrides this.
    """

    def fork():
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        ours.setblocking(False)
        threading.Thread(target=work.decode, args=[theirs]).start()
        return ours

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(remote.FORK_SERVER, "fork", fork)
        yield
