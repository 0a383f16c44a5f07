"""Encodes blocks of records that hold conversations."""

import msgspec
import numpy as np

from bitmill.corpus.batch import Batch
from bitmill.corpus.conversations import Conversation, ConversationEncoder
from bitmill.corpus.encoding import DocumentEncoder
from bitmill.corpus.manifest import Options
from bitmill.documents.blocks import Bad, Texts
from bitmill.documents.records import beside_messages, parse_record, value_of
from bitmill.errors import InputError
from bitmill.tokenizer.tokenizer import Tokenizer


class ChatEncoder(DocumentEncoder):
    """Each text is a record as JSON, which the reader has found to have the field."""

    def __init__(self, tokenizer: Tokenizer, options: Options) -> None:
        super().__init__(tokenizer, options)
        self._conversations, self._field = ConversationEncoder(tokenizer), options.layout.field

    def _batch_of(self, texts: Texts) -> tuple[Batch, list[Bad]]:
        conversations, bad = [], []
        for line, text in texts.records():
            try:
                conversations.append(self._conversation(line, text, texts.from_table))
            except InputError as error:
                bad.append(Bad(line, error.args[0], text))
        ids, starts, mask, refused = self._conversations.encode(conversations)
        bad += refused
        lines = np.setdiff1d(texts.line_array(), [each.line for each in bad])
        batch = Batch(ids.astype(self.dtype), starts, lines, texts.kept_on(lines), mask)
        return batch, sorted(texts.bad + bad, key=lambda each: each.line)

    def _conversation(self, line: int, text: bytes, from_table: bool) -> Conversation:
        try:
            record = msgspec.json.decode(text)
        except msgspec.DecodeError:  # it is faster, but refuses NaN and lone surrogates
            record = parse_record(text.decode())
        beside = beside_messages(record, self._field)
        return Conversation(line, value_of(record, self._field), **beside, from_table=from_table)
