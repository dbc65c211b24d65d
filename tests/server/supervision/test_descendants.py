import subprocess

import psutil

from antiphon_server.supervision.descendants import Descendants


def test_a_process_that_is_born_later_is_counted_until_it_ends():
    script = "read _; sh -c 'echo $$; read _'; echo gone; read _"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(["sh", "-c", script], **pipes) as root:
        tree = Descendants(root.pid)
        assert tree.now() == []
        root.stdin.write(b"\n")
        child = psutil.Process(int(root.stdout.readline()))
        assert tree.now() == tree.now() == [child]
        root.stdin.write(b"\n")
        assert root.stdout.readline() == b"gone\n"
        assert tree.now() == []
