"""Tells `instrument explain` how the records of a built firmware will leave the board."""

from instrument.base.errors import Code, Problem
from instrument.platforms.api import Findings
from instrument.platforms.cortex_m.settings import LOG
from instrument.symbols.elf import Binary, defined_functions

# The runtime prints through the first of these that the program defines: see its output.c.
_USUAL_OUTPUT_FUNCTIONS = ("_write", "__io_putchar", "_putchar", "putchar_")
_BY_GDB = "GDB can save them: see `instrument path --gdb`"


def _how_records_leave(output: str, defined: set[bytes]) -> str:
    if output == "semihosting":
        return "its records leave by semihosting"
    if output == "memory":
        return f"its records stay in memory; {_BY_GDB}"
    for name in _USUAL_OUTPUT_FUNCTIONS:
        if name.encode() in defined:
            return f"its records leave by {name}, or by semihosting if the program uses only that"
    return (
        "its records leave only if the program uses semihosting, because it has no _write; "
        f"{LOG.cmake} can name its output, or {_BY_GDB}"
    )


def check_output(output: str, binary: Binary) -> Findings:
    """Examines a firmware's ELF file. `output` is the value of INSTRUMENT_CORTEX_M_LOG."""
    if not binary.has_symbols:
        cause = "its file is stripped, so a report would have no names"
        return Findings(problems=[Problem(Code.NOT_PROFILED, cause, "keep an unstripped copy")])
    defined = defined_functions(binary.path)
    _, _, function = output.partition(":")  # as in putc:uart_send
    if not function:
        return Findings(facts=[_how_records_leave(output, defined)])
    if function.encode() not in defined:
        cause = f"it has no function {function}, so it prints nothing"
        return Findings(problems=[Problem(Code.NOT_PROFILED, cause, f"correct {LOG.cmake}")])
    return Findings(facts=[f"its records leave by {function}"])
