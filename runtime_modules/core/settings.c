/* Reads settings from the environment, or on Android from system properties. */
#include "core.h"

/* Returns an environment variable's value, or null if it is unset or empty. */
static const char *find_setting(char **environment, const char *name) {
    size_t length = length_of(name);
    for (char **entry = environment; entry && *entry; entry++) {
        if (starts_with(*entry, name) && (*entry)[length] == '=') {
            const char *value = *entry + length + 1;
            return *value ? value : NULL;
        }
    }
    return NULL;
}

/* Returns a setting's value, or null. On Android a system property stands in for a variable that is
 * not set, and its value is copied to `room`. */
static const char *read_setting(char **environment, const char *name, char room[SETTING_CAPACITY]) {
    const char *value = find_setting(environment, name);
#ifdef __ANDROID__
    if (!value) {
        value = system_property(name, room);
    }
#endif
    (void)room;
    return value;
}

/* Returns the environment. `variable` is the address of libc's `environ`, or null in a link without
 * libc. Early in a program's start that variable is not set yet. */
static char **environment_in(char ***variable) {
    if (variable && *variable) {
        return *variable;
    }
    return IMAGE.first_environment;
}

/* Gives a setting's value, or null. The value lasts to the end of the block that asks for it. */
#define SETTING(name)                                                                              \
    read_setting(environment_in(PROCESS->environment), name, (char[SETTING_CAPACITY]){0})

static const char *skip_spaces(const char *cursor) {
    while (*cursor == ' ' || *cursor == '\t' || *cursor == '\r') {
        cursor++;
    }
    return cursor;
}

/* Compares a value with a lower-case word, ignoring letter case and the spaces around it. */
static bool is_word(const char *value, const char *word) {
    for (value = skip_spaces(value); *word; value++, word++) {
        if (lower_case(*value) != *word) {
            return false;
        }
    }
    return *skip_spaces(value) == '\0';
}

/* Returns whether the value of an on/off setting means off. An unset one, which is null, does. */
static bool is_off(const char *value) {
    return !value || is_word(value, "") || is_word(value, "0") || is_word(value, "false") ||
           is_word(value, "off") || is_word(value, "no");
}
