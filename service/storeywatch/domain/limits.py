"""Stated limits, well above real use. Input past one of them is refused at once."""

MAX_STOREYS = 200
MAX_CHANNELS = 512

MAX_FRAME_ROWS = 100_000
MAX_FRAME_BYTES = 16 * 2**20
MAX_DOCUMENT_BYTES = 2**20
"""Any other JSON body, such as a structure."""
MAX_BASELINE_BYTES = 32 * 2**20
MAX_BASELINE_UNPACKED_BYTES = 128 * 2**20
MAX_UPLOAD_BYTES = 256 * 2**20
"""Of a record that the service takes, both packed and unpacked."""
MAX_UPLOAD_SAMPLES = 50_000_000
"""Of all its channels: two hours of 32 channels at 200 Hz, which take 800 MB in memory."""
MAX_STATIONXML_BYTES = 32 * 2**20
MAX_HISTORY_BYTES = 64 * 2**20
"""Of a table of modes over years: ten years of half hours in 40 columns."""

MAX_VALUE = 1e30
"""Of a sample as sent: its square must still be finite after any scale."""
MAX_SECONDS_AHEAD = 60.0
"""Of a timestamp, against the server's clock."""
SAME_SAMPLE_SECONDS = 2e-6
"""Samples of a channel this close in time are one sample."""

MAX_PLAUSIBLE_ACCELERATION = 100.0
"""m/s², about 10 g. The strongest ground motion on record is 4 g (Iwate-Miyagi, 2008)."""
MAX_PLAUSIBLE = {"acceleration": MAX_PLAUSIBLE_ACCELERATION, "velocity": 10.0, "displacement": 10.0}
"""In SI, within one second. The fastest ground on record moved at 3 m/s (Chi-Chi, 1999)."""
FLOOR_FACTOR = 3.0
"""A floor's acceleration counts as this many times the ground's: the building amplifies it."""

MAX_PAGE_ROWS = 100_000
MAX_EVENT_SECONDS = 300.0
"""Shaking that lasts longer is cut into several events."""
MAX_FRAME_SPANS = 10_000
"""Of the 30 s spans of the calendar that one frame has samples in."""
MAX_COMMISSION_SECONDS = 7200.0
"""Of samples that the service commissions from at once."""
