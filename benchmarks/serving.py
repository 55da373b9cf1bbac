"""Times `albert-qa serve` for one client and for 32.

python benchmarks/serving.py dev.json
"""

import argparse
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import httpx2
from racing import spread

import albert_qa

COMMAND = [sys.executable, "-m", "albert_qa"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--questions", type=int, default=192)
    args = parser.parse_args()
    examples = spread(albert_qa.read_examples(args.data), args.questions)
    bodies = [{"question": e.question, "context": e.context} for e in examples]
    with (
        subprocess.Popen(
            [*COMMAND, "serve", "--port", "0"], stdout=subprocess.PIPE, text=True
        ) as server,
        httpx2.Client(timeout=600, trust_env=False) as client,
    ):
        address = server.stdout.readline().strip()

        def ask(body):
            return client.post(f"{address}/answer", json=body).raise_for_status().json()

        try:
            seconds, replies = {1: 0, 32: 0}, {1: [], 32: []}
            # In both orders, since the first pass over a length is the slower.
            for clients, half in ((1, 0), (32, 0), (32, 1), (1, 1)):
                with ThreadPoolExecutor(clients) as pool:
                    started = time.perf_counter()
                    replies[clients] += pool.map(ask, bodies[half::2])
                    seconds[clients] += time.perf_counter() - started
        finally:
            server.terminate()
    for clients, own in seconds.items():
        print(f"{clients} client(s): {len(bodies) / own:.1f} questions a second")
    print("The replies are", "the same" if replies[1] == replies[32] else "different")


if __name__ == "__main__":
    main()
