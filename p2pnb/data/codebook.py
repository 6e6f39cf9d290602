"""The columns and values that sites agree on beforehand, so that none has to say which it holds."""

import msgspec

from p2pnb.data.config import DataConfig


class Codebook(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    categories: dict[str, list[str]]
    """The sorted values of each categorical attribute, and the classes under the target's name."""
    numeric: list[str] = []

    @classmethod
    def of(cls, config: DataConfig) -> "Codebook":
        """What a `[data]` table declares."""
        categories = {name: sorted(values) for name, values in config.categories.items()}
        unlearnt = {*config.keys, *config.ignore}
        return cls(
            {name: values for name, values in categories.items() if name not in unlearnt},
            [name for name in dict.fromkeys(config.numeric) if name not in config.bins],
        )
