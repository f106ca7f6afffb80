"""Plan -> files in the build tree. Unchanged files are left alone, so nothing rebuilds."""

import json
import os
import shlex
import shutil
import sys
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import jinja2

from instrument import __version__
from instrument import settings as options
from instrument.generate.plan import GeneratedFile, Plan, RuntimePart, companion_object
from instrument.locations import CMAKE, PLAN, short_hash
from instrument.selection import format_patterns
from instrument.settings import Setting, Settings

TEMPLATES = Path(__file__).parent / "templates"
PLAN_VERSION = 1


def _cmake_string(value: object) -> str:
    """A quoted argument. Generator expressions in it still work; variable references do not."""
    return '"' + str(value).translate({ord(c): "\\" + c for c in '\\"$'}) + '"'


def _literal(text: object) -> str:
    """For use inside a generator expression."""
    return str(text).translate({ord(">"): "$<ANGLE-R>", ord(","): "$<COMMA>"})


def _for_language(option: str, condition: str, language: str) -> str:
    return f"$<$<{condition}:{language}>:{_literal(option)}>" if language else option


def _c_string(value: str) -> str:
    plain = (chr(byte).isalnum() and byte < 128 for byte in os.fsencode(value))
    pairs = zip(os.fsencode(value), plain, strict=True)
    return (
        '"' + "".join(chr(byte) if is_plain else f"\\{byte:03o}" for byte, is_plain in pairs) + '"'
    )


def render(template: Path, /, **values: Any) -> bytes:
    environment = jinja2.Environment(
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        comment_start_string="{##",  # `${#` and `$#` are shell
    )
    environment.filters.update(
        cmake=_cmake_string,
        for_language=_for_language,
        literal=_literal,
        c=_c_string,
        shell=shlex.quote,
    )
    return os.fsencode(environment.from_string(template.read_text("utf-8")).render(values))


def write_if_changed(path: Path, content: bytes, executable: bool = False) -> None:
    if not path.is_file() or path.read_bytes() != content:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    if executable:
        path.chmod(0o755)


def write_cmake(path: Path, template: str, **values: Any) -> None:
    write_if_changed(path, render(TEMPLATES / template, **values))


def write_generated(folder: Path, file: GeneratedFile) -> Path:
    content = (
        file.template.read_bytes() if file.is_verbatim else render(file.template, **file.values)
    )
    write_if_changed(folder / file.path, content, file.executable)
    return folder / file.path


def runtime_files(
    parts: Sequence[RuntimePart], settings: Settings, modules: Sequence[str]
) -> Iterator[tuple[str, bytes]]:
    """Copied, so that the build tree goes on working if the package moves."""
    for part in parts:
        for source in sorted(part.folder.iterdir()):
            if source.suffix in (".c", ".h", ".S", ".ld"):
                yield f"{part.folder.name}/{source.name}", source.read_bytes()
    mode = settings[options.DEFAULT_MODE].replace("on", "adaptive")
    allow, block = map(format_patterns, (settings.selection.allow, settings.selection.block))
    note = {"version": __version__, "modules": modules, "default_mode": mode}
    unit = render(
        TEMPLATES / "runtime.c.j2",
        parts=[part for part in parts if part.unit],
        default_mode=mode,
        allow=allow,
        block=block,
        note=json.dumps({**note, "allow": allow, "block": block}),
    )
    yield "runtime.c", unit


def _write_runtime(build_tree: Path, sources: dict[str, bytes], plan: Plan) -> Path:
    """Under CMakeFiles, which projects that glob for sources already leave out. The folder is
    named by its content, so that a change reaches every link and archive as a changed command."""
    folder = build_tree / "CMakeFiles" / f"instrument-{short_hash(sources, plan.runtime_commands)}"
    for stale in folder.parent.glob(f"instrument-{'[0-9a-f]' * 16}"):
        if stale != folder:
            shutil.rmtree(stale)
    for name, content in sources.items():
        write_if_changed(folder / name, content)
    return folder


def write_plan(
    folder: Path, plan: Plan, settings: Settings, declared: Sequence[Setting[Any]]
) -> None:
    used = [module.name for module in plan.modules if module.used]
    sources = dict(runtime_files(plan.runtime_parts, settings, used)) if plan.runtime_parts else {}
    runtime_folder = _write_runtime(folder.parent, sources, plan)
    for file in plan.files:
        write_generated(folder, file)
    for external in plan.externals:
        values = {"python": sys.executable, "entry": CMAKE / "instrument.cmake"}
        path = folder / "external" / f"{external.name}.cmake"
        write_cmake(path, "external.cmake.j2", plan=plan, external=external, **values)
    write_if_changed(folder / "ctest.cmake", (CMAKE / "ctest.cmake").read_bytes())
    cached = [setting for setting in declared if setting.cmake in plan.settings]
    write_cmake(
        folder / "apply.cmake",
        "apply.cmake.j2",
        plan=plan,
        sources=sources,
        optional_objects=[
            companion_object(source)
            for part in plan.runtime_parts
            for source in part.optional_companions
        ],
        runtime_folder=runtime_folder,
        settings=cached,
    )

    stored = {"schema": "instrument.plan", "schema_version": PLAN_VERSION, **asdict(plan)}
    del stored["runtime_parts"], stored["files"], stored["steps"]
    write_if_changed(folder / PLAN.name, json.dumps(stored, indent=1).encode())
