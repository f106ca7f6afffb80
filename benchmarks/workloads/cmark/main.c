/* Parses the CommonMark specification, and renders it as HTML and as Markdown again. */
#include <cmark.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char text[1 << 20];

static size_t length_of(char *rendered) {
    size_t length = strlen(rendered);
    free(rendered);
    return length;
}

int main(int argc, char **argv) {
    int scale = argc > 1 ? atoi(argv[1]) : 10;
    FILE *input = fopen(INPUT, "r");
    if (!input) {
        return 1;
    }
    size_t size = fread(text, 1, sizeof(text), input);
    fclose(input);
    size_t bytes = 0;
    for (int round = 0; round < 10 * scale; round++) {
        cmark_node *document = cmark_parse_document(text, size, CMARK_OPT_SMART);
        bytes += length_of(cmark_render_html(document, CMARK_OPT_DEFAULT));
        bytes += length_of(cmark_render_commonmark(document, CMARK_OPT_DEFAULT, 80));
        cmark_node_free(document);
    }
    printf("%zu\n", bytes);
    return 0;
}
