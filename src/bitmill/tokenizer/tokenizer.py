"""The Tokenizer: the public face of a compiled model."""

from __future__ import annotations

import operator
import os
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, AnyStr, Literal, NamedTuple, SupportsIndex

from bitmill import _native, runtime
from bitmill.errors import InputError
from bitmill.image_file import digest, write_image
from bitmill.tokenizer import arrow
from bitmill.tokenizer.alignment import I64, Aligner
from bitmill.tokenizer.batch import Batch
from bitmill.tokenizer.budgets import Counter, truncate
from bitmill.tokenizer.compiled import Compiled, make_splitter
from bitmill.tokenizer.detokenizer import Detokenizer
from bitmill.tokenizer.encoding import Encoding
from bitmill.tokenizer.lexicon import Lexicon

# These import the Spec's classes, which a load from the cache does without.
if TYPE_CHECKING:
    from bitmill.tokenizer.chat.encoding import ChatEncoder
    from bitmill.tokenizer.chunks import Chunk
    from bitmill.tokenizer.decode_stream import DecodeStream
    from bitmill.tokenizer.encode_stream import EncodeStream
    from bitmill.tokenizer.model_inputs import Texts

Ids = Iterable[SupportsIndex]
UnknownIds = Literal["error", "skip"]
Unused = Literal["error", "ignore"]


class Tuning(NamedTuple):
    """Sizes that change speed and memory, never results."""

    word_cache_bytes: int
    window_size: int = 16_384  # characters that pass through the steps together
    task_size: int = 65_536  # characters that a thread takes at a time


