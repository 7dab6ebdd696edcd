"""The peers, with no sandbox: python peer.py pool|plain FUNCTION CALLS INPUTS. Prints the median time and an answer."""

import json
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor

from plugin import work

if __name__ == "__main__":
    where, function, calls, inputs = sys.argv[1], getattr(work, sys.argv[2]), int(sys.argv[3]), json.loads(sys.argv[4])
    with ProcessPoolExecutor(1) as pool:
        times = []
        for _ in range(2 * calls):
            began = time.perf_counter()
            answer = pool.submit(function, inputs).result() if where == "pool" else function(inputs)
            times.append(time.perf_counter() - began)
    # The first half warms up.
    print(json.dumps({"ms": statistics.median(times[calls:]) * 1000, "answer": answer}))
