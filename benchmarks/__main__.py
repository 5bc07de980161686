"""Every speed benchmark in one run, each beside its peers: `python -m benchmarks DATA`."""

import argparse
import os
import platform

from benchmarks import engines, features, files, formats, worker
from benchmarks.streams import add_data_argument

parser = argparse.ArgumentParser(description=__doc__)
add_data_argument(parser)
options, for_worker = parser.parse_known_args()

print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
engines.main([str(options.data)])
files.main([])
features.main([])
formats.main([])
worker.main(for_worker)
