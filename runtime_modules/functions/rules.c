/* What is known about code addresses. Readers of the table take no lock. */
#include "functions.h"

/* False if the address is not in code, or memory ran out. */
static bool rule_compute(uintptr_t pc, Rule *rule) {
    Object *object = object_at(pc);
    if (!object) {
        return false;
    }
    /* Without unwind tables the address stands for itself; generated code is one frame a mapping.
     */
    uintptr_t start = object->identity_at ? pc : object->code.start;
    *rule = (Rule){.pc = pc, .bias = object->bias, .function = {start, start}};
    eh_frame_describe(object, pc, &rule->function, &rule->step);
    rule->frame = frame_at(object, rule->function.start);
    return rule->frame;
}

/* For hook sites and return addresses, which come up again and again. May return null. */
static const Rule *rule_at(uintptr_t pc) {
    Rule **bucket = &FUNCTIONS->rule_buckets[hash_of(pc, RULE_BUCKETS)];
    for (const Rule *rule = OBSERVE(*bucket); rule; rule = rule->next) {
        const Object *object = rule->frame->object;
        if (rule->pc == pc && object->loaded && object->bias == rule->bias) {
            return rule;
        }
    }
    Rule computed;
    if (!rule_compute(pc, &computed)) {
        return NULL;
    }
    SignalMask mask = lock();
    Rule *rule = allocate(sizeof(Rule));
    if (rule) {
        *rule = computed;
        rule->next = *bucket;
        PUBLISH(*bucket, rule);
    }
    unlock(mask);
    return rule;
}
