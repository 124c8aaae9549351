"""Branches, calls, waits and cache control."""

from lanewise.errors import UnsupportedError
from lanewise.ir import Bool
from lanewise.isa.forms import idle, meaning
from lanewise.isa.instruction import Condition, Flow, Instruction
from lanewise.isa.meanings.memory.addressing import is_coherent
from lanewise.isa.wave import Wave

idle("s_nop", "v_nop", "s_delay_alu", "s_clause", "s_setprio", "s_version", "s_wakeup")
idle("s_waitcnt", "s_waitcnt_depctr", "s_waitcnt_vmcnt", "s_waitcnt_lgkmcnt", "s_waitcnt_expcnt")
idle("s_wait_alu", "s_wait_loadcnt", "s_wait_dscnt", "s_wait_kmcnt", "s_wait_loadcnt_dscnt", "s_wait_expcnt")
idle("s_wait_samplecnt", "s_wait_bvhcnt", "s_icache_inv", "s_set_inst_prefetch_distance", "buffer_gl0_inv")
idle("s_prefetch_inst", "s_prefetch_inst_pc_rel", "s_prefetch_data", "s_prefetch_data_pc_rel")
idle("s_buffer_prefetch_data", "s_incperflevel", "s_decperflevel", "s_ttracedata", "s_ttracedata_imm")
idle("s_wait_xcnt", "s_wait_asynccnt", "s_wait_tensorcnt", "s_setprio_inc_wg")
# The decoder follows these through the kernel, and sets each instruction's `mode` and registers.
idle("s_denorm_mode", "s_round_mode", "s_set_vgpr_msb")

_DEALLOCATE_VGPRS = 3


@meaning("s_endpgm")
def end(wave: Wave, instruction: Instruction) -> None:
    wave.end()


@meaning("s_trap")
def trap(wave: Wave, instruction: Instruction) -> None:
    wave.trap()


@meaning("s_branch")
def branch_always(wave: Wave, instruction: Instruction) -> None:
    wave.branch(Bool(True))


def _declare_branch(mnemonic: str, condition: Condition, expected: bool) -> None:
    @meaning(mnemonic)
    def branch(wave: Wave, instruction: Instruction) -> None:
        holds = wave.condition(condition)
        wave.branch(holds if expected else ~holds)


_declare_branch("s_cbranch_scc1", Condition.SCC, True)
_declare_branch("s_cbranch_scc0", Condition.SCC, False)
_declare_branch("s_cbranch_vccz", Condition.VCCZ, True)
_declare_branch("s_cbranch_vccnz", Condition.VCCZ, False)
_declare_branch("s_cbranch_execz", Condition.EXECZ, True)
_declare_branch("s_cbranch_execnz", Condition.EXECZ, False)


@meaning("s_getpc_b64", "s_get_pc_i64")
def get_pc(wave: Wave, instruction: Instruction) -> None:
    wave.write_wide(instruction.operands["dst"], wave.next_address())


@meaning("s_add_pc_i64")
def add_to_pc(wave: Wave, instruction: Instruction) -> None:
    if instruction.flow is not Flow.JUMP:
        raise UnsupportedError("s_add_pc_i64 is implemented only for a constant distance.")
    wave.branch(Bool(True))


@meaning("s_setpc_b64", "s_set_pc_i64")
def set_pc(wave: Wave, instruction: Instruction) -> None:
    wave.jump(wave.read_wide(instruction.operands["src0"]))


@meaning("s_swappc_b64", "s_swap_pc_i64")
def call_indirect(wave: Wave, instruction: Instruction) -> None:
    callee = wave.read_wide(instruction.operands["src0"])
    get_pc(wave, instruction)
    wave.jump(callee)


@meaning("s_call_b64", "s_call_i64")
def call(wave: Wave, instruction: Instruction) -> None:
    get_pc(wave, instruction)
    wave.branch(Bool(True))


@meaning("s_sleep", "s_sleep_var", "s_monitor_sleep")
def sleep(wave: Wave, instruction: Instruction) -> None:
    wave.pause()


@meaning("s_sendmsg")
def send_message(wave: Wave, instruction: Instruction) -> None:
    if wave.target.generation < 11 or instruction.modifier("simm16") != _DEALLOCATE_VGPRS:
        raise UnsupportedError("Of s_sendmsg's messages, only MSG_DEALLOC_VGPRS is implemented.")


@meaning("s_waitcnt_vscnt", "s_wait_storecnt", "s_wait_storecnt_dscnt", "s_wait_idle")
def wait_for_stores(wave: Wave, instruction: Instruction) -> None:
    wave.wait_for_stores()


@meaning("buffer_wbl2", "s_dcache_wb", "s_dcache_wb_vol")
def release(wave: Wave, instruction: Instruction) -> None:
    wave.fence()


@meaning("buffer_gl1_inv", "buffer_wbinvl1", "buffer_wbinvl1_vol")
@meaning("s_dcache_inv", "s_dcache_inv_vol", "s_gl1_inv")
def acquire(wave: Wave, instruction: Instruction) -> None:
    wave.fence()
    wave.pause()


@meaning("buffer_inv", "global_inv", "global_wb", "global_wbinv")
def scoped_fence(wave: Wave, instruction: Instruction) -> None:
    """On both engines the waves of a workgroup share one cache, so a narrower scope needs nothing."""
    if is_coherent(instruction):
        (release if instruction.mnemonic == "global_wb" else acquire)(wave, instruction)
