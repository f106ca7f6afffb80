# GDB commands for firmware that was built with -DENABLE_PROFILING=ON. They need no Python.
#
# The runtime has no debug information, so they read its State (see cortex_m.h) as 32-bit words:
#   [0] magic   [1] size   [3] wake_request   [4] dumps   [5] dumps_size
# 0x314d4349 is MAGIC. A saved profile is the state up to its size, and then any pending ETDumps.

define instrument-save
  set $instrument = (unsigned int *) &instrument_state
  if $argc != 1
    echo instrument: name one file, as in: instrument-save board.profile\n
  else
    if $instrument[0] != 0x314d4349
      echo instrument: nothing is recorded yet; let the firmware run, or wake it with instrument-start.\n
    else
      dump binary memory $arg0 $instrument $instrument+$instrument[1]/4
      if $instrument[5]
        append binary memory $arg0 $instrument[4] $instrument[4]+$instrument[5]
      end
      echo instrument: next: instrument report $arg0\n
    end
  end
end
document instrument-save
Save the halted firmware's profile, for `instrument report`.
Usage: instrument-save FILE
end

define instrument-start
  set ((unsigned int *) &instrument_state)[3] = 0x314d4349
end
document instrument-start
Wake a build that was made with -DINSTRUMENT_DEFAULT_MODE=off. Its start-up code must have run.
end
