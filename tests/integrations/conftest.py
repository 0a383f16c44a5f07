"""Turns off the libraries' usage reports, before any of them is imported."""

import os

os.environ.update(
    DO_NOT_TRACK="1",
    HF_HUB_DISABLE_TELEMETRY="1",  # also for transformers, datasets and TRL
    LANGCHAIN_TRACING_V2="false",
    LANGSMITH_TRACING="false",
    ORT_DISABLE_TELEMETRY="1",
    WANDB_MODE="disabled",
)
