"""Prints the lines of a text file that are closest in meaning to a query.

pip install huggingface_hub "tokenizers<1"
python semantic_search.py notes.txt "how do I reset my password"
"""

import argparse
from pathlib import Path

import numpy as np
import trefoil
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

MOST_TOKENS = 256


class Embedder:
    def __init__(self, name: str) -> None:
        self.tokenizer = Tokenizer.from_file(hf_hub_download(name, "tokenizer.json"))
        self.network = trefoil.Network(hf_hub_download(name, "onnx/model.onnx"))

    def embed(self, text: str) -> NDArray[np.float32]:
        """A vector of length 1: the mean of the tokens' vectors."""
        tokens = self.tokenizer.encode(text)
        known = {"input_ids": tokens.ids, "attention_mask": tokens.attention_mask, "token_type_ids": tokens.type_ids}
        # The network follows each text's length, so the tokeniser's padding would only waste time.
        length = min(sum(tokens.attention_mask), MOST_TOKENS)
        outputs = self.network.run({port.name: [known[port.name][:length]] for port in self.network.inputs})
        vector: NDArray[np.float32] = outputs[self.network.outputs[0].name][0].mean(axis=0)
        return vector / np.linalg.norm(vector)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", type=Path, help="UTF-8 text with one passage on each line")
    parser.add_argument("query")
    parser.add_argument("--model", default="Xenova/all-MiniLM-L6-v2", help="a model with onnx/model.onnx on the hub")
    parser.add_argument("--top", type=int, default=3, help="how many lines to print")
    arguments = parser.parse_args()

    passages = [line for line in arguments.file.read_text("utf-8-sig").splitlines() if line.strip()]
    embedder = Embedder(arguments.model)
    query = embedder.embed(arguments.query)
    scored = [(float(embedder.embed(passage) @ query), passage) for passage in passages]
    for score, passage in sorted(scored, reverse=True)[: arguments.top]:
        print(f"{score:.3f}  {passage}")


if __name__ == "__main__":
    main()
