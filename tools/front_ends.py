"""The front ends of vLLM and SGLang without their engines, for the tests and the benchmark.

Each turns a chat into ids, and ids into streamed text, with the server's own code.
"""

import json
import os
import sys
from array import array
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from unittest.mock import MagicMock

from tools import vocabularies

# No GPU, no usage reports, and no probing for this host's address.
ENVIRONMENT = {
    "VLLM_TARGET_DEVICE": "cpu",
    "CUDA_VISIBLE_DEVICES": "",  # vLLM then accepts a Triton that has no driver
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "SGLANG_HOST_IP": "127.0.0.1",
}
os.environ |= ENVIRONMENT

Chat = list[dict[str, str]]

# The vocabularies that `write_model` knows, and the tokens that begin and end a turn.
MODELS = {
    "llama3": ("<|begin_of_text|>", "<|eot_id|>"),
    "mistral-v1": ("<s>", "</s>"),
    "qwen": ("<|im_start|>", "<|im_end|>"),
    "smollm2": ("<|im_start|>", "<|im_end|>"),
}
_TEMPLATE = (
    "{% for m in messages %}{{ bos_token + m.role + ': ' + m.content + eos_token }}{% endfor %}"
    "{% if add_generation_prompt %}{{ bos_token }}assistant:{% endif %}"
)


def write_model(name: str, folder: Path, **config: Any) -> Path:
    """Write a model's folder with a real vocabulary, a plain chat template and no weights."""
    text = vocabularies.tokenizer_json(name).read_text()
    bos, eos = MODELS[name]
    tokenizer = {"tokenizer_class": "PreTrainedTokenizerFast", "chat_template": _TEMPLATE}
    tokenizer |= {"bos_token": bos, "eos_token": eos}
    model = {"architectures": ["LlamaForCausalLM"], "model_type": "llama", "dtype": "bfloat16"}
    model |= {"max_position_embeddings": 2**18, "vocab_size": 160_000}
    folder.mkdir(exist_ok=True)
    (folder / "tokenizer.json").write_text(text)
    (folder / "tokenizer_config.json").write_text(json.dumps(tokenizer))
    (folder / "config.json").write_text(json.dumps(model | config))
    return folder


class Vllm:
    def __init__(self, model: Path, mode: str, **options: Any) -> None:
        from vllm.config import VllmConfig
        from vllm.engine.arg_utils import EngineArgs
        from vllm.renderers import renderer_from_config

        arguments = EngineArgs(model=str(model), tokenizer_mode=mode, **options)
        self.renderer = renderer_from_config(VllmConfig(arguments.create_model_config()))
        self.tokenizer = self.renderer.tokenizer

    def encode(self, chat: Chat) -> list[int]:
        from vllm.renderers import ChatParams

        options = {"add_generation_prompt": True, "tokenize": False}
        _, (prompt,) = self.renderer.render_chat([chat], ChatParams(chat_template_kwargs=options))
        return list(prompt["prompt_token_ids"])

    def detokenizer(self, prompt: list[int], **sampling: Any) -> Any:
        from vllm.sampling_params import SamplingParams
        from vllm.v1.engine import EngineCoreRequest
        from vllm.v1.engine.detokenizer import IncrementalDetokenizer

        unused = ("mm_features", "pooling_params", "lora_request", "cache_salt")
        request = EngineCoreRequest(
            request_id="request",
            prompt_token_ids=prompt,
            sampling_params=SamplingParams(**sampling),
            arrival_time=0.0,
            data_parallel_rank=None,
            **dict.fromkeys(unused),
        )
        return IncrementalDetokenizer.from_new_request(self.tokenizer, request)

    def stream(self, prompt: list[int], steps: Sequence[list[int]], **sampling: Any) -> list[str]:
        """Return the text that a client gets after each step, up to any stop string."""
        detokenizer, texts = self.detokenizer(prompt, **sampling), []
        for number, ids in enumerate(steps, 1):
            is_stopped = detokenizer.update(ids, stop_terminated=False) is not None
            texts.append(detokenizer.get_next_output_text(is_stopped or number == len(steps), True))
            if is_stopped:
                break
        return texts


class Sglang:
    """Plug-ins affect the front ends that are made after `load_plugins` has been called."""

    def __init__(self, model: Path, backend: str = "huggingface") -> None:
        do_without_torchvision()
        from sglang.srt.managers.detokenizer_manager import DetokenizerManager
        from sglang.srt.runtime_context import publish
        from sglang.srt.server_args import ServerArgs

        class Unconnected(DetokenizerManager):
            def init_ipc_channels(self, *args: Any) -> None:
                pass

        # With this name for the model, SGLang does not prepare for an engine.
        arguments = ServerArgs(
            model_path="dummy", tokenizer_path=str(model), tokenizer_backend=backend
        )
        publish(arguments, role="detokenizer")
        self.manager = Unconnected(arguments, None)
        self.tokenizer = self.manager.tokenizer

    @staticmethod
    def load_plugins() -> None:
        do_without_torchvision()
        from sglang.srt.plugins import load_plugins

        load_plugins()

    def encode(self, chat: Chat) -> list[int]:
        """Make the two calls with which SGLang's chat endpoint encodes a Jinja template."""
        from sglang.srt.entrypoints.openai.parallel_prompt_encode import parallel_prompt_encode

        text = self.tokenizer.apply_chat_template(chat, tokenize=False, add_generation_prompt=True)
        return list(parallel_prompt_encode(self.tokenizer, text, {"add_special_tokens": False}))

    def stream(self, prompt: list[int], steps: Sequence[list[int]], **sampling: Any) -> list[str]:
        """Return the text that a client gets after each step."""
        return self.send(self.messages(prompt, steps, **sampling))

    def send(self, messages: list[Any]) -> list[str]:
        return [self.manager.handle_batch_token_id_out(each).output_strs[0] for each in messages]

    @staticmethod
    def messages(
        prompt: list[int],
        steps: Sequence[list[int]],
        skip_special_tokens: bool = True,
        stop: str | None = None,
    ) -> list[Any]:
        """What the scheduler sends. It finds stop strings, so the steps must end with `stop`."""
        from sglang.srt.managers.incremental_detokenize import PROMPT_TAIL_LEN, DetokenizeHeader
        from sglang.srt.managers.io_struct import BatchTokenIDOutput

        header = DetokenizeHeader(
            prompt_tail_ids=array("q", prompt[-PROMPT_TAIL_LEN:]),
            skip_special_tokens=skip_special_tokens,
            spaces_between_special_tokens=True,
            no_stop_trim=False,
            http_worker_ipc=None,
        )
        end = {"type": "stop", "matched": stop} if stop else {"type": "length"}
        blank, messages, count = dict.fromkeys(BatchTokenIDOutput.__struct_fields__), [], 0
        for number, ids in enumerate(steps, 1):
            count += len(ids)
            fields = {
                "rids": ["request"],
                "detokenize_headers": [header] if number == 1 else None,
                "output_ids_flat": array("q", ids),
                "output_ids_offsets": [0, len(ids)],
                "completion_tokens": [count],
                "finished_reasons": [end if number == len(steps) else None],
            }
            messages.append(BatchTokenIDOutput(**blank | fields))
        return messages


def do_without_torchvision() -> None:
    """SGLang imports torchvision for its image models, and PyPI has no build for a CPU's torch."""
    from transformers.utils import is_torchvision_available

    if not is_torchvision_available():  # transformers keeps this answer
        for part in ("", ".io", ".transforms", ".transforms.functional", ".transforms.v2"):
            sys.modules.setdefault(f"torchvision{part}", MagicMock())
