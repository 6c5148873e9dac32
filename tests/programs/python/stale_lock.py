# Stalled. Every rank sleeps in `wait_for_build`, where `lock` names a file that nobody will remove.
import os
import time


def wait_for_build(lock):
    while os.path.exists(lock):
        time.sleep(0.1)


open("build.lock", "a").close()
print("started", flush=True)
wait_for_build("build.lock")
