"""What a site puts up with. docs/live.md states each figure to its owner."""

MAX_PEERS = 256
"""Cards in one site's folder, and so peers in one run."""

MAX_FRAME_BYTES = 256 * 2**20
MAX_GREETING_BYTES = 256 * 2**10
"""The size of a frame on a connection that has not yet joined a run."""
MAX_ARRIVING_BYTES = 2**30
"""The frames that are part of the way in, over all of a site's connections."""
MAX_QUEUED_BYTES = 2**30
MAX_QUEUED_FRAMES = 100_000
"""With `MAX_QUEUED_BYTES`, what one peer may leave unacknowledged in one run."""

GREETING_S = 10.0
"""For the handshake and the first frame together."""
SILENCE_S = 15.0
"""For the next frame, or the next 64 KiB of a long one."""
KEEP_ALIVE_S = 2.0
REDIAL_S = 0.2
MAX_PATIENCE_S = 600.0
"""How long a site keeps a run whose Learner has gone, whatever `patience_ms` says."""

MAX_HANDSHAKES = 256
"""Beyond this, the oldest unfinished handshake makes way for the newest."""
MAX_CONNECTIONS_PER_PEER = 64
MAX_RUNS = 32
MAX_RUNS_PER_LEARNER = 4
MAX_FRAMES_PER_S = 10_000
"""On one connection. A faster sender is made to wait."""
MAX_OPEN_REQUESTS = 1024
"""The requests of one peer, in one run, that are being handled or whose answers it has not taken."""
MAX_COMPLAINTS_PER_MINUTE = 120
"""Log lines about dropped connections, which anyone can cause."""
