"""GCC's assembler, with hooks. It needs only the standard library, and runs for every source.

GCC has no exit hook for Arm, and has already worked out how far its branches and literals reach. So
nothing is put inside a function. The entry hook goes before it, and each way out becomes a branch,
no longer than what it replaces, to a stub after it. -p marks the functions that are to have hooks.
"""

import os
import re
import subprocess
import sys
from zlib import crc32

_MARK = "\tbl\t__gnu_mcount_nc"
_CONDITION = "(eq|ne|cs|hs|cc|lo|mi|pl|vs|vc|hi|ls|ge|lt|gt|le|)"
_TYPE = re.compile(r"\t\.type\t(.+), %function")
_SECTION = re.compile(
    r'(?:^|;)\s*(\.(?:(?:push|pop)?section|previous|text|data|bss))\b(?![.:])\s*"?([^,;"\s]*)'
)
_END = re.compile(r"\t\.(cfi_endproc|cantunwind|personality|handlerdata|fnend|size)\b")
_POP = re.compile(rf"(?:pop{_CONDITION}|ldm(?:fd|ia)?{_CONDITION} sp!,) \{{(.*?),? ?pc\}}")
_LOAD_PC = re.compile(rf"ldr{_CONDITION} pc, \[sp\], #4")
_BRANCH_TO_REGISTER = re.compile(rf"bx{_CONDITION} (\w+)")
_TAIL_CALL = re.compile(rf"b{_CONDITION} (?!\.L)(\S+)")
_EXIT = re.compile(r"bl? (exit|_exit|_Exit|abort)")
_SEMIHOSTING = re.compile(r"bkpt #?(0x0*ab|171)")
_WAITING = ("wfi", "wfe", "nop", "dsb", "isb", "dsb 0xf", "isb 0xf", "dsb sy", "isb sy")
_INLINE = re.compile(r'@ \d+ ".*" [12]')  # 1 before the program's own assembly, and 2 after it
_ERROR = re.compile(r":(\d+): Error")
# These run before the memory that the hooks use can be trusted.
_START_UP = re.compile(r"(?i)reset_?(handler|isr)|SystemInit\w*|_start")

# What is tried for a function that is too large for its stubs to be in reach.
NEAR, FAR, FAR_WITHOUT_STOPS, ENTRY_ONLY = range(4)


def _statement(line: str) -> str:
    """An instruction, with single spaces. Empty for anything else."""
    text = " ".join(line.partition("@")[0].split())
    return "" if text.startswith((".", "#")) or text.endswith(":") else text


def _stop(text: str) -> str:
    """The hook for an instruction that may end the program."""
    if _SEMIHOSTING.fullmatch(text.lower()):
        return "semihosting"
    return "exiting" if _EXIT.fullmatch(text) else ""


def _is_packed(line: str) -> bool:
    return "bkpt" in line and "@" not in line and '"' not in line


class Function:
    def __init__(self, name: str, lines: list[str], section: str, is_thumb1: bool) -> None:
        self.name, self.is_thumb1, self.reach = name, is_thumb1, NEAR
        lines = [s for line in lines for s in (line.split(";") if _is_packed(line) else [line])]
        at = lines.index(_MARK)
        self.lines = [*lines[: at - 1], *lines[at + 1 :]]  # `push {lr}` comes before it
        self.has_hooks = not (
            _START_UP.fullmatch(name)
            # Code in RAM may run while the hooks' flash is being erased.
            or not section.startswith(".text")
            or any("@ Naked Function" in line or "\tbxns\t" in line for line in lines)
        )

    def _tail_call(self, branch: str, target: str) -> list[str]:
        """main must stay open, because its return ends the profile."""
        if self.name == "main" and not self.is_thumb1:  # where `bx` is always a return
            return [
                "push {r4, lr}",
                f"bl{branch[1:]} {target}",
                "pop {r4}",
                "bl __instrument_return",
            ]
        return ["push {lr}", "bl __instrument_exit", f"{branch} {target}"]

    def _way_out(self, line: str, text: str) -> tuple[str, list[str]] | None:
        """Its condition, and its stub."""
        if match := _POP.fullmatch(text):
            rest = [f"pop {{{match[3]}}}"] if match[3] else []
            return match[1] or match[2] or "", [*rest, "bl __instrument_return"]
        if match := _LOAD_PC.fullmatch(text):
            return match[1], ["bl __instrument_return"]
        if match := _BRANCH_TO_REGISTER.fullmatch(text):
            if match[2] == "lr":
                return match[1], ["push {lr}", "bl __instrument_return"]
            if self.is_thumb1 or "sibling" in line:  # and not a computed goto
                return match[1], self._tail_call("bx", match[2])
        elif match := _TAIL_CALL.fullmatch(text):
            return match[1], self._tail_call("b", match[2])
        return None

    def _parked_loops(self) -> set[int]:
        """The first instruction of each loop that only waits."""
        found, labels, first = set(), set(), None
        for index, line in enumerate(self.lines):
            text = _statement(line)
            if re.fullmatch(r"\.L\d+:", line):
                labels = {line[:-1], *(labels if first is None else ())}
                first = None
            elif text:
                first = index if first is None else first
                if text.startswith("b ") and text[2:] in labels:
                    found.add(first)
                if text.lower() not in _WAITING:
                    labels = set()
        return found

    def hooked(self) -> list[str]:
        if not self.has_hooks:
            return self.lines
        result: list[str] = []
        stubs: dict[tuple[str, ...], str] = {}
        parked = self._parked_loops()
        has_entry = is_inline = is_conditional = False
        for index, line in enumerate(self.lines):
            text = _statement(line)
            is_inline = line.endswith("1") if _INLINE.fullmatch(line) else is_inline
            starts = text or re.fullmatch(r"\.L\d+:", line)
            if starts and not has_entry and not text.startswith(("bti", "pacbti")):
                name_hash = crc32(os.fsencode(self.name)) & 0xFFFF
                result += ["\tpush {lr}", "\tbl __instrument_entry", f"\t.short {name_hash}"]
                has_entry = True
            if stubs and _END.match(line) and not is_inline:
                result.append("\t.balign 2")
                for stub, label in stubs.items():
                    result += [f"{label}:", *(f"\t{step}" for step in stub)]
                return result + self.lines[index:]
            stop = "parked" if index in parked else _stop(text)
            label = f".Linstrument.{self.name}.{index}"
            if stop and self.reach < FAR_WITHOUT_STOPS and not is_conditional:
                steps = ("push {lr}", f"bl __instrument_{stop}", text, f"b {label}.back")
                result += [f"\tb {stubs.setdefault(steps, label)}", f"{label}.back:"]
            elif self.reach < ENTRY_ONLY and not is_inline and (way := self._way_out(line, text)):
                # With -p, Thumb-1 code has always saved lr.
                branch = "bl" if self.is_thumb1 and self.reach > NEAR else f"b{way[0]}"
                result.append(f"\t{branch} {stubs.setdefault(tuple(way[1]), label)}")
            else:
                result.append(line)
            is_conditional = text.startswith("it") if text else is_conditional
        return result


