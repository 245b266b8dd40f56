"""Sentence embeddings from all-MiniLM-L6-v2, on ONNX Runtime."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer


class Encoder:
    """Loads the model from `$MODEL_PATH`, onto a GPU where ONNX Runtime has one."""

    def __init__(self) -> None:
        folder = Path(os.environ["MODEL_PATH"])
        # Its file pads or cuts every sentence to 128 tokens.
        self.tokenizer = Tokenizer.from_str((folder / "tokenizer.json").read_text("utf-8")).compile()
        providers = ["CPUExecutionProvider"]
        if "CUDAExecutionProvider" in onnxruntime.get_available_providers():
            onnxruntime.preload_dlls()
            providers.insert(0, "CUDAExecutionProvider")
        self.session = onnxruntime.InferenceSession(str(folder / "onnx/model.onnx"), providers=providers)

    def encode(self, sentences: Sequence[str]) -> NDArray[np.float32]:
        """One unit vector per sentence, so a dot product is the cosine similarity."""
        batch = self.tokenizer.encode_batch(list(sentences))
        ids = np.array([sentence.ids for sentence in batch], dtype=np.int64)
        mask = np.array([sentence.attention_mask for sentence in batch], dtype=np.int64)
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        tokens = self.session.run(None, inputs)[0]
        pooled = (tokens * mask[:, :, None]).sum(axis=1)
        return np.asarray(pooled / np.linalg.norm(pooled, axis=1, keepdims=True), dtype=np.float32)
