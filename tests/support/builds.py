"""Makes the Build that CMake would describe, so that planning can be tested without CMake."""

from instrument.base.settings import Settings
from instrument.generate.planner import make_plan
from instrument.plan.build import Build, Compiler, Directory, Target
from instrument.registry import all_modules

GCC = Compiler(("gcc",), "GNU", "12.2.0", "x86_64-linux-gnu", "as")
CLANG = Compiler(("clang",), "Clang", "19.1.7", "x86_64-pc-linux-gnu")


def target(name, kind="EXECUTABLE", sources=None, uses=(), **properties):
    """The arguments for one target of build_of(). Its source is NAME.c unless others are given."""
    sources = [f"{name}.c"] if sources is None else sources
    paths = tuple(source if source.startswith("/") else f"/project/{source}" for source in sources)
    return {"name": name, "type": kind, "sources": paths, "uses": uses, "properties": properties}


def build_of(*targets, compiler=GCC, flags="-O2", variables=None, **more):
    """A C project in /project, which is built in /tree."""
    variables = {
        "CMAKE_SYSTEM_NAME": "Linux",
        "CMAKE_PROJECT_NAME": "demo",
        "CMAKE_C_FLAGS": flags,
        **(variables or {}),
    }
    folder = Directory("/project", "/tree", {"C": compiler} if compiler else {}, variables)
    return Build((folder,), tuple(Target(directory=folder, **each) for each in targets), **more)


def plan_for(build, **settings):
    """Each keyword is a -D option without its INSTRUMENT_ prefix."""
    values = {f"INSTRUMENT_{name}": value for name, value in settings.items()}
    return make_plan(build, Settings(values, frozenset(values)), all_modules())
