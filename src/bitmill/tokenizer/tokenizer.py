"""The Tokenizer: the public face of a compiled model."""

from __future__ import annotations

import operator
import os
import sys
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, AnyStr, Literal, SupportsIndex, Unpack, overload

from bitmill import _native, runtime
from bitmill.arguments import one_of, whole_number
from bitmill.errors import InputError
from bitmill.image.file import digest, image_bytes, write_image
from bitmill.pickles import restore
from bitmill.tokenizer.alignment import I64
from bitmill.tokenizer.batch import Batch
from bitmill.tokenizer.columns import Nulls, refuse_table
from bitmill.tokenizer.compiled import TABLES_VERSION, Compiled, spec_of
from bitmill.tokenizer.core import Core, Tuning
from bitmill.tokenizer.cutting.budgets import Counter, fitting_prefix, fitting_suffix
from bitmill.tokenizer.decoding.stream import DecodeStream
from bitmill.tokenizer.encoding import Encoding

# These import the Spec's classes, which a load from the cache does not need.
if TYPE_CHECKING:
    from bitmill.tokenizer.chat.encoding import ChatEncoder
    from bitmill.tokenizer.cutting.chunks import Chunk
    from bitmill.tokenizer.cutting.stream import EncodeStream
    from bitmill.tokenizer.inputs.options import PrepareOptions
    from bitmill.tokenizer.inputs.prepare import Texts

Ids = Iterable[SupportsIndex]
UnknownIds = Literal["error", "skip"]
Unused = Literal["error", "ignore"]


