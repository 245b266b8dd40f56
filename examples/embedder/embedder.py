"""Two Serve applications on one model: `ranker` and `search`."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from encoder import Encoder
from fastapi import FastAPI
from numpy.typing import NDArray
from pydantic import BaseModel, Field
from ray import serve

MODEL_NAME = "all-MiniLM-L6-v2"


class Query(BaseModel):
    query: str


class Candidates(Query):
    sentences: list[str] = Field(min_length=1)


def answer(sentences: Sequence[str], scores: NDArray[np.float32], top_k: int | None) -> dict[str, Any]:
    best_first = np.argsort(-scores)[:top_k]
    return {
        "model": MODEL_NAME,
        "ranking": [{"sentence": sentences[i], "score": round(float(scores[i]), 3)} for i in best_first],
        "replica": {"pod": os.uname().nodename, "gpus": os.environ.get("CUDA_VISIBLE_DEVICES", "")},
    }


ranker_api = FastAPI()


@serve.deployment
@serve.ingress(ranker_api)
class Ranker:
    """Orders the caller's sentences by how close in meaning they are to a query."""

    def __init__(self) -> None:
        self.encoder = Encoder()
        self.top_k: int | None = None

    def reconfigure(self, config: dict[str, Any]) -> None:
        self.top_k = config.get("top_k")

    @ranker_api.post("/")
    def rank(self, request: Candidates) -> dict[str, Any]:
        vectors = self.encoder.encode([request.query, *request.sentences])
        return answer(request.sentences, vectors[1:] @ vectors[0], self.top_k)


search_api = FastAPI()


@serve.deployment
@serve.ingress(search_api)
class Search:
    """Holds the vectors of a fixed set of documents in memory."""

    def __init__(self, documents: list[str]) -> None:
        self.encoder = Encoder()
        self.documents = documents
        self.vectors = self.encoder.encode(documents)

    @search_api.post("/")
    def find(self, request: Query) -> dict[str, Any]:
        return answer(self.documents, self.vectors @ self.encoder.encode([request.query])[0], top_k=3)


ranker = Ranker.bind()  # type: ignore[attr-defined]


def search(args: dict[str, Any]) -> Any:
    return Search.bind(args["documents"])  # type: ignore[attr-defined]
