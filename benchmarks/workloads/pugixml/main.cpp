// Parses a catalogue, reads it through XPath and through the tree, edits it, and writes it out.
#include <cstdio>
#include <cstdlib>
#include <malloc.h>
#include <pugixml.hpp>
#include <sstream>
#include <string>

static std::string make_catalogue() {
    std::ostringstream text;
    text << "<catalogue>\n";
    for (int i = 0; i < 5000; i++) {
        text << "  <book id=\"b" << i << "\" year=\"" << 1950 + i % 70 << "\">\n"
             << "    <title>Tables &amp; chairs, volume " << i << "</title>\n"
             << "    <author>Author number " << i * 7919 % 500 << "</author>\n"
             << "    <stock price=\"" << 5 + i % 40 << ".50\" count=\"" << i % 9 << "\"/>\n"
             << "  </book>\n";
    }
    text << "</catalogue>\n";
    return text.str();
}

static size_t exercise(const std::string &text) {
    pugi::xml_document document;
    if (!document.load_string(text.c_str())) {
        std::exit(1);
    }
    size_t found = document.select_nodes("//book[@year > 2000 and stock/@count > 0]/title").size();
    found += document.select_nodes("/catalogue/book[contains(author, '42')]").size();
    for (pugi::xml_node book : document.child("catalogue").children("book")) {
        pugi::xml_attribute count = book.child("stock").attribute("count");
        if (count.as_int() == 0) {
            book.append_child("note").text() = "sold out";
        }
    }
    std::ostringstream written;
    document.save(written);
    return found + written.str().size();
}

int main(int argc, char **argv) {
    int scale = argc > 1 ? std::atoi(argv[1]) : 10;
    // Otherwise half of the time is the kernel's, in page faults, which would hide any overhead.
    mallopt(M_TRIM_THRESHOLD, 1 << 28);
    mallopt(M_MMAP_THRESHOLD, 1 << 24);
    std::string text = make_catalogue();
    size_t sum = 0;
    for (int round = 0; round < 15 * scale; round++) {
        sum += exercise(text);
    }
    std::printf("%zu\n", sum);
}
