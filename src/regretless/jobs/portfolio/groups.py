"""Limits on the total weight of groups of assets."""

import re
from collections.abc import Iterable, Mapping

from regretless.errors import InputError, make_unknown_name_error
from regretless.tables import find_column

_GROUP = re.compile(r"(.+?)\s*(<=|>=|=|:)\s*(0?\.\d+|0|1(?:\.0*)?)")


def parse_groups(groups: str | Iterable[object], option_name: str) -> tuple[str, ...]:
    """Return each limit as canonical text, such as `a,b<=0.3`."""
    items = groups.items() if isinstance(groups, Mapping) else groups
    texts = []
    for group in [items] if isinstance(items, str) else items:
        if isinstance(group, tuple | list) and len(group) == 2:
            members = [group[0]] if isinstance(group[0], str) else map(str, group[0])
            group = f"{','.join(members)}<={group[1]}"
        members, sign, limit = split_group(str(group))
        texts.append(f"{','.join(sorted(members))}{'<=' if sign > 0 else '>='}{limit:.15f}")
    return tuple(sorted(re.sub(r"(\.\d+?)0+$", r"\1", text) for text in texts))


def split_group(group: str) -> tuple[list[str], float, float]:
    """Return a group's members, 1 for an upper limit or -1 for a lower one, and the limit."""
    if not (match := _GROUP.fullmatch(group.strip())):
        raise InputError(
            f"Cannot read the group {group!r}. Write a,b,c=0.3 for at most 30% in a, b and c "
            "together, or 'a,b,c>=0.3' for at least 30%."
        )
    members = [member.strip() for member in match[1].split(",")]
    return members, -1.0 if match[2] == ">=" else 1.0, float(match[3])


def check_group_members(groups: Iterable[str], assets: list[str]) -> None:
    """Raise `InputError` if a group names an unknown asset."""
    for members, _, _ in map(split_group, groups):
        for member in members:
            if (name := assets[find_column(member, assets)]).casefold() != member.casefold():
                raise make_unknown_name_error("asset", member, [name])
