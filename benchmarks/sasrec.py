"""RecTools' SASRec, with a softmax loss. next_lists.py runs this in an environment of its own.

Usage: python sasrec.py FOLDER, where FOLDER holds learn, validation and train as Parquet files.
It finds the best number of epochs on the first two, and leaves the lists from the third.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from pytorch_lightning import Trainer, seed_everything
from rectools.dataset import Dataset
from rectools.models import SASRecModel

STEP, MOST_EPOCHS, PATIENCE = 10, 300, 3


def as_dataset(events):
    # RecTools keeps the rows' order within equal times, so make that order random.
    events = events.sample(frac=1, random_state=0).assign(weight=1.0)
    names = {"user": "user_id", "item": "item_id", "time": "datetime"}
    return Dataset.construct(events.rename(columns=names).astype({"datetime": "M8[ns]"}))


def quiet_trainer():
    off = dict.fromkeys(["logger", "enable_checkpointing", "enable_progress_bar"], False)
    return Trainer(accelerator="cpu", enable_model_summary=False, **off)


def new_model():
    seed_everything(0, workers=True, verbose=False)
    shape = {"n_factors": 64, "n_blocks": 2, "n_heads": 1, "session_max_len": 100}
    return SASRecModel(**shape, loss="softmax", batch_size=32, get_trainer_func=quiet_trainer)


def top_tens(model, dataset):
    lists = model.recommend(dataset.user_id_map.external_ids, dataset, k=10, filter_viewed=True)
    return lists.rename(columns={"user_id": "user", "item_id": "item"})


def best_epochs(learn, validation):
    model, dataset, gains = new_model(), as_dataset(learn), []
    while len(gains) * STEP < MOST_EPOCHS and len(gains) - np.argmax(gains or 0) <= PATIENCE:
        model.fit_partial(dataset, STEP, STEP)
        hits = top_tens(model, dataset).merge(validation[["user", "item"]])
        gains.append((1 / np.log2(hits["rank"] + 1)).sum() / len(validation))
        print(len(gains) * STEP, gains[-1], flush=True)
    return STEP * (1 + int(np.argmax(gains)))


if __name__ == "__main__":
    torch.set_num_threads(2)
    folder = Path(sys.argv[1])
    tables = {path.stem: pd.read_parquet(path) for path in folder.glob("*.parquet")}
    epochs = best_epochs(tables["learn"], tables["validation"])
    start, model, dataset = time.perf_counter(), new_model(), as_dataset(tables["train"])
    model.fit_partial(dataset, epochs, epochs)
    seconds = time.perf_counter() - start
    lists = top_tens(model, dataset)[["user", "item"]]
    lists.assign(seconds=seconds, epochs=epochs).to_parquet(folder / "lists")
