"""The sizes of the best-known GPU of each architecture. Libraries choose kernels by them."""

import re
from typing import NamedTuple


class Gpu(NamedTuple):
    # As in the architecture's name: 90 is 9.0.
    number: int
    name: str
    multiprocessors: int
    memory_gib: int
    l2_mib: int
    # The most that one block can ask for.
    shared_kib: int
    threads_per_multiprocessor: int

    @staticmethod
    def of(arch: str) -> "Gpu":
        """An architecture that is not listed gets the sizes of the one before it."""
        number = int(re.sub(r"\D", "", arch))
        earlier = [gpu for gpu in GPUS if gpu.number <= number]
        return (earlier or GPUS[:1])[-1]._replace(number=number)

    @property
    def capability(self) -> tuple[int, int]:
        return divmod(self.number, 10)

    def properties(self) -> dict[str, int]:
        """Under the names that torch gives them."""
        return {
            "major": self.capability[0],
            "minor": self.capability[1],
            "multi_processor_count": self.multiprocessors,
            "total_memory": self.memory_gib << 30,
            "L2_cache_size": self.l2_mib << 20,
            "shared_memory_per_block": 48 << 10,
            "shared_memory_per_block_optin": self.shared_kib << 10,
            # The system reserves one KiB for each block.
            "shared_memory_per_multiprocessor": (self.shared_kib + 1) << 10,
            "max_threads_per_block": 1024,
            "max_threads_per_multi_processor": self.threads_per_multiprocessor,
            "regs_per_multiprocessor": 65536,
            "warp_size": 32,
            # These three are an H100's. They only go into estimates of speed.
            "clock_rate": 1_980_000,
            "memory_clock_rate": 2_619_000,
            "memory_bus_width": 5120,
        }


GPUS = [
    Gpu(80, "NVIDIA A100-SXM4-80GB", 108, 80, 40, 163, 2048),
    Gpu(86, "NVIDIA RTX A6000", 84, 48, 6, 99, 1536),
    Gpu(87, "Orin", 16, 64, 4, 163, 1536),
    Gpu(89, "NVIDIA L40S", 142, 48, 96, 99, 1536),
    Gpu(90, "NVIDIA H100 80GB HBM3", 132, 80, 50, 227, 2048),
    Gpu(100, "NVIDIA B200", 148, 180, 126, 227, 2048),
    Gpu(101, "NVIDIA Thor", 20, 128, 32, 227, 1536),
    Gpu(103, "NVIDIA B300", 148, 268, 126, 227, 2048),
    Gpu(110, "NVIDIA Thor", 20, 128, 32, 227, 1536),
    Gpu(120, "NVIDIA GeForce RTX 5090", 170, 32, 96, 99, 1536),
    Gpu(121, "NVIDIA GB10", 48, 128, 24, 99, 1536),
]
