"""The numbers that decide how a group's time is spent, each with its reason.

None of them bears on what `verified` means. Those that do are in stats/cycle_rule.py.
"""

# Turns

TURN_SECONDS = 0.1  # so short that a control and its fixes meet the same load
TURN_ROUNDS = 8  # side by side, a turn's end leaves containers idle, so it has to be rare
BASELINE_SECONDS = 1.0  # quick cycles give a close bound on the undisturbed rate in this time
TELLING_CYCLES = 30  # show whether something happens in nearly every cycle
NEARLY_ALL = 0.9
# A cell that drops cycles is looked at after every turn, so giving it up takes strong evidence.
HOPELESS_DROPS = 1e-5
PATIENT_SECONDS = 2.0  # with no match, after which one is taken to be far off
HOPELESS_CYCLES = 10  # that do not count, before one that does, show that the loop is broken

# The search for a condition

READY_CYCLES = 10  # a cell that matches once in this many needs no condition
# Slow cycles get only this many to show that, before the search of orders begins.
FIRST_CYCLES, FIRST_SECONDS = 2, 0.3
SWEEPS_PER_TRIAL = 3  # cycles of the search of orders, before each other condition's first one
# A verdict takes about this many times the wait for one match: ten for the control, 35 for a fix.
VERDICT_MATCHES = 45
SHARE_OF_VERDICT = 0.25  # the most that is spent on finding a better winner
# After these shares of the budget, the search and then the confirmation go by the matches so far.
# The rest is left for the rate.
SEARCH_SHARE, CONFIRMATION_SHARE = 0.4, 0.55
# Most conditions do nothing for a given bug, so one that has not matched counts as this many
# matches. The search of orders gets most of the time while it has new pairs to try, and once it has
# matched. Otherwise it counts as much as less watching, which is closest to the user's own loop.
HOPE, SWEEP_HOPE, PLAIN_HOPE = 0.25, 40, 12
# One pass over a fault's pairs can miss, and the later search of orders runs with no fault.
FAULT_PASSES = 8
SWEEP_MATCHES = 100  # that lead to no orders show that the failure does not depend on any

# Containers side by side

CONTAINER_SECONDS = 0.4  # what one more costs, to start and to remove
WORTH_REPLICAS_SECONDS = 8.0  # of cycles still to come, under which one container is as quick
# A step has stalled once it has slept for this many clean cycles' time, and for at least a turn.
STALL_CYCLES = 3
PACE_CYCLES = 5  # clean ones show how long a cycle takes
WORTH_OVERLAP_SECONDS = 1.0  # of a time-out still to come repay another container
IDLE_SHARE = 0.25  # of a CPU, under which a waiting cycle is no load to others
