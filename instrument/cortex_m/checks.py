"""What `instrument explain` finds in a built image."""

from instrument.cortex_m.settings import LOG
from instrument.symbols.elf import Binary, defined_functions

LEAVES = "its records "
_USUAL_OUTPUTS = ("_write", "__io_putchar", "_putchar", "putchar_")  # as in output.c
_BY_GDB = "GDB can save them: see `instrument path --gdb`"


def way_out(output: str, binary: Binary) -> str:
    """It starts with LEAVES, unless something is wrong."""
    if not binary.has_symbols:
        return "its file is stripped, so a report would have no names; keep an unstripped copy"
    defined = defined_functions(binary.path)
    named = output.partition(":")[2]
    if named and named.encode() not in defined:
        return f"it has no function {named}, so it prints nothing; correct {LOG.cmake}"
    if named or output == "semihosting":
        return f"{LEAVES}leave by {named or output}"
    if output == "memory":
        return f"{LEAVES}stay in memory; {_BY_GDB}"
    usual = next((name for name in _USUAL_OUTPUTS if name.encode() in defined), None)
    if usual:
        return f"{LEAVES}leave by {usual}, or by semihosting if the program uses only that"
    return (
        f"{LEAVES}leave only if the program uses semihosting, because it has no _write; "
        f"{LOG.cmake} can name its output, or {_BY_GDB}"
    )
