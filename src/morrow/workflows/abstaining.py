"""A model that takes another's place goes on abstaining as that one did, unless the user says otherwise."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from morrow.progress import note
from morrow.settings import Settings


def with_inherited_threshold(settings: Settings, manifest: Mapping[str, Any] | None) -> Settings:
    """With the precision target, or else the threshold, of the model that `manifest` describes."""
    if not manifest or settings.sets_threshold:
        return settings
    if target := manifest.get("settings", {}).get("target_precision"):
        what, settings = f"precision target of {target:g}", replace(settings, target_precision=target)
    elif threshold := manifest.get("threshold"):
        what, settings = f"threshold of {threshold:g}", replace(settings, abstain=threshold)
    else:
        return settings
    note(f"Keeping the {what} from {manifest.get('id')}. To answer every row, give --abstain 0.")
    return settings
