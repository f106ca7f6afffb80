/* Loads a configuration of a thousand services, and writes it out again. */
#include <stdio.h>
#include <stdlib.h>
#include <yaml.h>

enum { SERVICES = 1000, SIZE = 1 << 20 };

static unsigned char text[SIZE], written[SIZE];

static size_t write_configuration(void) {
    size_t used = 0;
    for (int i = 0; i < SERVICES; i++) {
        used += (size_t)sprintf((char *)text + used,
                                "- name: service-%d # one of many\n"
                                "  image: \"images/worker:1.%d\"\n"
                                "  ports: [%d, %d]\n"
                                "  limits: {memory: %dMi, cpu: 0.5}\n"
                                "  environment:\n"
                                "    LEVEL: 'debug'\n"
                                "    SHARD: %d\n"
                                "  script: |\n"
                                "    prepare --shard %d\n"
                                "    serve until the queue is empty\n",
                                i, i % 17, 8000 + i, 9000 + i, 64 << i % 5, i % 8, i % 8);
    }
    return used;
}

/* Returns the size of what was written. */
static size_t load_and_dump(size_t size) {
    yaml_parser_t parser;
    yaml_emitter_t emitter;
    yaml_document_t document;
    size_t written_size = 0;
    yaml_parser_initialize(&parser);
    yaml_parser_set_input_string(&parser, text, size);
    yaml_emitter_initialize(&emitter);
    yaml_emitter_set_output_string(&emitter, written, SIZE, &written_size);
    if (!yaml_parser_load(&parser, &document) || !yaml_emitter_dump(&emitter, &document) ||
        !yaml_emitter_close(&emitter)) {
        exit(1);
    }
    yaml_emitter_delete(&emitter);
    yaml_parser_delete(&parser);
    return written_size;
}

int main(int argc, char **argv) {
    int scale = argc > 1 ? atoi(argv[1]) : 10;
    size_t size = write_configuration();
    size_t bytes = 0;
    for (int round = 0; round < 5 * scale; round++) {
        bytes += load_and_dump(size);
    }
    printf("%zu\n", bytes);
    return 0;
}
