"""What a Bloom or cuckoo filter gets where its request is silent: the bf- and cf- settings."""

from dataclasses import dataclass
from functools import cached_property

from sketchd.sketches.bloom.structure import Bloom
from sketchd.sketches.core.contract import Plan
from sketchd.sketches.cuckoo.structure import Cuckoo


@dataclass(frozen=True)
class Defaults:
    bf_error_rate: float = 0.01
    bf_initial_size: int = 100
    bf_expansion_factor: int = 2
    cf_bucket_size: int = 2
    cf_initial_size: int = 1024
    cf_max_iterations: int = 20
    cf_expansion_factor: int = 1
    cf_max_expansions: int = 65_536

    @cached_property
    def bloom(self) -> Plan:
        return Bloom.plan(self.bf_error_rate, self.bf_initial_size, self.bf_expansion_factor)

    @cached_property
    def cuckoo(self) -> Plan:
        return self.cuckoo_for(max(self.cf_initial_size, 2 * self.cf_bucket_size))

    def cuckoo_for(self, capacity: int) -> Plan:
        return Cuckoo.plan(
            capacity, self.cf_bucket_size, self.cf_max_iterations, self.cf_expansion_factor
        )


BUILT_IN = Defaults()
