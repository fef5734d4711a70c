"""`transformers serve` on a Unix socket, which its own command line does not offer. Takes the model and the socket."""

import socket
import sys
from typing import Any

import torch
from transformers.cli.serve import Serve


class _OnSocket(Serve):  # type: ignore[misc]
    def run(self, *_: Any) -> None:
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(sys.argv[2])
            super().run(listener)


if __name__ == "__main__":
    device, dtype = ("cuda", "bfloat16") if torch.cuda.device_count() else ("cpu", "float32")
    _OnSocket(sys.argv[1], device=device, dtype=dtype)
