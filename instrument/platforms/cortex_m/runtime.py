"""Plans how the board's runtime is built: as one object file, which suits any Cortex-M link."""

import re
import shlex

from instrument.base.folders import RUNTIME_MODULES
from instrument.base.settings import DEFAULT_MODE, Settings
from instrument.plan.model import Plan, RuntimePart
from instrument.plan.runtime import OBJECT
from instrument.platforms.cortex_m.board import Board
from instrument.platforms.cortex_m.memory import buffer_size
from instrument.platforms.cortex_m.settings import CLOCK, FREQUENCY, LOG, MEMORY, PERIOD, TASK

RUNTIME_SOURCES = RUNTIME_MODULES / "cortex_m"
_FLAGS = ("-std=gnu11", "-Os", "-I.", "-fno-strict-aliasing", "-fno-jump-tables")
# With these it needs no library at all, and has no section that a linker script may not expect.
_FREESTANDING_FLAGS = (
    "-g0",
    "-ffreestanding",
    "-fno-stack-protector",
    "-fno-unwind-tables",
    "-fno-common",
)
_CLANG_FLAGS = ("-Oz", "-Qunused-arguments", "-fno-addrsig")
# For each RTOS: a variable, and the index of the word in it that points to the running task.
_TASK_VARIABLES = {
    "pxCurrentTCB": 0,  # FreeRTOS
    "_tx_thread_current_ptr": 0,  # ThreadX
    "osRtxInfo": 5,  # RTX 5
    "OSTCBCur": 0,  # µC/OS-II
    "OSTCBCurPtr": 0,  # µC/OS-III
}
# This matches the link options that choose a C library which prints by semihosting.
_SEMIHOSTING_LIBRARY = re.compile(r"rdimon(-v2m)?(_nano)?\b|\bsemihost\b|crt0-semihost")


def _device_output(board: Board, settings: Settings) -> str:
    if settings[LOG] == "auto" and _SEMIHOSTING_LIBRARY.search(board.options):
        return "semihosting"
    return settings[LOG]


def _clock_defines(settings: Settings) -> dict[str, str]:
    clock = settings[CLOCK]
    if isinstance(clock, int):
        return {"INSTRUMENT_CLOCK": "CLOCK_COUNTER", "INSTRUMENT_COUNTER": hex(clock)}
    return {"INSTRUMENT_CLOCK": f"CLOCK_{clock.upper()}", "INSTRUMENT_COUNTER": "0"}


def _task_list(settings: Settings) -> str:
    """Returns an X macro's body, which lists the variables that may point to the running task."""
    variables = _TASK_VARIABLES
    if settings[TASK]:
        variables = {settings[TASK]: 0}
    return " ".join(f"X({name}, {index})" for name, index in variables.items())


def _c_boolean(value: bool) -> str:
    return "1" if value else "0"


def _defines(plan: Plan, board: Board, settings: Settings, memory: int) -> dict[str, str]:
    """Returns the macros that configure runtime_modules/cortex_m/cortex_m.c."""
    has_hooks = "functions" in plan.used_modules()
    has_clang = any(compiler.id == "Clang" for compiler in board.build.compilers.values())
    output_kind, _, output_function = plan.device_output.partition(":")
    defines = {
        "INSTRUMENT_MEMORY": str(memory),
        **_clock_defines(settings),
        "INSTRUMENT_HERTZ": f"{settings[FREQUENCY]}u",
        "INSTRUMENT_PERIOD": f"{settings[PERIOD]}u",
        "INSTRUMENT_LOG": f"LOG_{output_kind.upper()}",
        "INSTRUMENT_TASKS(X)": _task_list(settings),
        "INSTRUMENT_IS_DORMANT": _c_boolean(settings[DEFAULT_MODE] == "off"),
        "INSTRUMENT_FUNCTIONS": _c_boolean(has_hooks),
        "INSTRUMENT_ETDUMP": _c_boolean("etdump" in plan.used_modules()),
        "INSTRUMENT_FOR_CLANG": _c_boolean(has_hooks and has_clang),
    }
    if output_function:
        defines["INSTRUMENT_OWN_OUTPUT"] = f'"{output_function}"'
    return defines


def _compile_command(board: Board) -> list[str]:
    compiler = board.supported_compilers()[0]
    # The project's own choice of processor would conflict with the board's `machine_flags`.
    command = [word for word in compiler.command if not word.startswith(("-mcpu=", "-mfpu="))]
    command += [*board.machine_flags, *_FLAGS, *_FREESTANDING_FLAGS]
    if compiler.id == "Clang":
        command += _CLANG_FLAGS
    return [*command, "-c", "-x", "c", "runtime.c", "-o", OBJECT]


def _note_footprint(plan: Plan, memory: int) -> None:
    """Lists the runtime's RAM under the first module that changes a link."""
    footprint = f"a runtime with {memory // 1024} KiB of static RAM for the call tree"
    for module in plan.modules:
        if module.used and not module.reached:
            module.footprint.append(footprint)
            return


def _next_step(plan: Plan) -> str:
    collect = "save its profile with GDB" if plan.device_output == "memory" else "keep its log"
    report = f"instrument report FILE --symbols {shlex.quote(plan.binary_dir)}"
    return f"build, run the firmware, {collect}, then: {report}"


def add_board_runtime(plan: Plan, board: Board, settings: Settings) -> None:
    """Adds the runtime's sources to the plan, with the command that compiles them."""
    plan.device_output = _device_output(board, settings)
    memory = settings[MEMORY] or buffer_size(board)
    _note_footprint(plan, memory)
    defines = _defines(plan, board, settings, memory)
    plan.runtime_parts = [
        RuntimePart(RUNTIME_MODULES / "log"),
        RuntimePart(RUNTIME_SOURCES, unit="cortex_m.c", defines=defines),
    ]
    plan.runtime_commands = {OBJECT: [_compile_command(board)]}
    plan.next_step = _next_step(plan)
