"""What looking for a marker costs: python -m benchmarks.provenance FILE..."""

import io
import resource
import statistics
import sys
import time

from facesift.provenance.markers import read_provenance
from facesift.provenance.wording import read_trust_list


class CountingFile(io.FileIO):
    bytes_read = 0

    def read(self, count: int | None = -1) -> bytes:
        data = super().read(count)
        self.bytes_read += len(data)
        return data


def cpu_s() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def main() -> None:
    trust_list, costs, sizes, marked = read_trust_list(), [], [], 0
    for path in sys.argv[1:]:
        with CountingFile(path) as file:
            started = cpu_s()
            marked += read_provenance(file, trust_list) is not None
            costs.append(1000 * (cpu_s() - started))
            sizes.append(file.bytes_read / 1024)
    print(f"{len(costs)} files, {marked} with a marker")
    for unit, values in (("ms of CPU", costs), ("KiB read", sizes)):
        print(f"{unit}: median {statistics.median(values):.2f}, most {max(values):.2f}")


if __name__ == "__main__":
    main()
