// Offloaded code becomes a library of its own, which Halide links itself from one object. The
// DSP's loader refuses a library with undefined symbols, so the hooks must be in that object.
#include "pass.h"

namespace {

void merge_objects(Elf::Object &into, Elf::Object &hooks) {
    std::map<const Elf::Section *, Elf::Section *> sections;
    for (const Elf::Section &section : hooks.sections()) {
        if (section.is_alloc()) {
            Elf::Section &copy = *into.add_section(section.get_name(), Elf::Section::SHT_PROGBITS);
            vector<char> contents = section.get_contents();
            contents.resize(section.get_size());
            copy.set_flags(section.get_flags()).set_alignment(section.get_alignment());
            sections[&section] = &copy.set_contents(contents);
        }
    }
    std::map<const Elf::Symbol *, const Elf::Symbol *> symbols;
    for (const Elf::Symbol &symbol : hooks.symbols()) {
        if (symbol.get_binding() == Elf::Symbol::STB_LOCAL &&
            !sections.count(symbol.get_section())) {
            continue;
        }
        auto copy = symbol.get_binding() == Elf::Symbol::STB_LOCAL
                        ? into.symbols_end()
                        : into.find_symbol(symbol.get_name());
        copy = copy == into.symbols_end() ? into.add_symbol(symbol.get_name()) : copy;
        copy->set_type(symbol.get_type());
        copy->set_binding(symbol.is_defined() ? Elf::Symbol::STB_LOCAL : Elf::Symbol::STB_GLOBAL);
        if (symbol.is_defined()) {
            copy->define(sections.at(symbol.get_section()), symbol.get_offset(), symbol.get_size());
        }
        symbols[&symbol] = &*copy;
    }
    for (const auto &[section, copy] : sections) {
        for (Elf::Relocation relocation : section->relocations()) {
            copy->add_relocation(relocation.set_symbol(symbols.at(relocation.get_symbol())));
        }
    }
}

} // namespace
