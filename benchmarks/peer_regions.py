"""One armcost region for each of many models: peer_regions.py PEER MODEL...

A peer takes far longer to start under the emulator than a single layer takes to run, so one process does them all.
Inputs come from MODEL.npz. A model that the peer refuses has no region.
"""

import os
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
from peer_worker import PEERS, Job


def main() -> None:
    peer, *models = sys.argv[1:]
    module_name, start = PEERS[peer]
    module = import_module(module_name)
    for model in models:
        arrays = np.load(f"{model}.npz")
        inputs = [arrays[name] for index in range(len(arrays)) if (name := f"in{index}") in arrays]
        try:
            run = start(module, Job(model, 1, inputs))
        except (RuntimeError, ValueError) as error:
            print(f"peer_regions: {model}: {error}", file=sys.stderr)
            continue
        os.access(f"armcost:begin:{Path(model).name}", os.F_OK)
        run()
        os.access("armcost:end", os.F_OK)


if __name__ == "__main__":
    main()
