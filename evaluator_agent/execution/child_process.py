"""Workers forked in advance, so that each need not import LangChain again."""

import os
import signal
import traceback
from collections.abc import Callable


class Spare:
    """As much of `subprocess.Popen` as a worker's parent needs."""

    def __init__(self, serve: Callable[[], object]) -> None:
        their_input, our_output = os.pipe()
        our_input, their_output = os.pipe()
        self.pid = os.fork()
        if self.pid == 0:
            try:
                os.setsid()
                os.dup2(their_input, 0)
                os.dup2(their_output, 1)
                os.closerange(3, max(our_input, their_output) + 1)  # or a sibling would never see its input end
                serve()
            except BaseException:
                traceback.print_exc()
            finally:
                os._exit(1)
        os.close(their_input)
        os.close(their_output)
        self.stdin, self.stdout = os.fdopen(our_output, "wb"), os.fdopen(our_input, "rb")

    def kill(self) -> None:
        os.kill(self.pid, signal.SIGKILL)

    def wait(self) -> int:
        return os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])


# Only a process that has started no thread can fork safely, so only the command line fills this.
spares: list[Spare] = []
