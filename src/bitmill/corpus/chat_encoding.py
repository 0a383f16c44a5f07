"""Encodes blocks of records that hold conversations."""

import json

import msgspec
import numpy as np

from bitmill.corpus.batch import Batch
from bitmill.corpus.conversations import Conversation, ConversationEncoder
from bitmill.corpus.encoding import DocumentEncoder
from bitmill.corpus.manifest import Options
from bitmill.documents.blocks import Bad, Texts
from bitmill.documents.records import BESIDE_MESSAGES, value_of
from bitmill.tokenizer.tokenizer import Tokenizer


class ChatEncoder(DocumentEncoder):
    """Each text is a record as JSON, which the reader has found to have the field."""

    def __init__(self, tokenizer: Tokenizer, options: Options) -> None:
        super().__init__(tokenizer, options)
        self._conversations, self._field = ConversationEncoder(tokenizer), options.layout.field

    def _batch_of(self, texts: Texts) -> tuple[Batch, list[Bad]]:
        conversations = [
            self._conversation(*record, texts.from_table) for record in texts.records()
        ]
        ids, starts, mask, bad = self._conversations.encode(conversations)
        lines = np.setdiff1d(texts.line_array(), [each.line for each in bad])
        batch = Batch(ids.astype(self.dtype), starts, lines, texts.kept_on(lines), mask)
        return batch, sorted(texts.bad + bad, key=lambda each: each.line)

    def _conversation(self, line: int, text: bytes, from_table: bool) -> Conversation:
        try:
            record = msgspec.json.decode(text)
        except msgspec.DecodeError:  # it is faster, but refuses NaN and lone surrogates
            record = json.loads(text)
        tools, variables = map(record.get, BESIDE_MESSAGES)
        return Conversation(line, value_of(record, self._field), tools, variables, from_table)
