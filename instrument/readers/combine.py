"""Merges the profiles that the readers made into one, and applies the allow and block lists.

Each profile may have been built or run with lists of its own. So those with the same lists are
merged first, and each group is filtered by its lists before all are merged.
"""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from instrument.base.errors import MALFORMED_DATA, InstrumentError
from instrument.base.selection import Chooser, Pattern, Selection, format_patterns
from instrument.profile.filter import apply_lists
from instrument.profile.join import join_linked
from instrument.profile.latency_totals import watch_warnings
from instrument.profile.merge import SEPARATE_INPUTS, Merger, merge
from instrument.profile.model import Profile
from instrument.profile.pipelines import add_offloaded_recompute
from instrument.registry import all_modules

_SUMMARY_INTERVAL = 100  # inputs, after which modules' details are summed to keep them small


def _summarise_details(profile: Profile, chooser: Chooser | None = None) -> None:
    """Has each module add up its details, and apply the chooser's lists to them."""
    chooser = chooser or Chooser(Selection())
    for module in all_modules():
        if module.name not in profile.details:
            continue
        try:
            profile.details[module.name] = module.summarise(profile.details[module.name], chooser)
        except MALFORMED_DATA:
            del profile.details[module.name]
            profile.warn(f"the details of the module '{module.name}' are damaged, and left out")


def join_details(profile: Profile, details: dict[str, list[Any]]) -> None:
    """Lets each of a profile's modules add to its rows in `details` what the others' rows say."""
    for module in all_modules():
        if module.name in profile.details:
            with suppress(*MALFORMED_DATA):  # sections_of() says that the details are damaged
                module.join_details(details)


def _merge_by_lists(
    profiles: Iterable[Profile], selection: Selection, by_repeat: bool, keeps_repeats: bool
) -> dict[Selection, Profile]:
    mergers: dict[Selection, Merger] = {}

    def add(profile: Profile) -> Profile:
        lists = profile.selection.then(selection)
        if lists not in mergers:
            mergers[lists] = Merger(0 if by_repeat else SEPARATE_INPUTS, keeps_repeats)
        mergers[lists].add(profile)
        return mergers[lists].result

    # A device's profile takes its lists and its job from the host that called it, so it waits.
    from_devices = []
    for number, profile in enumerate(profiles, 1):
        if any(thread.link for thread in profile.threads):
            from_devices.append(profile)
            continue
        merged = add(profile)
        if number % _SUMMARY_INTERVAL == 0:
            _summarise_details(merged)
    join_linked([merger.result for merger in mergers.values()] + from_devices)
    for profile in from_devices:
        add(profile)
    return {lists: merger.result for lists, merger in mergers.items()}


def _was_applied_earlier(pattern: Pattern, chooser: Chooser, given_now: Selection) -> bool:
    """What a pattern left out of the build has no frame to match. The configure warned of it."""
    if pattern in given_now.patterns():
        return False
    if pattern.kind == "delegate":
        return pattern.kind not in chooser.asked
    return pattern.kind in ("target", "file")


def _list_warnings(chooser: Chooser, given_now: Selection) -> list[str]:
    unmatched = []
    for pattern in chooser.unmatched():
        if not _was_applied_earlier(pattern, chooser, given_now):
            unmatched.append(pattern)
    return chooser.warnings(unmatched)


def _nothing_left_error(selections: Iterable[Selection]) -> InstrumentError:
    patterns: list[Pattern] = []
    for selection in selections:
        patterns += selection.patterns()
    lists = format_patterns(tuple(dict.fromkeys(patterns)))
    cause = f"the allow and block lists ({lists}) leave nothing to show"
    return InstrumentError(cause, "widen them with --allow")


def combine(
    profiles: Iterable[Profile],
    selection: Selection | None = None,
    by_repeat: bool = False,
    keeps_repeats: bool = False,
) -> Profile:
    """Returns one profile, with the profiles' own lists and then `selection` applied.

    Alike threads are added together once there are many inputs. With `keeps_repeats`, that is done
    only within each run of a job, so that a comparison can see the noise. `by_repeat` does the
    same from the first input on.
    """
    selection = selection or Selection()
    groups = _merge_by_lists(profiles, selection, by_repeat, by_repeat or keeps_repeats)
    pattern_kinds: dict[str, str] = {}
    for module in all_modules():
        pattern_kinds.update(module.frame_kinds)

    parts = []
    warnings = watch_warnings(groups.values())
    for lists, profile in groups.items():
        chooser = Chooser(lists)
        part = apply_lists(profile, chooser, pattern_kinds)
        _summarise_details(part, chooser)
        parts.append(part)
        warnings += _list_warnings(chooser, selection)
    if len(parts) == 1:
        result = parts[0]
    else:
        result = merge(parts)
        _summarise_details(result)
    with suppress(*MALFORMED_DATA):  # The views say that the details are damaged.
        add_offloaded_recompute(result)
    join_details(result, result.details)
    for warning in warnings:
        result.warn(warning)

    if not result.frames and any(profile.frames for profile in groups.values()):
        raise _nothing_left_error(groups)
    if not result.frames and result.complete:
        result.warn("no call or sample was recorded; `instrument explain` shows what has hooks")
    return result