def _follow_sections(stack: list[tuple[str, str]], line: str) -> None:
    """Each level has its section, and the one before. Inline assembly changes them too."""
    for directive, name in _SECTION.findall(line.partition("@")[0]):
        now, before = stack[-1]
        if directive == ".pushsection":
            stack.append((name, now))
        elif directive == ".popsection":
            del stack[max(len(stack) - 1, 1) :]
        else:
            stack[-1] = {".section": name, ".previous": before}.get(directive, directive), now


def _parts(source: str) -> list[Function | list[str]]:
    parts: list[Function | list[str]] = []
    lines: list[str] = []
    name = home = ""
    sections, is_thumb1 = [(".text", ".text")], False
    for line in source.split("\n"):
        lines.append(line)
        if not line.startswith(("\t.ascii", "\t.file")):
            _follow_sections(sections, line)
        if line.startswith("\t.arch "):
            is_thumb1 = "armv6" in line or ".base" in line
        elif (match := _TYPE.fullmatch(line)) and _MARK not in lines:
            parts.append(lines)
            name, home, lines = match[1], sections[-1][0], []
        elif line.startswith(f"\t.size\t{name},") and _MARK in lines:
            parts.append(Function(name, lines, home, is_thumb1))
            lines = []
    return [*parts, lines]


def _assemble(command: list[str], source: str) -> int:
    parts = _parts(source)
    while True:
        lines: list[str] = []
        owners: list[Function | list[str]] = []
        for part in parts:
            lines += part.hooked() if isinstance(part, Function) else part
            owners += [part] * (len(lines) - len(owners))
        result = subprocess.run(
            command,
            input="\n".join(lines).encode("latin-1"),
            stderr=subprocess.PIPE,
            env={**os.environ, "LC_ALL": "C"},
        )
        errors = result.stderr.decode(errors="replace")
        blamed = (owners[int(n) - 1] for n in _ERROR.findall(errors) if 0 < int(n) <= len(owners))
        failed = {f for f in blamed if isinstance(f, Function) and f.reach < ENTRY_ONLY}
        if not failed:
            break
        for function in failed:
            function.reach += 1
    sys.stderr.write(errors)
    for part in parts if not result.returncode else ():
        if isinstance(part, Function) and part.reach == ENTRY_ONLY:
            print(
                f"instrument: {part.name} is too large for exit hooks, so its time includes some "
                "of its callers'.",
                file=sys.stderr,
            )
    return result.returncode


def main() -> int:
    command = sys.argv[1:]
    # GCC names the input last. With -pipe it names none.
    is_named = len(command) > 2 and command[-2] != "-o" and os.path.isfile(command[-1])
    if not is_named and "-o" not in command:
        return subprocess.call(command)
    with open(command[-1] if is_named else sys.stdin.fileno(), "rb") as stream:
        data = stream.read()
    if _MARK.encode() not in data:
        return subprocess.run(command, input=b"" if is_named else data).returncode
    return _assemble(command[:-1] if is_named else command, data.decode("latin-1"))


if __name__ == "__main__":
    sys.exit(main())
