"""Joins and merges what readers made, and applies the lists."""

from collections.abc import Iterable

from instrument.base.errors import MALFORMED_DATA, InstrumentError
from instrument.base.selection import Chooser, Pattern, Selection, format_patterns
from instrument.profile.filter import apply_lists
from instrument.profile.join import join_linked
from instrument.profile.merge import SEPARATE_INPUTS, Merger, merge
from instrument.profile.model import Profile
from instrument.registry import all_modules

_SUMMARY_SPACING = 100  # inputs, after which modules' details are summed to keep them small


def _was_applied_when_building(pattern: Pattern, chooser: Chooser, given_now: Selection) -> bool:
    """What such a pattern matched may have left no frame. The configure has warned if need be."""
    kinds = {"target", "file", *({"delegate"} - chooser.asked)}
    return pattern.kind in kinds and pattern not in given_now.allow + given_now.block


def _summarised(profile: Profile, chooser: Chooser) -> Profile:
    for module in (module for module in all_modules() if module.name in profile.details):
        try:
            profile.details[module.name] = module.summarise(profile.details[module.name], chooser)
        except MALFORMED_DATA:
            del profile.details[module.name]
            profile.warn(f"the details of the module '{module.name}' are damaged, and left out")
    return profile


def _merge_by_lists(
    profiles: Iterable[Profile], selection: Selection, by_repeat: bool
) -> dict[Selection, Profile]:
    mergers: dict[Selection, Merger] = {}

    def add(profile: Profile) -> Profile:
        lists = profile.selection.then(selection)
        if lists not in mergers:
            mergers[lists] = Merger(0 if by_repeat else SEPARATE_INPUTS, by_repeat)
        mergers[lists].add(profile)
        return mergers[lists].result

    linked = []  # they take their host's lists and job
    for number, profile in enumerate(profiles, 1):
        if any(thread.link for thread in profile.threads):
            linked.append(profile)
            continue
        merged = add(profile)
        if number % _SUMMARY_SPACING == 0:
            _summarised(merged, Chooser(Selection()))
    join_linked([*(merger.result for merger in mergers.values()), *linked])
    for profile in linked:
        add(profile)
    return {lists: merger.result for lists, merger in mergers.items()}


def combine(
    profiles: Iterable[Profile], selection: Selection | None = None, by_repeat: bool = False
) -> Profile:
    """`by_repeat` keeps the runs of each job apart, however many there are, but not threads."""
    selection = selection or Selection()
    groups = _merge_by_lists(profiles, selection, by_repeat)
    pattern_kinds = {
        kind: by for module in all_modules() for kind, by in module.frame_kinds.items()
    }
    choosers = [Chooser(lists) for lists in groups]
    parts = [
        _summarised(apply_lists(profile, chooser, pattern_kinds), chooser)
        for profile, chooser in zip(groups.values(), choosers, strict=True)
    ]
    result = parts[0] if len(parts) == 1 else _summarised(merge(parts), Chooser(Selection()))
    for chooser in choosers:
        unmatched = (
            p for p in chooser.unmatched() if not _was_applied_when_building(p, chooser, selection)
        )
        for warning in chooser.warnings(unmatched):
            result.warn(warning)
    if not result.frames and any(profile.frames for profile in groups.values()):
        lists = format_patterns(tuple(dict.fromkeys(p for s in groups for p in s.allow + s.block)))
        raise InstrumentError(
            f"the allow and block lists ({lists}) leave nothing to show", "widen them with --allow"
        )
    if not result.frames and result.complete:
        result.warn("no call or sample was recorded; `instrument explain` shows what has hooks")
    return result
