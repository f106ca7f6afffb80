"""For the tests that run Hexagon code under QEMU."""

from tests.support.tools import PROJECTS, Report, run

SOURCE = PROJECTS / "hexagon"
WIDTH, HEIGHT = 512, 128


def emulate(program, *arguments):
    """Its log. The example's main() fails if an output differs from plain C's."""
    return run("qemu-hexagon", program, *arguments).stdout


def report_on(log, folder, *options):
    path = folder / "dsp.log"
    path.write_bytes(log if isinstance(log, bytes) else log.encode())
    return Report(path, *options)