class Tokenizer(_native.Encoder):
    """Text to ids and back. `bitmill.load` makes one.

    It is immutable, and may be shared by threads, inherited by `fork`, and pickled.

    A text is a `str`, or UTF-8 `bytes`. `add_special_tokens` applies the file's template, such as a
    leading BOS. `parse_special_tokens` says whether a special token's string in the text becomes
    its id: False keeps untrusted text as text, and None does as the file's own library does.
    """

    def __init__(self, compiled: Compiled, tuning: Tuning) -> None:
        self._compiled = compiled
        self._tuning = tuning
        self._instruction_set = runtime.instruction_set()
        self._splitter = make_splitter(
            compiled.tables, compiled.matchers, self._instruction_set, tuning.window_size
        )
        self._lexicon = Lexicon(compiled)
        self._decoder = Detokenizer(compiled, self._lexicon, self._instruction_set)
        # It has `encode` and `encode_array`.
        super().__init__(
            self._splitter,
            compiled.vocab_size,
            tuning.word_cache_bytes,
            tuning.task_size,
            compiled.parses_special_tokens,
            runtime.thread_count,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Tokenizer, (self._compiled, self._tuning)

    def __repr__(self) -> str:
        return f"<Tokenizer: {self._compiled.family}, {self.vocab_size:,} ids>"

    def encode_batch(
        self,
        texts: Iterable[str | bytes],
        *,
        threads: int | None = None,
        add_special_tokens: bool = True,
        parse_special_tokens: bool | None = None,
    ) -> Batch:
        """The ids of many texts: any iterable, or an Arrow string array, which is not copied.

        `threads` defaults to BITMILL_THREADS, or else to the CPUs that the process may use.
        """
        if isinstance(texts, str | bytes):
            raise TypeError("encode_batch takes several texts; for one, use encode")
        if isinstance(texts, Mapping) or hasattr(texts, "columns"):
            raise TypeError(
                f"encode_batch takes texts, not a {type(texts).__name__}; pass one column"
            )
        options = (add_special_tokens, parse_special_tokens, runtime.thread_count(threads))
        if (columns := arrow.text_columns(texts)) is not None:
            return Batch(*self._encode_columns(columns, *options))
        return Batch(*self._encode_batch(tuple(texts), *options))

    def encode_with_offsets(
        self,
        text: str | bytes,
        pair: str | bytes | None = None,
        *,
        add_special_tokens: bool = True,
        parse_special_tokens: bool | None = None,
    ) -> Encoding:
        """The ids of a text or a pair, with each token's place in the original text."""
        texts = [text] if pair is None else [text, pair]
        pieces = self._compiled.pieces(is_pair=pair is not None, with_ids=add_special_tokens)
        aligned = [self._aligner.one(each, parse_special_tokens) for each in texts]
        offsets = list(map(self._aligner.final_offsets, aligned, texts))
        return Encoding(texts, aligned, offsets, pieces, self._lexicon)

    def prepare(self, texts: Texts, pairs: Texts | None = None, **options: Any) -> dict[str, I64]:
        """A model's inputs, as matrices under transformers' names.

        The options are those of calling a tokenizer there, such as `max_length`, `truncation`,
        `stride`, `padding` and `return_offsets_mapping`. Padding is on by default.
        """
        from bitmill.tokenizer.model_inputs import Options, prepare

        return prepare(self, texts, pairs, Options(**options))

    def count(
        self,
        text: str | bytes,
        limit: int | None = None,
        *,
        add_special_tokens: bool = True,
        parse_special_tokens: bool | None = None,
    ) -> int:
        """The number of ids. Past `limit` it stops reading, and returns `limit + 1`."""
        limit = limit if limit is None else runtime.whole_number("limit", limit)
        return Counter(self, add_special_tokens, parse_special_tokens).count(text, limit)

    def truncate(
        self,
        text: AnyStr,
        max_tokens: int,
        *,
        add_special_tokens: bool = True,
        parse_special_tokens: bool | None = None,
    ) -> AnyStr:
        """A prefix of the text that encodes to at most `max_tokens`. The rest is not read."""
        return truncate(Counter(self, add_special_tokens, parse_special_tokens), text, max_tokens)

    def chunk(
        self,
        text: str,
        max_tokens: int,
        overlap: int = 0,
        *,
        add_special_tokens: bool = True,
        parse_special_tokens: bool | None = None,
    ) -> list[Chunk]:
        """Parts that cover the text, each of which encodes alone to at most `max_tokens`.

        They end at a paragraph, sentence or word where they can, and share up to `overlap` tokens.
        """
        from bitmill.tokenizer.chunks import Chunker

        if not isinstance(text, str):
            raise TypeError(f"chunk takes a str, not {type(text).__name__}")
        counter = Counter(self, add_special_tokens, parse_special_tokens)
        return list(Chunker(counter, text, max_tokens, overlap))

    def encode_stream(
        self, *, add_special_tokens: bool = True, parse_special_tokens: bool | None = None
    ) -> EncodeStream:
        """For a text that arrives in parts: `push` each, and then `flush`."""
        from bitmill.tokenizer.encode_stream import EncodeStream

        return EncodeStream(self, add_special_tokens, parse_special_tokens)

    def render_chat(
        self,
        messages: Iterable[Any],
        tools: Iterable[Mapping[str, Any]] | None = None,
        add_generation_prompt: bool = False,
        *,
        continue_final_message: bool | str = False,
        chat_template: str | None = None,
        unused: Unused = "error",
        **variables: Any,
    ) -> str:
        """A conversation's text, as transformers renders it.

        Do not encode this text yourself, since a user could then forge control tokens. Use
        `encode_chat`, which also describes the arguments and errors.

            tok.render_chat([{"role": "user", "content": "Hi"}], add_generation_prompt=True)
        """
        from bitmill.tokenizer.chat.conversation import Conversation, Request

        ending = add_generation_prompt, continue_final_message
        request = Request(messages, tools, *ending, chat_template, unused, variables)
        chat = Conversation(self._lexicon, request)
        return str(chat.render(chat.messages))

    def encode_chat(
        self,
        messages: Iterable[Any],
        tools: Iterable[Mapping[str, Any]] | None = None,
        add_generation_prompt: bool = False,
        *,
        continue_final_message: bool | str = False,
        chat_template: str | None = None,
        max_tokens: int | None = None,
        return_assistant_mask: bool = False,
        parse_special_tokens: bool | None = None,
        trust: Iterable[str] = (),
        unused: Unused = "error",
        **variables: Any,
    ) -> Any:
        """A conversation's ids. Only the template and trusted roles make control tokens.

            ids = tok.encode_chat(messages, add_generation_prompt=True, trust=["assistant"])
            ids, mask = tok.encode_chat(messages, return_assistant_mask=True)

        Args:
            messages: Dicts with a `role`, and usually a `content`.
            tools: The JSON schemas of functions.
            add_generation_prompt: End with the start of the assistant's turn.
            continue_final_message: End inside the last message's content, or inside the field of
                that name.
            chat_template: The name of one of the model's templates, or Jinja source.
            max_tokens: Drop the oldest turns, and then the oldest tool calls, until the rest fits.
            return_assistant_mask: Also return a list with 1 for each token of the assistant's.
            parse_special_tokens: True trusts all messages, tools and variables.
            trust: The roles whose messages may hold control tokens, such as `<think>`.
            unused: With `"ignore"`, tools and variables that the template never uses are no error.
            variables: Passed to the template, such as `enable_thinking=False`.

        Raises:
            InputError: The template refuses the messages, they cannot fit `max_tokens`, or the
                source of a control token cannot be told.
            UnsupportedError: There is no such template, or it allows no mask.
            LimitError: The template does too much work, or makes too much text.
        """
        from bitmill.tokenizer.chat.conversation import Request

        if not isinstance(parse_special_tokens, bool | None):
            raise TypeError("parse_special_tokens must be True, False or None")
        ending = add_generation_prompt, continue_final_message
        request = Request(messages, tools, *ending, chat_template, unused, variables)
        return self._chat_encoder.encode(
            request, trust, bool(parse_special_tokens), max_tokens, return_assistant_mask
        )

    @cached_property
    def _chat_encoder(self) -> ChatEncoder:
        from bitmill.tokenizer.chat.encoding import ChatEncoder

        return ChatEncoder(self.encode_array, self._aligner, self._lexicon)

    @cached_property
    def _aligner(self) -> Aligner:
        return Aligner(self, self._compiled, self._lexicon)

    def split(self, text: str | bytes, *, parse_special_tokens: bool | None = None) -> list[str]:
        """The pre-tokens and added tokens of a text, as slices of the normalized text."""
        if parse_special_tokens is None:
            parse_special_tokens = self._compiled.parses_special_tokens
        pieces, space = self._splitter.split(text, parse_special_tokens), self._compiled.space
        return pieces if space == " " else [piece.replace(" ", space) for piece in pieces]

    def decode(
        self, ids: Ids, *, skip_special_tokens: bool = False, unknown_ids: UnknownIds = "error"
    ) -> str:
        """The text of some ids. Bytes that are not UTF-8 become U+FFFD."""
        return self._decoder.to_text(ids, skip_special_tokens, _skips(unknown_ids))

    def decode_bytes(
        self, ids: Ids, *, skip_special_tokens: bool = False, unknown_ids: UnknownIds = "error"
    ) -> bytes:
        """The bytes that some ids stand for within a text. They may end inside a character."""
        return self._decoder.to_bytes(ids, skip_special_tokens, _skips(unknown_ids))

    def decode_batch(
        self,
        batch: Iterable[Ids],
        *,
        skip_special_tokens: bool = False,
        unknown_ids: UnknownIds = "error",
    ) -> list[str]:
        """`decode` for each row of a Batch, a matrix or a list of lists."""
        _skips(unknown_ids)
        texts: list[str] = []
        try:
            for ids in batch:
                if not isinstance(ids, Iterable):
                    raise TypeError("decode_batch takes rows of ids; for one row, use decode")
                texts.append(
                    self.decode(
                        ids, skip_special_tokens=skip_special_tokens, unknown_ids=unknown_ids
                    )
                )
        except InputError as error:
            raise InputError(f"row {len(texts)}: {error}") from None
        return texts

    def decode_stream(
        self,
        prompt: Ids = (),
        *,
        skip_special_tokens: bool = False,
        unknown_ids: UnknownIds = "error",
    ) -> DecodeStream:
        """For ids that arrive in parts, after those of `prompt`: `push` each, and then `flush`."""
        from bitmill.tokenizer.decode_stream import DecodeStream

        return DecodeStream(self._decoder, prompt, skip_special_tokens, _skips(unknown_ids))

    @property
    def vocab_size(self) -> int:
        """The highest id plus one, added tokens included."""
        return self._compiled.vocab_size

    @property
    def special_tokens(self) -> dict[str, int]:
        return {token.text: token.id for token in self._lexicon.spec.added_tokens if token.special}

    @property
    def bos_id(self) -> int | None:
        return self._lexicon.spec.bos_id

    @property
    def eos_id(self) -> int | None:
        return self._lexicon.spec.eos_id

    @property
    def pad_id(self) -> int | None:
        return self._lexicon.spec.pad_id

    @property
    def chat_template(self) -> str | None:
        """The Jinja source of the model's usual chat template."""
        return self._lexicon.spec.chat_templates.get("default")

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the vocabulary and of all its rules, wherever they were loaded from."""
        return digest(self._compiled.spec)

    def vocab(self) -> dict[str, int]:
        """Every token and its id. Tokens are written as in tokenizer.json: `Ġ` is a space."""
        return dict(self._lexicon.ids)

    def token_to_id(self, token: str) -> int | None:
        if not isinstance(token, str):
            raise TypeError(f"a token must be a str, not {type(token).__name__}")
        return self._lexicon.ids.get(token)

    def id_to_token(self, id: SupportsIndex) -> str | None:
        return self._lexicon.token_of(operator.index(id))

    def token_bytes(self, id: SupportsIndex) -> bytes | None:
        """What one token decodes to."""
        try:
            return self.decode_bytes([id])
        except InputError:
            return None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a compiled image, which `bitmill.load` maps without compiling anything."""
        write_image(Path(path), self._compiled.to_sections())

    def save_json(self, path: str | os.PathLike[str]) -> None:
        """Write BPE as a tokenizer.json that gives the same ids, or say why none would.

        A folder gets a file of that name, and a tokenizer_config.json if it has none.
        """
        from bitmill.tokenizer.export.saving import save_json

        save_json(self._lexicon, path)

    def describe(self) -> str:
        """What really runs, for people to read."""
        compiled, portable = self._compiled, self._instruction_set == "portable"
        steps = compiled.portable_steps if portable else compiled.vector_steps
        spec, sizes = self._lexicon.spec, compiled.bytes_by_part()
        held = ", ".join(f"{part} {size:,}" for part, size in sizes.items())
        facts = {
            "family": compiled.family,
            "vocabulary": f"{self.vocab_size:,} ids, {len(spec.added_tokens):,} added",
            "reference": spec.reference,
            "splitter": ", then ".join(steps) or "none",
            "instruction set": self._instruction_set,
            "tables": f"{sum(sizes.values()):,} bytes ({held})",
            "word cache": f"{self._tuning.word_cache_bytes:,} bytes for each thread at work",
        }
        return "\n".join(f"{name + ':':17}{fact}" for name, fact in facts.items())


def _skips(unknown_ids: UnknownIds) -> bool:
    if unknown_ids not in ("error", "skip"):
        raise InputError(f'unknown_ids must be "error" or "skip", not {unknown_ids!r}')
    return unknown_ids == "skip"
