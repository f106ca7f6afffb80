/* A plugin for QEMU 7 or 8 that writes the number of instructions run to the file `instructions`.
 * Debian ships no header for plugins. */
#include <inttypes.h>
#include <stddef.h>
#include <stdio.h>

enum { INLINE_ADD = 0 };

void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*callback)(uint64_t, void *block));
void qemu_plugin_register_vcpu_tb_exec_inline(void *block, int operation, void *to, uint64_t value);
void qemu_plugin_register_atexit_cb(uint64_t id, void (*callback)(uint64_t, void *), void *data);
size_t qemu_plugin_tb_n_insns(const void *block);

int qemu_plugin_version = 1;
static uint64_t instructions; /* exact only for one thread */

static void on_translation(uint64_t id, void *block) {
    qemu_plugin_register_vcpu_tb_exec_inline(block, INLINE_ADD, &instructions,
                                             qemu_plugin_tb_n_insns(block));
}

static void on_end(uint64_t id, void *data) {
    FILE *file = fopen("instructions", "w");
    fprintf(file, "%" PRIu64 "\n", instructions);
    fclose(file);
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv) {
    qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation);
    qemu_plugin_register_atexit_cb(id, on_end, NULL);
    return 0;
}
