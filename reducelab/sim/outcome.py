"""What a launch leaves behind, apart from its writes to memory."""

from dataclasses import dataclass, field

from reducelab.findings import Finding

COUNTERS = {
    "warp_instructions": "PTX instructions, once for each warp that has an active lane",
    "divergent_branches": "branches at which a warp's lanes went both ways",
    "shared_loads": "loads from shared memory, once a warp",
    "shared_stores": "stores to shared memory, once a warp",
    "shared_wavefronts": "turns of the 32 banks that shared loads, stores and atomics took",
    "bank_conflicts": "wavefronts beyond the ideal",
    "global_load_requests": "loads from global memory, once a warp",
    "global_load_sectors": "32-byte sectors that those loads touched",
    "global_stores": "stores to global memory, once a warp",
    "barriers": "block barriers, once a warp",
    "shuffles": "shuffles, votes and warp reductions, once a warp",
    "atomics": "atomic operations, once a warp",
    "idle_lanes": "lanes that sat out an instruction of their warp",
    "warp_barriers": "warp barriers, once a warp",
    "branches": "conditional branches, once a warp",
    "loop_turns": "jumps back to the top of a loop, once a warp",
    "divisions": "divisions and remainders, which a card does in software, once a warp",
    "global_load_bytes": "bytes that lanes asked for from global memory",
    "global_reload_bytes": "of those, repeats from a small array that is read many times over",
    "global_reload_sectors": "the sectors that those repeats touched",
    "global_load_lanes": "loads from global memory, once a thread",
    "global_store_lanes": "stores to global memory, once a thread",
    "global_store_sectors": "32-byte sectors that those stores touched",
    "global_atomic_lanes": "atomic operations on global memory, once a thread",
    "shared_atomic_lanes": "atomic operations on shared memory, once a thread",
    "atomic_conflicts": "atomics that queued behind another lane of the warp at one address",
    "local_accesses": "loads and stores of a thread's own arrays, once a warp",
    "block_instructions": "instructions once a block, however many warps ran them: its depth",
    "lone_instructions": "instructions that one thread ran alone, of all its block",
    "block_barriers": "block barriers, once a block",
    "block_shared_loads": "loads from shared memory, once a block",
    "block_load_waits": "times that a block had to wait for global loads before it could go on",
}
"""Every counter and its meaning. Each is a total over one launch."""

NSIGHT_METRICS = {
    "warp_instructions": "smsp__inst_executed.sum",
    "shared_loads": "smsp__inst_executed_op_shared_ld.sum",
    "shared_stores": "smsp__inst_executed_op_shared_st.sum",
    "shared_wavefronts": "memory_l1_wavefronts_shared",
    "bank_conflicts": "derived__memory_l1_wavefronts_shared_excessive",
    "global_load_requests": "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum",
    "global_load_sectors": "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum",
    "global_stores": "l1tex__t_requests_pipe_lsu_mem_global_op_st.sum",
    "global_store_sectors": "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum",
}
"""The metric of Nsight Compute that counts the same thing, for the counters that have one."""

Counters = dict[str, int]


@dataclass
class Outcome:
    findings: list[Finding] = field(default_factory=list)
    """Causes first, and each fault once."""
    notes: list[Finding] = field(default_factory=list)
    """Risks that are worth knowing of, but are not faults."""
    counters: Counters = field(default_factory=dict)
    lines: dict[int, Counters] = field(default_factory=dict)
    """The same counters for each line of the kernel's own file."""
    printed: str = ""
    static_shared: int = 0
    """Bytes of shared memory that the kernel declares with a size."""
    work: int = 0
    """The simulator's effort, the same on every machine. A unit takes about a microsecond."""
    finished: bool = True
    """False when a finding stopped the launch part-way."""
