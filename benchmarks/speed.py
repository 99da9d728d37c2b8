"""Times the whole `assess` command against the forward pass of Valentijn et al.'s network."""

from __future__ import annotations

import shutil
import statistics
import tempfile
import time

from .common import AFTERMATH, in_own_process, parser, print_table, timed
from .mosaic import base_mosaic

_BATCH, _INPUT_PX, _TIMED_BATCHES = 32, 299, 5


def baseline_rate(device_name: str, channels_last: bool) -> float:
    """Buildings a second for two Inception-v3 in plain PyTorch: float32, eager, all cores."""
    import timm
    import torch

    layout = torch.channels_last if channels_last else torch.contiguous_format
    device = torch.device(device_name)
    networks = [
        timm.create_model("inception_v3", num_classes=512).eval().to(device, memory_format=layout)  # type: ignore[call-overload]
        for _ in ("pre", "post")
    ]
    images = torch.rand(_BATCH, 3, _INPUT_PX, _INPUT_PX).to(device, memory_format=layout)
    seconds = []
    with torch.inference_mode():
        for _ in range(1 + _TIMED_BATCHES):
            began = time.perf_counter()
            torch.cat([network(images) for network in networks]).cpu()
            seconds.append(time.perf_counter() - began)
    return _BATCH / statistics.median(seconds[1:])


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--buildings", type=int, default=50_000)
    options.add_argument("--model", default="satellite")
    given = options.parse_args()
    made = base_mosaic(given, given.buildings)
    plain, channels_last = (
        in_own_process(baseline_rate, given.device, each) for each in (False, True)
    )
    rows: list[list[object]] = [
        [f"Two Inception-v3, {layout}", "", f"{rate:,.1f}", f"{rate / plain:.1f}", ""]
        for layout, rate in (("default layout", plain), ("channels-last", channels_last))
    ]
    with tempfile.TemporaryDirectory() as scratch:
        values = {
            "PRE": made.pre,
            "POST": made.post,
            "FOOTPRINTS": made.footprints,
            "MODEL": given.model,
            "DEVICE": given.device,
        }
        commands = {
            "aftermath assess": [
                *AFTERMATH,
                "assess",
                *(f"--{name.lower()}={value}" for name, value in values.items()),
                f"--output={scratch}/command.gpkg",
            ]
        }
        if shutil.which("qgis_process"):
            profile = ["env", f"QGIS_CUSTOM_CONFIG_PATH={scratch}/profile", "qgis_process"]
            timed([*profile, "plugins", "enable", "aftermath"])
            commands["qgis_process run aftermath:assess"] = [
                *profile,
                "run",
                "aftermath:assess",
                *(f"--{name}={value}" for name, value in values.items()),
                f"--OUTPUT={scratch}/qgis.gpkg",
            ]
        for name, command in commands.items():
            timing = timed(command)
            rate = given.buildings / timing.seconds
            rows.append(
                [
                    f"`{name}`",
                    f"{timing.seconds:.1f}",
                    f"{rate:,.0f}",
                    f"{rate / plain:.1f}",
                    f"{timing.peak_gib:.2f}",
                ]
            )
    print(f"{given.buildings:,} buildings on {given.device}\n")
    print_table(["", "seconds", "buildings/s", "times the paper", "peak GiB"], rows)


if __name__ == "__main__":
    main()
