"""The Plan: every decision about a build, with its reason. Templates only spell it out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

ANY_LANGUAGE = ""  # as a key of options


@dataclass
class TargetChange:
    """What is done to one target. Options are keyed by language; "" is for any."""

    compile_options: dict[str, list[str]] = field(default_factory=dict)
    link_options: dict[str, list[str]] = field(default_factory=dict)
    source_options: dict[str, list[str]] = field(default_factory=dict)  # keyed by path
    properties: dict[str, str] = field(default_factory=dict)  # replaced outright
    notes: list[str] = field(default_factory=list)
    libraries: list[str] = field(default_factory=list)  # private ones
    dependencies: list[str] = field(default_factory=list)  # targets to build first
    link_depends: list[str] = field(default_factory=list)  # files whose change links it again
    extra_objects: list[str] = field(default_factory=list)  # objects: see RuntimePart

    def add(self, other: "TargetChange") -> None:
        for mine, theirs in (
            (self.compile_options, other.compile_options),
            (self.link_options, other.link_options),
            (self.source_options, other.source_options),
        ):
            for key, options in theirs.items():
                mine[key] = mine.get(key, []) + options
        self.properties.update(other.properties)
        self.notes += other.notes
        self.libraries += other.libraries
        self.dependencies += other.dependencies
        self.link_depends += other.link_depends
        self.extra_objects += [
            name for name in other.extra_objects if name not in self.extra_objects
        ]


@dataclass(frozen=True)
class RuntimePart:
    """A module's folder of sources, which is copied into the build tree and compiled there."""

    folder: Path
    # Compiled each by itself. They reach core through the table in instrument_core.h.
    sources: tuple[str, ...] = ()
    # Compiled as one unit with core, for code that shares its hot paths. As each image loads, core
    # calls its `bool PREFIX_start(void)`, or `void PREFIX_rest(void)` if nothing is recorded.
    unit: str | None = None
    prefix: str | None = None
    # Each becomes an object of its own, which goes into every link beside the runtime.
    extra_objects: tuple[str, ...] = ()
    # The same, but only for the links whose TargetChange names them.
    optional_objects: tuple[str, ...] = ()
    defines: Mapping[str, str] = field(default_factory=dict)  # macros for `unit`

    def merged_with(self, other: "RuntimePart") -> "RuntimePart":
        """Returns the part with what another module asks of the same folder added."""
        return replace(
            self,
            extra_objects=tuple(dict.fromkeys(self.extra_objects + other.extra_objects)),
            optional_objects=tuple(dict.fromkeys(self.optional_objects + other.optional_objects)),
            defines={**self.defines, **other.defines},
        )


def object_name(source: str) -> str:
    """Returns the name of the object file that a companion's source is compiled to."""
    return f"instrument_{Path(source).stem}.o"


@dataclass(frozen=True)
class Step:
    """A helper target, which may make a file. Modules that ask for the same one share it."""

    target: str
    output: str = ""
    command: Sequence[str] = ()
    depends: Sequence[str] = ()
    what: str = ""  # it builds, in words
    # To targets that get no runtime for it, such as code generators.
    changes: Mapping[str, TargetChange] = field(default_factory=dict)


@dataclass(frozen=True)
class GeneratedFile:
    path: str  # under <build>/instrument
    template: Path
    values: Mapping[str, object] = field(default_factory=dict)
    executable: bool = False
    is_verbatim: bool = False  # copied, and not a template


@dataclass
class Contribution:
    """What one module adds to the plan."""

    runtime: RuntimePart | None = None
    injected: dict[str, TargetChange] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)  # target, and why
    # For targets that it does not profile, but that hold hooks and so need the runtime.
    indirect_changes: dict[str, TargetChange] = field(default_factory=dict)
    reached: list[str] = field(default_factory=list)  # what it profiles without changing a link
    required: list[RuntimePart] = field(default_factory=list)  # other modules' parts
    steps: list[Step] = field(default_factory=list)
    files: list[GeneratedFile] = field(default_factory=list)
    step_prelude: str = ""  # a shell file for each of the project's custom commands to read
    # New dependencies, search paths or exported symbols, in words.
    footprint: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


@dataclass
class ModulePlan:
    name: str
    used: bool
    reason: str = ""
    footprint: list[str] = field(default_factory=list)
    reached: list[str] = field(default_factory=list)


@dataclass
class TargetPlan:
    name: str
    type: str
    sources: list[str]
    modules: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)  # module, and why
    has_runtime: bool = False
    change: TargetChange = field(default_factory=TargetChange)


@dataclass
class ExternalPlan:
    """An ExternalProject, which plans for itself when the build configures it."""

    name: str
    binary_dir: str
    reason: str = ""  # why it is not profiled


@dataclass
class Plan:
    source_dir: str
    binary_dir: str
    settings: dict[str, str]
    platform: str = ""
    modules: list[ModulePlan] = field(default_factory=list)
    targets: list[TargetPlan] = field(default_factory=list)
    runtime_parts: list[RuntimePart] = field(default_factory=list)
    # By the object that each makes. The runtime itself is first; the rest are companions.
    runtime_commands: dict[str, list[list[str]]] = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)
    files: list[GeneratedFile] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    externals: list[ExternalPlan] = field(default_factory=list)
    prefix_maps: dict[str, str] = field(default_factory=dict)  # see prefixes.py
    step_prelude: str = ""
    generator_prelude: str = ""  # the like, but it changes no result: see commands.py
    summary: str = ""
    device_output: str = ""  # how records leave a device that writes no profile file
    next_step: str = ""  # if that is not the usual one
    failure: str = ""  # why nothing was injected, unless the user accepted that

    def used_modules(self) -> list[str]:
        """Returns the names of the modules that profile something."""
        return [module.name for module in self.modules if module.used]

    def profiled_externals(self) -> list[str]:
        """Returns the names of the ExternalProjects that are profiled."""
        return [external.name for external in self.externals if not external.reason]
