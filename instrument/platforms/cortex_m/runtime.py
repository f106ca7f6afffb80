"""How the board's runtime is built: one object file, which suits any Cortex-M link."""

import re
import shlex

from instrument.base.folders import RUNTIME_MODULES
from instrument.base.settings import DEFAULT_MODE, Settings
from instrument.plan.model import Plan, RuntimePart
from instrument.plan.runtime import OBJECT
from instrument.platforms.cortex_m import settings as options
from instrument.platforms.cortex_m.board import Board
from instrument.platforms.cortex_m.memory import buffer_size

FOLDER = RUNTIME_MODULES / "cortex_m"
# No library at all, and no section that a linker script may not expect.
_PLAIN = ("-g0", "-ffreestanding", "-fno-stack-protector", "-fno-unwind-tables", "-fno-common")
_FLAGS = ("-std=gnu11", "-Os", "-I.", "-fno-strict-aliasing", "-fno-jump-tables", *_PLAIN)
# Each kernel's variable, and the word in it that points to the running task.
_TASKS = {
    "pxCurrentTCB": 0,  # FreeRTOS
    "_tx_thread_current_ptr": 0,  # ThreadX
    "osRtxInfo": 5,  # RTX 5
    "OSTCBCur": 0,  # µC/OS-II
    "OSTCBCurPtr": 0,  # µC/OS-III
}
_SEMIHOSTED = re.compile(r"rdimon(-v2m)?(_nano)?\b|\bsemihost\b|crt0-semihost")


def _defines(plan: Plan, board: Board, settings: Settings) -> dict[str, str]:
    used = {module.name for module in plan.modules if module.used}
    kind, _, function = plan.device_output.partition(":")
    clock = settings[options.CLOCK]
    tasks = {settings[options.TASK]: 0} if settings[options.TASK] else _TASKS
    has_clang = any(compiler.id == "Clang" for compiler in board.build.compilers.values())
    defines = {
        "MEMORY": settings[options.MEMORY] or buffer_size(board),
        "CLOCK": f"CLOCK_{clock.upper()}" if isinstance(clock, str) else "CLOCK_COUNTER",
        "COUNTER": 0 if isinstance(clock, str) else hex(clock),
        "HERTZ": f"{settings[options.FREQUENCY]}u",
        "PERIOD": f"{settings[options.PERIOD]}u",
        "LOG": f"LOG_{kind.upper()}",
        "TASKS(X)": " ".join(f"X({name}, {index})" for name, index in tasks.items()),
        "IS_DORMANT": int(settings[DEFAULT_MODE] == "off"),
        "FUNCTIONS": int("functions" in used),
        "ETDUMP": int("etdump" in used),
        "FOR_CLANG": int(has_clang and "functions" in used),
        **({"OWN_OUTPUT": f'"{function}"'} if function else {}),
    }
    return {f"INSTRUMENT_{name}": str(value) for name, value in defines.items()}


def add_board_runtime(plan: Plan, board: Board, settings: Settings) -> None:
    plan.device_output = settings[options.LOG]
    if plan.device_output == "auto" and _SEMIHOSTED.search(board.options):
        plan.device_output = "semihosting"
    defines = _defines(plan, board, settings)
    first = next(module for module in plan.modules if module.used and not module.reached)
    size = int(defines["INSTRUMENT_MEMORY"]) // 1024
    first.footprint.append(f"a runtime with {size} KiB of static RAM for the call tree")
    plan.runtime_parts = [
        RuntimePart(RUNTIME_MODULES / "log"),
        RuntimePart(FOLDER, unit="cortex_m.c", defines=defines),
    ]
    compiler = board.compiler
    own = ["-Oz", "-Qunused-arguments", "-fno-addrsig"] if compiler.id == "Clang" else []
    words = [word for word in compiler.command if not word.startswith(("-mcpu=", "-mfpu="))]
    command = [*words, *board.machine_flags, *_FLAGS, *own]
    plan.runtime_commands = {OBJECT: [[*command, "-c", "-x", "c", "runtime.c", "-o", OBJECT]]}
    keep = "save its profile with GDB" if plan.device_output == "memory" else "keep its log"
    plan.next_step = (
        f"build, run the firmware, {keep}, then: "
        f"instrument report FILE --symbols {shlex.quote(plan.binary_dir)}"
    )
