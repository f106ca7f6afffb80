#include "core/instrument_core.h"

__attribute__((weak)) void run_phase(const char *name, void (*body)(void)) {
    const InstrumentCore *core = instrument_core();
    InstrumentFrame *frame = core->define_frame("phase", name);
    const char record[] = {(char)core->version, 0, (char)core->gate("PHASE_GATE")};
    core->enter(frame, &frame);
    body();
    core->leave(frame);
    core->append_record("phases", record, sizeof(record));
}
