"""Decides how the runtime starts in a program: dynamic, static, or with no C library at all."""

from instrument.plan import flags
from instrument.plan.machines import AARCH64, PORTABLE
from instrument.plan.model import ENTRY_POINT, TargetChange, object_name

# Sources of the runtime that only programs are linked with.
EARLY_START = "early.S"  # for dynamic ones
STATIC_FUNCTIONS = "static.S"
FIRST_ENTRY = "entry.S"  # for static ones that have an entry point of their own

# The runtime's references to these are weak, so a static link would leave them out.
_NEEDED_WHEN_STATIC = ("pthread_key_create", "pthread_setspecific")


def _add_first_entry(change: TargetChange) -> None:
    """Without libc's start files nothing runs constructors, so entry.S has to start the runtime."""
    options = [
        f"LINKER:--undefined={ENTRY_POINT}",
        f"LINKER:--defsym=__instrument_program_entry={ENTRY_POINT}",
        "LINKER:--entry=__instrument_first_entry",
    ]
    change.add_link_options(options)
    change.extra_objects.append(object_name(FIRST_ENTRY))
    both = [*options, object_name(FIRST_ENTRY)]
    change.only_with(flags.NO_START_FILES, both)
    change.only_with(flags.STATIC, both)
    change.not_with(flags.STATIC_PIE, both)
    change.not_with(flags.NOT_A_PROGRAM, both)
    change.not_with(flags.LINKER_SCRIPT, both)  # it may name any entry point


def add_startup(change: TargetChange, hook_kinds: set[str], system: str) -> None:
    """Adds what each kind of link needs. The program's launcher sees which kind it is."""
    if AARCH64 in hook_kinds:
        needed = [f"LINKER:--undefined={name}" for name in _NEEDED_WHEN_STATIC]
        change.add_link_options(needed)
        change.only_with(flags.STATIC, needed)
        change.not_with(flags.NO_START_FILES, needed)
        change.not_with(flags.NO_LIBC, needed)
    if system == "Android":
        return  # Bionic runs the earliest constructors before it can read a property

    static, dynamic = object_name(STATIC_FUNCTIONS), object_name(EARLY_START)
    change.extra_objects += [static, dynamic]
    change.only_with(flags.STATIC, [static])
    change.not_with(flags.STATIC, [dynamic])
    change.not_with(flags.NOT_A_PROGRAM, [dynamic])
    if PORTABLE not in hook_kinds:
        _add_first_entry(change)
