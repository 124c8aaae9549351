"""Queues work after the main thread has ended, and leaves it for the process's exit to complete."""

import threading
import time

from lanewise.rocm import hip


def queue():
    threading.main_thread().join()
    hip.hipLaunchHostFunc(None, lambda _: time.sleep(0.1) or print("called"), None)


threading.Thread(target=queue).start()
