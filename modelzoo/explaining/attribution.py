"""What every method of explanation gives."""

from dataclasses import dataclass

from codegen.ir import Array


@dataclass(frozen=True, eq=False)
class Attribution:
    """Of standardised windows, as (windows, channels, frames, features). A feature counts for weight times change.

    The two stay apart, because frequencies are sums over several cepstral terms or samples.
    """

    weights: Array
    changes: Array  # from what the window is compared with
