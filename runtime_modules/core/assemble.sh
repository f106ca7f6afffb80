# Gathers the runtime's code and constants in one section, so that resident.c can copy them in one
# piece. Then it runs its arguments, which are the command that assembles runtime.S.
#
# A linker script could do the gathering, but not every linker reads those. The assembler's
# subsections do it here: .text holds the usual code, and after it come .text 1 with the code that
# the compiler set apart, such as cold parts, and .text 2 with the constants.
set -e
section='^[[:space:]]*\.section[[:space:]]+"?'
sed -E -e "s/$section\.text\..*/.text 1/" -e "s/$section\.rodata.*/.text 2/" unit.s >gathered.s
exec "$@"
