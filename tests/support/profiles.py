"""Profiles with known figures, for the tests of views."""

import tarfile
from pathlib import Path

from instrument.profile.model import SAMPLED, Frame, Metric, Node, Profile, Thread
from instrument.views import VIEWS, Layout
from tests.support.tools import ROOT

ALLOCATIONS = Metric("allocs", "count", "Calls of an allocator")
BYTES = Metric("alloc_bytes", "bytes", "What they asked for")
STALLED = Metric("stalled", "s", "Time asleep")
HOSTILE = (
    "</script><img src=x onerror=alert(1)>",
    "=1+1",
    "[red]bold[/red]",
    """a"b'c;d\\""",
    "\x1b[2Jwiped\nline",
    "(7) ends in 12",
    "{{ 7 * 7 }} $& é\u202e",
)


def thread_of(profile, name, paths, tid=1):
    """`paths` gives calls and self time, by a tuple of frames or names."""
    thread = Thread(name, "app", 1, tid)
    for path, (calls, time) in paths.items():
        node = thread.root
        for frame in path:
            frame = Frame(frame, "function") if isinstance(frame, str) else frame
            node = node.child(profile.add_frame(frame))
        node.add(Node(calls=calls, self_time=time))
        if calls:
            thread.calls[node.frame] = thread.calls.get(node.frame, 0) + calls
    profile.threads.append(thread)
    return thread


def known(slow=0.2):
    """Two threads, recursion, a demoted function and a DSP."""
    profile = Profile()
    tiny = Frame("tiny", "function", timing=SAMPLED, clock="cpu")
    dsp = Frame("blur", "func", unit="cycles", clock="device")
    paths = {
        ("main",): (1, 0.01),
        ("main", "slow"): (1, slow),
        ("main", "fast"): (10_000, 0.02),
        ("main", "fast", tiny): (None, 0.03),
        ("main", "down"): (2, 0.004),
        ("main", "down", "up"): (4, 0.005),
        ("main", "down", "up", "down"): (8, 0.006),
        ("main", "down", dsp): (3, 9000),
    }
    thread_of(profile, "app", paths).calls[tiny.id] = 5_000_000
    thread_of(profile, "worker", {("work",): (1, 0.015), ("work", "fast"): (7, 0.01)}, tid=2)
    return profile


def add_values(profile, thread, metric, values):
    """Records a metric. `values` are by paths that the thread has, such as "main/fast"."""
    thread.add_metric(metric)
    for path, value in values.items():
        node = thread.root
        for name in path.split("/"):
            by_name = {profile.frames[key].name: child for key, child in node.children.items()}
            node = by_name[name]
        thread.add_value(metric, node, value)


def with_metrics(fast_allocations=100):
    """known(), with a metric in each unit. `slow` has only STALLED, and `tiny` only BYTES."""
    profile = known()
    app, worker = profile.threads
    allocations = {
        "main/fast": fast_allocations,
        "main/down": 10,
        "main/down/up": 20,
        "main/down/up/down": 40,
        "main/down/blur": 5,
    }
    add_values(profile, app, ALLOCATIONS, allocations)
    add_values(profile, worker, ALLOCATIONS, {"work/fast": 25})
    add_values(profile, app, BYTES, {"main/fast/tiny": 3072, "main/down": 1024})
    add_values(profile, app, STALLED, {"main/slow": 0.125})
    return profile


def hostile():
    profile = Profile(warnings=[HOSTILE[0]], labels=[HOSTILE[0]])
    frames = [Frame(name, "function", name, name, 1) for name in HOSTILE]
    thread_of(profile, HOSTILE[0], {(f,): (1, 0.1 * n) for n, f in enumerate(frames, 1)})
    thread_of(profile, HOSTILE[4], {("plain",): (1, 0.1)}, tid=2)
    return profile


def stored(profile, name="profile.json"):
    Path(name).write_text(VIEWS["json"](profile, Layout()))
    return name


def unpack(version, folder="."):
    """Unpacks the profiles that an earlier release wrote in this version of the format."""
    with tarfile.open(ROOT / "tests" / "data" / f"format-{version}.tar.xz") as archive:
        for member in (member for member in archive if member.isfile()):
            Path(folder, member.name).parent.mkdir(exist_ok=True)
            Path(folder, member.name).write_bytes(archive.extractfile(member).read())
