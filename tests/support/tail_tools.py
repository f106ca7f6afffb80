"""Builds tests/projects/tail_calls in each way that makes tail calls."""

from tests.conftest import QUICK_VARIANTS, RARER_VARIANTS, VARIANTS
from tests.support import tools

_ALL_VARIANTS = {**VARIANTS, **RARER_VARIANTS}
# Unoptimised code makes no tail calls, and neither does code with the portable hooks.
# test_aarch64_sites.py has the tail calls of the last.
_LEFT_OUT = ("gcc-O0-nopie", "riscv64", "clang-dormant", "aarch64-gcc-unpatched")
TAIL_VARIANTS = tools.quick_only_for(
    QUICK_VARIANTS, [name for name in _ALL_VARIANTS if name not in _LEFT_OUT]
)


def build_tail_calls(built, variant):
    compiler, flags, more = _ALL_VARIANTS[variant]
    options = [*tools.compiler_options(compiler), *tools.flag_options(flags), *more, tools.ON]
    return built(f"tail-{variant}", tools.PROJECTS / "tail_calls", *options)
