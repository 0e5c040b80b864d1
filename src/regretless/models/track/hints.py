"""Move a forecast towards a hinted position."""

import numpy as np

from regretless.arrays import Array
from regretless.jit import Part, noinline
from regretless.models.track.mixer import CandidateMixer
from regretless.state import register
from regretless.state.fields import Floats, Instance
from regretless.vectors import add_scaled_into, copy

_HINT_WEIGHTS = (0.2, 0.5, 0.75, 1.0)
_WEIGHT_COUNT = len(_HINT_WEIGHTS)


@register(
    "track.hint_mixer",
    last_error=Floats(None),
    mixer=Instance(CandidateMixer, shape="(1 + 2 * _WEIGHT_COUNT, dim)"),
)
class HintMixer(Part):
    """Mixes a forecast with steps towards a hint, both as given and corrected by its last error.

    Offsets are relative to the forecast, and are 0 for a coordinate without a hint.
    """

    def __init__(self, dim: int) -> None:
        self.last_error = np.zeros(dim)
        self.mixer = CandidateMixer([2 * _WEIGHT_COUNT] + [1] * 2 * _WEIGHT_COUNT, dim, 3e-4)

    @property
    def dim(self) -> int:
        return len(self.last_error)

    @noinline
    def write_forecast(
        self,
        forecast: Array,
        offset: Array,
        uses_raw: bool,
        corrected: Array,
        uses_corrected: bool,
        out: Array,
    ) -> None:
        """Write the mixture. It equals `forecast` until a hint has been scored."""
        candidates = self.mixer.candidates
        copy(forecast, candidates[0])
        for k in range(_WEIGHT_COUNT):
            weight = _HINT_WEIGHTS[k]
            add_scaled_into(forecast, weight * uses_raw, offset, candidates[1 + k])
            candidate = candidates[1 + _WEIGHT_COUNT + k]
            add_scaled_into(forecast, weight * uses_corrected, corrected, candidate)
        self.mixer.write_mixture(out)
        if not self.mixer.round_count[0]:
            copy(forecast, out)
