"""Prints each speed figure as a ratio measured in the same run. Needs the `bench` extra and wrk."""

import argparse
import sys
import time

import everyday
import in_process
import over_http
import priced_routes
from threadpoolctl import threadpool_limits

MODULES = over_http, in_process, priced_routes, everyday
GROUPS = {group.__name__: group for module in MODULES for group in module.GROUPS}

parser = argparse.ArgumentParser(prog="python benchmarks/speed", description=__doc__)
parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"any of {', '.join(GROUPS)}; default: all")
threadpool_limits(1)
print("| Work | Ours | Compared with | Ratio |\n| --- | --- | --- | --- |")
for name in parser.parse_args().groups or GROUPS:
    began = time.perf_counter()
    for row in GROUPS[name]():
        print("|", " | ".join(row), "|", flush=True)
    print(f"{name} took {time.perf_counter() - began:.0f} s", file=sys.stderr)