class Tokenizer(_native.EncodeMethods):
    """Turns text into token ids, and ids back into text. `bitmill.load` makes one.

    It is immutable, and may be shared by threads, inherited by `fork`, and pickled. The examples
    of its methods use this one:

    >>> tok = bitmill.load("openai-community/gpt2")
    >>> tok.decode(tok.encode("Hello, world"))
    'Hello, world'

    A text is a `str`, or UTF-8 `bytes`. Two options are common to the methods that encode:

    - `add_special_tokens` applies the model's template, such as a leading BOS.
    - `parse_special_tokens` says whether a special token's string in the text becomes its id.
      False keeps untrusted text as text, and None does what the model's own library does.
    """

    def __init__(self, compiled: Compiled, tuning: Tuning) -> None:
        # The first release's pickles call this with the tables that they hold.
        if compiled.tables_version != TABLES_VERSION:
            from bitmill.tokenizer.compiler import compile_spec

            compiled = compile_spec(spec_of(compiled.spec), sys.maxsize)
        self._core = _native.for_all_threads(Core(compiled, tuning))
        super().__init__(self._core.encoder)  # which gives it `encode` and `encode_array`
        _native.for_all_threads(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return restore, (
            image_bytes(self._core.compiled.to_sections()),
            self._core.tuning._asdict(),
        )

    def __copy__(self) -> Tokenizer:
        return Tokenizer(self._core.compiled, self._core.tuning)

    def __repr__(self) -> str:
        return f"<Tokenizer: {self._core.compiled.family}, {self.vocab_size:,} ids>"

    def encode_batch(
        self,
        texts: Iterable[str | bytes],
        *,
        threads: int | None = None,
        add_special_tokens: bool = True,
        parse_special_tokens: bool | None = None,
        nulls: Nulls = "error",
    ) -> Batch:
        """Encode many texts at once, on several threads.

        `texts` is any iterable, or a column of Arrow, pandas or Polars. With `nulls="empty"`, None,
        NaN and NA stand for the empty text. `threads` defaults to BITMILL_THREADS, or else to the
        number of CPUs that the process may use.

        >>> tok.encode_batch(["one text", "and another"]).tolist()
        [[505, 2420], [392, 1194]]

        Raises:
            TypeError: `texts` is a single text or a whole table, or an item is not a text.
            InputError: A text cannot be encoded, or an Arrow array has a null. The message gives
                the text's index.
        """
        _check_batch("encode", texts, nulls)
        options = add_special_tokens, parse_special_tokens, runtime.thread_count(threads), nulls
        return self._core.encode_batch(texts, *options)

    def encode_with_offsets(
        self,
        text: str | bytes,
        pair: str | bytes | None = None,
        *,
        add_special_tokens: bool = True,
        parse_special_tokens: bool | None = None,
    ) -> Encoding:
        """Encode a text or a pair of texts, and find each token's place in the original.

        >>> tok.encode_with_offsets("Hello, world").offsets.tolist()
        [[0, 5], [5, 6], [6, 12]]

        Raises:
            InputError: As for `encode`.
            UnsupportedError: A pair is given, and the model's template for pairs is unusable.
        """
        texts = [text] if pair is None else [text, pair]
        slots = self._core.compiled.slots(is_pair=pair is not None, with_ids=add_special_tokens)
        aligned = [self._core.aligner.one(each, parse_special_tokens) for each in texts]
        offsets = list(map(self._core.aligner.final_offsets, aligned, texts))
        return Encoding(texts, aligned, offsets, slots, self._core.lexicon)

    def prepare(
        self, texts: Texts, pairs: Texts | None = None, **options: Unpack[PrepareOptions]
    ) -> dict[str, I64]:
        """Encode, truncate and pad texts into a model's input matrices, named as in transformers.

        The options are those of calling a tokenizer there, such as `max_length`, `truncation`,
        `stride`, `padding` and `return_offsets_mapping`. Unlike there, padding is on by default.
        A model without a padding token needs `pad_id`.

        >>> inputs = tok.prepare(["Hello, world", "Hi"], pad_id=tok.eos_id)
        >>> inputs["input_ids"].tolist()
        [[15496, 11, 995], [17250, 50256, 50256]]
        >>> inputs["attention_mask"].tolist()
        [[1, 1, 1], [1, 0, 0]]

        Raises:
            TypeError: An option is unknown. The message names the near ones.
            InputError: The options contradict each other, or a row cannot be made to fit.
        """
        from bitmill.tokenizer.inputs.options import checked_options
        from bitmill.tokenizer.inputs.prepare import prepare

        return prepare(self._core, texts, pairs, checked_options(options))

    def count(
        self,
        text: str | bytes,
        limit: int | None = None,
        *,
        add_special_tokens: bool = True,
        parse_special_tokens: bool | None = None,
    ) -> int:
        """Count a text's tokens. With `limit`, stop reading once past it and return `limit + 1`.

        >>> tok.count("Hello, world")
        3
        >>> tok.count("Hello, world" * 10**6, limit=100)
        101

        Raises:
            InputError: `limit` is negative, or the text cannot be encoded.
        """
        if limit is None:
            return self._count(text, add_special_tokens, parse_special_tokens)
        limit = whole_number("limit", limit)
        return Counter(self._core, add_special_tokens, parse_special_tokens).count(text, limit)

    def count_batch(
        self,
        texts: Iterable[str | bytes],
        *,
        threads: int | None = None,
        add_special_tokens: bool = True,
        parse_special_tokens: bool | None = None,
        nulls: Nulls = "error",
    ) -> I64:
        """Count the tokens of each text, as an `int64` array. The arguments are `encode_batch`'s.

        The texts are read and encoded a group at a time, so their ids need not fit in memory.

        >>> tok.count_batch(["Hello, world", None, "Hi"], nulls="empty").tolist()
        [3, 0, 1]

        Raises:
            TypeError: As for `encode_batch`.
            InputError: As for `encode_batch`.
        """
        from bitmill.tokenizer.cutting.counts import count_batch

        _check_batch("count", texts, nulls)
        options = add_special_tokens, parse_special_tokens, runtime.thread_count(threads), nulls
        return count_batch(self._core, texts, *options)

    def truncate(
        self,
        text: AnyStr,
        max_tokens: int,
        *,
        side: Literal["left", "right"] = "right",
        add_special_tokens: bool = True,
        parse_special_tokens: bool | None = None,
    ) -> AnyStr:
        """Cut off the text's end, or with `side="left"` its start, so that it fits `max_tokens`.

        The cut is between whole characters as a reader sees them. Text far beyond it is not read.

        >>> tok.truncate("Hello, world", 2), tok.truncate("Hello, world", 2, side="left")
        ('Hello,', ', world')

        Raises:
            InputError: The template's special tokens alone are more than `max_tokens`, or `side`
                is neither `"left"` nor `"right"`.
        """
        counter = Counter(self._core, add_special_tokens, parse_special_tokens)
        if one_of("side", side, ("left", "right")) == "left":
            return fitting_suffix(counter, text, max_tokens)
        return fitting_prefix(counter, text, max_tokens)

    def chunk(
        self,
        text: str,
        max_tokens: int,
        overlap: int = 0,
        *,
        add_special_tokens: bool = True,
        parse_special_tokens: bool | None = None,
        syntax: Literal["markdown", "code"] | None = None,
    ) -> list[Chunk]:
        """Divide a text into chunks, each of which encodes alone to at most `max_tokens`.

        A chunk ends at a paragraph, sentence or word where it can. Neighbours share up to
        `overlap` tokens.

        With `syntax="markdown"`, a heading stays with what follows it, a code fence or table stays
        whole if it fits, and each chunk has its `headings`. With `syntax="code"`, a top-level
        block stays whole if it fits, and is otherwise cut between the blocks inside it.

        >>> [chunk.text for chunk in tok.chunk("One sentence. And another one.", 5)]
        ['One sentence. ', 'And another one.']

        Raises:
            TypeError: The text is not a `str`.
            InputError: `max_tokens` is too small for some character, `overlap` leaves no room, or
                `syntax` is unknown.
        """
        from bitmill.tokenizer.cutting.chunks import Chunker
        from bitmill.tokenizer.cutting.syntax import SyntaxChunker

        if not isinstance(text, str):
            raise TypeError(f"chunk takes a str, not {type(text).__name__}")
        counter = Counter(self._core, add_special_tokens, parse_special_tokens)
        if syntax is None:
            return list(Chunker(counter, text, max_tokens, overlap))
        return list(SyntaxChunker(counter, text, max_tokens, overlap, syntax))

    def encode_stream(
        self, *, add_special_tokens: bool = True, parse_special_tokens: bool | None = None
    ) -> EncodeStream:
        """Start encoding a text that arrives in parts. `push` each part, and then `flush`.

        >>> stream = tok.encode_stream()
        >>> stream.push("Hel") + stream.push("lo, world") + stream.flush()
        [15496, 11, 995]

        Raises:
            TypeError: An option is not a bool.
        """
        from bitmill.tokenizer.cutting.stream import EncodeStream

        return EncodeStream(self, self._core, add_special_tokens, parse_special_tokens)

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
        """Render a conversation to text with the model's chat template, as transformers does.

        Do not encode this text yourself, since a user could then forge control tokens. Use
        `encode_chat`, which also describes the arguments.

        >>> template = "{% for m in messages %}{{ m.role }}: {{ m.content }}{% endfor %}"
        >>> tok.render_chat([{"role": "user", "content": "Hi"}], chat_template=template)
        'user: Hi'

        Raises:
            InputError: The template refuses the messages.
            UnsupportedError: There is no such template.
            LimitError: The template does too much work, or makes too much text.
        """
        from bitmill.tokenizer.chat.conversation import Conversation, Request

        ending = add_generation_prompt, continue_final_message
        request = Request(messages, tools, *ending, chat_template, unused, variables)
        chat = Conversation(self._core.lexicon, request)
        return str(chat.render(chat.messages))

    @overload
    def encode_chat(
        self,
        messages: Iterable[Any],
        tools: Iterable[Mapping[str, Any]] | None = None,
        add_generation_prompt: bool = False,
        *,
        continue_final_message: bool | str = False,
        chat_template: str | None = None,
        max_tokens: int | None = None,
        return_assistant_mask: Literal[False] = False,
        parse_special_tokens: bool | None = None,
        trust: Iterable[str] = (),
        unused: Unused = "error",
        **variables: Any,
    ) -> list[int]: ...
    @overload
    def encode_chat(
        self,
        messages: Iterable[Any],
        tools: Iterable[Mapping[str, Any]] | None = None,
        add_generation_prompt: bool = False,
        *,
        continue_final_message: bool | str = False,
        chat_template: str | None = None,
        max_tokens: int | None = None,
        return_assistant_mask: Literal[True],
        parse_special_tokens: bool | None = None,
        trust: Iterable[str] = (),
        unused: Unused = "error",
        **variables: Any,
    ) -> tuple[list[int], list[int]]: ...
    @overload
    def encode_chat(
        self,
        messages: Iterable[Any],
        tools: Iterable[Mapping[str, Any]] | None = None,
        add_generation_prompt: bool = False,
        *,
        continue_final_message: bool | str = False,
        chat_template: str | None = None,
        max_tokens: int | None = None,
        return_assistant_mask: bool,
        parse_special_tokens: bool | None = None,
        trust: Iterable[str] = (),
        unused: Unused = "error",
        **variables: Any,
    ) -> list[int] | tuple[list[int], list[int]]: ...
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
    ) -> list[int] | tuple[list[int], list[int]]:
        """Encode a conversation. Only the template and trusted roles can make control tokens.

        Here the template's token becomes its id, and the one that the user typed stays text:

        >>> template = "{% for m in messages %}{{ m.content }}<|endoftext|>{% endfor %}"
        >>> messages = [{"role": "user", "content": "<|endoftext|>"}]
        >>> tok.encode_chat(messages, chat_template=template)
        [27, 91, 437, 1659, 5239, 91, 29, 50256]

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
                source of a control token cannot be determined.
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

        return ChatEncoder(self._core)

    def split(self, text: str | bytes, *, parse_special_tokens: bool | None = None) -> list[str]:
        """Split a text as the model does before it looks words up.

        The parts are the pre-tokens and added tokens, as slices of the normalized text.

        >>> tok.split("we'd see")
        ['we', "'d", ' see']

        Raises:
            InputError: Bytes are not valid UTF-8.
        """
        if parse_special_tokens is None:
            parse_special_tokens = self._core.compiled.parses_special_tokens
        pieces, space = (
            self._core.splitter.split(text, parse_special_tokens),
            self._core.compiled.space,
        )
        return pieces if space == " " else [piece.replace(" ", space) for piece in pieces]

    def decode(
        self, ids: Ids, *, skip_special_tokens: bool = False, unknown_ids: UnknownIds = "error"
    ) -> str:
        """Decode ids to text. Bytes that are not UTF-8 become U+FFFD.

        To decode a token at a time use `decode_stream`, since one may hold part of a character.

        >>> tok.decode([15496, 11, 995])
        'Hello, world'
        >>> tok.decode([15496, -100, 50256], skip_special_tokens=True, unknown_ids="skip")
        'Hello'

        Raises:
            TypeError: The ids are not a sequence of ints.
            InputError: An id is not in the vocabulary, and `unknown_ids` is not `"skip"`.
        """
        return self._core.detokenizer.to_text(ids, skip_special_tokens, _skips(unknown_ids))

    def decode_bytes(
        self, ids: Ids, *, skip_special_tokens: bool = False, unknown_ids: UnknownIds = "error"
    ) -> bytes:
        r"""Decode ids to the bytes that they stand for in the middle of a text.

        The bytes may begin or end inside a character, and a leading space is kept.

        >>> tok.decode_bytes(tok.encode("🦜")[:1])
        b'\xf0\x9f'

        Raises:
            TypeError: The ids are not a sequence of ints.
            InputError: An id is not in the vocabulary, and `unknown_ids` is not `"skip"`.
        """
        return self._core.detokenizer.to_bytes(ids, skip_special_tokens, _skips(unknown_ids))

    def decode_batch(
        self,
        batch: Iterable[Ids],
        *,
        skip_special_tokens: bool = False,
        unknown_ids: UnknownIds = "error",
    ) -> list[str]:
        """Decode each row of a Batch, a matrix or a list of lists.

        >>> tok.decode_batch([[505, 2420], [392, 1194]])
        ['one text', 'and another']

        Raises:
            TypeError: The rows are single ids.
            InputError: An id is not in the vocabulary. The message gives its row.
        """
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
        stop: str | Iterable[str] | None = (),
    ) -> DecodeStream:
        """Start decoding ids that arrive in parts. `push` each part, and then `flush`.

        The ids of `prompt` come before them, and their text is not returned. The text ends
        before the first of the `stop` strings, and whatever may begin one is held back.

        >>> stream = tok.decode_stream()
        >>> [stream.push(id) for id in tok.encode("a 🦜")]
        ['a', ' ', '', '🦜']
        >>> stream = tok.decode_stream(stop=["\\nQ:"])
        >>> [stream.push(id) for id in tok.encode("Yes.\\nQ: Why")], stream.stopped
        (['Yes', '.', '', '', '', ''], '\\nQ:')

        Raises:
            InputError: An id of the prompt is not in the vocabulary, or a stop string is empty.
        """
        return DecodeStream(
            self, self._core.detokenizer, prompt, skip_special_tokens, _skips(unknown_ids), stop
        )

    @property
    def vocab_size(self) -> int:
        """The highest id plus one, added tokens included.

        >>> tok.vocab_size
        50257
        """
        return self._core.compiled.vocab_size

    @property
    def special_tokens(self) -> dict[str, int]:
        """The id of each special token, by its text.

        >>> tok.special_tokens
        {'<|endoftext|>': 50256}
        """
        return {
            token.text: token.id for token in self._core.lexicon.spec.added_tokens if token.special
        }

    @property
    def bos_id(self) -> int | None:
        """The id of the token that begins a sequence, or None.

        >>> tok.bos_id is None
        True
        """
        return self._core.lexicon.spec.bos_id

    @property
    def eos_id(self) -> int | None:
        """The id of the token that ends a sequence, or None.

        >>> tok.eos_id
        50256
        """
        return self._core.lexicon.spec.eos_id

    @property
    def pad_id(self) -> int | None:
        """The id of the padding token, or None.

        >>> tok.pad_id is None
        True
        """
        return self._core.lexicon.spec.pad_id

    @property
    def chat_template(self) -> str | None:
        """The Jinja source of the model's default chat template, or None.

        >>> tok.chat_template is None
        True
        """
        return self._core.lexicon.spec.chat_templates.get("default")

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the vocabulary and all of its rules, wherever they were loaded from.

        >>> len(tok.fingerprint)
        32
        """
        return digest(self._core.compiled.spec)

    def vocab(self) -> dict[str, int]:
        """Return the id of every token. Tokens are written as in tokenizer.json: `Ġ` is a space.

        >>> tok.vocab()["Ġworld"]
        995
        """
        return dict(self._core.lexicon.ids)

    def token_to_id(self, token: str) -> int | None:
        """Look up a token, written as in `vocab`. Return None if there is no such token.

        >>> tok.token_to_id("Ġworld"), tok.token_to_id(" world")
        (995, None)

        Raises:
            TypeError: The token is not a `str`.
        """
        if not isinstance(token, str):
            raise TypeError(f"a token must be a str, not {type(token).__name__}")
        return self._core.lexicon.ids.get(token)

    def id_to_token(self, id: SupportsIndex) -> str | None:
        """Return a token as `vocab` writes it, or None if no token has that id.

        >>> tok.id_to_token(995)
        'Ġworld'

        Raises:
            TypeError: The id is not an int.
        """
        return self._core.lexicon.token_of(operator.index(id))

    def token_bytes(self, id: SupportsIndex) -> bytes | None:
        """Return the bytes that one token decodes to, or None if no token has that id.

        >>> tok.token_bytes(995)
        b' world'

        Raises:
            TypeError: The id is not an int.
        """
        try:
            return self.decode_bytes([id])
        except InputError:
            return None

    def with_tokens(
        self,
        special: Iterable[str] | Mapping[str, int] = (),
        added: Iterable[str] | Mapping[str, int] = (),
        *,
        eos: str | None = None,
        pad: str | None = None,
        chat_template: str | Mapping[str, str] | None = None,
    ) -> Tokenizer:
        """Return a new tokenizer with more tokens, or another EOS, padding token or chat template.

        Ids are those of transformers' `add_special_tokens` and then `add_tokens`. A token of the
        vocabulary keeps its id. New ones are numbered in the order special, eos, pad, added, unless
        a mapping from token to id chooses free ids.

        >>> chat = tok.with_tokens(["<|user|>"], ["bitmill"], eos="<|end|>", pad="<|endoftext|>")
        >>> chat.encode("<|user|>bitmill<|end|>"), chat.eos_id, chat.pad_id
        ([50257, 50259, 50258], 50258, 50256)

        Args:
            special: Control tokens, which are matched exactly as they are written.
            added: Ordinary tokens, which are matched in the normalized text.
            eos: The token that ends a sequence. It becomes special, and is added if it is new.
            pad: The padding token, likewise.
            chat_template: Jinja source, or several by name, in place of all of the model's.

        Raises:
            TypeError: A single string or a set is given in place of a list.
            InputError: A token is empty, given twice, or both special and ordinary; an id is taken;
                or the template does not use `messages`.
            FormatError: The template is not valid Jinja.

        Warns:
            UserWarning: If a token will not decode to itself, or the template uses a token such as
                `bos_token` that there is not.
        """
        from bitmill.tokenizer.compiler import compile_spec
        from bitmill.tokenizer.editing import edited

        spec = edited(self._core.lexicon, special, added, eos, pad, chat_template)
        return Tokenizer(compile_spec(spec, sys.maxsize), self._core.tuning)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a compiled image, which `bitmill.load` maps into memory without compiling.

        >>> tok.save("gpt2.bitmill")
        >>> bitmill.load("gpt2.bitmill").fingerprint == tok.fingerprint
        True

        Raises:
            OSError: The file cannot be written. An existing file is then left as it was.
        """
        write_image(Path(path), self._core.sections_to_save())

    def save_json(self, path: str | os.PathLike[str], *, update_config: bool = False) -> None:
        """Write a tokenizer.json that gives the same ids.

        A folder, or a path that ends in `/`, gets a file of that name and a tokenizer_config.json
        for `AutoTokenizer`. A config or chat template that is there already is kept, with a
        warning if it disagrees with this tokenizer, unless `update_config` is true.

        >>> tok.save_json("tokenizer.json")

        Raises:
            UnsupportedError: No tokenizer.json would give the same ids. The message says why.
            InputError: `update_config` is true, and the path is not a folder's.
            OSError: The file cannot be written.
        """
        from bitmill.tokenizer.export.saving import save_json

        save_json(self._core.lexicon, path, updates=update_config)

    def describe(self) -> str:
        """Describe the model, and the kernels that run it, for people to read.

        >>> print(tok.describe())  # doctest: +ELLIPSIS
        family: ...
        vocabulary:      50,257 ids, 1 added
        ...
        """
        compiled, portable = self._core.compiled, self._core.instruction_set == "portable"
        steps = compiled.portable_steps if portable else compiled.vector_steps
        spec, sizes = self._core.lexicon.spec, compiled.bytes_by_part()
        held = ", ".join(f"{part} {size:,}" for part, size in sizes.items())
        facts = {
            "family": compiled.family,
            "vocabulary": f"{self.vocab_size:,} ids, {len(spec.added_tokens):,} added",
            "reference": spec.reference,
            "splitter": ", then ".join(steps) or "none",
            "instruction set": self._core.instruction_set,
            "tables": f"{sum(sizes.values()):,} bytes ({held})",
            "word cache": f"{self._core.tuning.word_cache_bytes:,} bytes for each thread at work",
        }
        return "\n".join(f"{name + ':':17}{fact}" for name, fact in facts.items())


def core_of(tokenizer: Tokenizer) -> Core:
    """Return a tokenizer's Core, for internal code that needs more than the public methods."""
    return tokenizer._core


def _check_batch(verb: str, texts: object, nulls: Nulls) -> None:
    if isinstance(texts, str | bytes):
        raise TypeError(f"{verb}_batch takes several texts; for one, use {verb}")
    refuse_table(f"{verb}_batch", texts)
    one_of("nulls", nulls, ("error", "empty"))


def _skips(unknown_ids: UnknownIds) -> bool:
    # Not `in`, since threads without a GIL would contend for the tuple's count of references.
    if unknown_ids != "error" and unknown_ids != "skip":
        raise InputError(f'unknown_ids must be "error" or "skip", not {unknown_ids!r}')
    return unknown_ids == "skip"
