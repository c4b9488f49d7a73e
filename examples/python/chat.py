"""A chat with a small language model. Type a line and it answers; Ctrl-D ends the chat.

pip install onnxruntime-genai onnx onnxscript torch transformers
python chat.py

The first start converts the model to ONNX with 4-bit weights. After that, only the tokeniser comes from those packages.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import trefoil
from transformers import AutoTokenizer, TextStreamer

# The model gives logits for every token that it reads, which for a long prompt would outweigh the weights.
MOST_TOKENS_AT_ONCE = 32


def export(name: str, folder: Path) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    # The folder appears only once it is whole, so an interrupted export is simply done again.
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        builder = [sys.executable, "-m", "onnxruntime_genai.models.builder", "--extra_options", "hf_token=false"]
        job = ["-m", name, "-p", "int4", "-e", "cpu", "-o", f"{scratch}/model", "-c", f"{scratch}/downloads"]
        subprocess.run([*builder, *job], check=True, stdin=subprocess.DEVNULL, stdout=sys.stderr)
        Path(scratch, "model").rename(folder)


class Decoder:
    """Greedy decoding. The key-value cache is the network's state, so each token is read only once."""

    def __init__(self, folder: Path) -> None:
        settings = json.loads((folder / "genai_config.json").read_text())["model"]["decoder"]
        model = trefoil.Model(folder / settings["filename"])
        caches = [port.name for port in model.inputs if port.name.startswith("past_key_values")]
        self.network = trefoil.Network(
            model,
            states={name: name.replace("past_key_values", "present") for name in caches},
            shapes=dict.fromkeys(caches, (1, settings["num_key_value_heads"], 0, settings["head_size"])),
        )
        self.cached: list[int] = []

    def continuation(self, tokens: list[int]) -> Iterator[int]:
        """The tokens that follow these, without end."""
        # A chat's text usually begins with what is cached, but a template may rewrite earlier turns.
        if tokens[:-1][: len(self.cached)] != self.cached:
            self.network.reset()
            self.cached = []
        unread = tokens[len(self.cached) :]
        while True:
            part, unread = unread[:MOST_TOKENS_AT_ONCE], unread[MOST_TOKENS_AT_ONCE:]
            self.cached += part
            mask = np.ones((1, len(self.cached)), np.int64)
            logits = self.network.run({"input_ids": [part], "attention_mask": mask})["logits"]
            if not unread:
                unread = [int(logits[0, -1].argmax())]
                yield unread[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="its name on the hub")
    parser.add_argument("--folder", type=Path, default=Path.home() / ".cache/trefoil/models", help="for the export")
    parser.add_argument("--tokens", type=int, default=200, help="the most tokens in one answer")
    arguments = parser.parse_args()

    folder = arguments.folder / arguments.model
    if not folder.exists():
        export(arguments.model, folder)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    decoder = Decoder(folder)

    messages: list[dict[str, str]] = []
    print("Ready.", file=sys.stderr)
    for line in sys.stdin:
        messages.append({"role": "user", "content": line.strip()})
        prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_dict=True)["input_ids"]
        answer: list[int] = []
        printer = TextStreamer(tokenizer)
        for token in decoder.continuation(prompt):
            if token == tokenizer.eos_token_id or len(answer) == arguments.tokens:
                break
            answer.append(token)
            printer.put(np.array([token]))
        printer.end()
        messages.append({"role": "assistant", "content": tokenizer.decode(answer)})


if __name__ == "__main__":
    main()
