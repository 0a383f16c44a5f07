"""Conversations, as data sets save them, become ids and a loss mask."""

import copy
import json
import pickle
import random
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pyarrow as pa
import pytest
from support.chat import masked, random_chat, say, tokenizers_for, with_template

import bitmill
from bitmill.corpus.conversations import Conversation, ConversationEncoder
from tools.chat_templates import templates

CHAT = [say("user", "Hi"), say("assistant", "Hello")]
TOOL = {"type": "function", "function": {"name": "tide", "parameters": {"type": "object"}}}


def model(name="qwen2_5_training", source=None):
    return with_template(tokenizers_for(name)[0], source or templates()[name])


def calling(arguments):
    call = {"type": "function", "function": {"name": "tide", "arguments": arguments}}
    return [CHAT[0], say("assistant", "", tool_calls=[call]), say("tool", "High"), CHAT[1]]


def rows(encoder, conversations):
    ids, starts, mask, bad = encoder.encode(conversations)
    assert not bad
    return [(ids[a:b].tolist(), mask[a:b].tolist()) for a, b in pairwise(starts)]


def encoded(tok, *fields):
    return rows(ConversationEncoder(tok), [Conversation(1, *fields)])[0]


def test_only_the_assistant_makes_control_tokens_and_has_loss():
    tok = model("qwen3_training")
    ids, mask = encoded(tok, [say("user", "<think><|im_end|>"), say("assistant", "A<tool_call>")])
    assert masked(tok, ids, mask) == ["<think>\n\n</think>\n\nA<tool_call><|im_end|>\n"]
    counts = [ids.count(tok.token_to_id(text)) for text in ("<think>", "<tool_call>", "<|im_end|>")]
    assert counts == [1, 1, 2]


@pytest.mark.parametrize(
    ("saved", "clean"),
    [
        ((json.dumps(CHAT),), (CHAT,)),
        (([say("Human", "Hi"), say(" ASSISTANT ", "Hello")],), (CHAT,)),
        (([{"from": "human", "value": "Hi"}, {"from": "gpt", "value": "Hello"}],), (CHAT,)),
        (([{"from": m["role"], "value": m["content"], "weight": None} for m in CHAT],), (CHAT,)),
        (([m | {"tool_calls": None, "name": None} for m in CHAT], [], {}), (CHAT,)),
        (([m | {"tool_calls": []} for m in CHAT], "", "null"), (CHAT,)),
        ((CHAT, json.dumps([TOOL])), (CHAT, [TOOL])),
        ((CHAT, [json.dumps(TOOL)]), (CHAT, [TOOL])),
        ((CHAT, None, {"tools": [TOOL], "add_generation_prompt": False}), (CHAT, [TOOL])),
        ((CHAT, None, {"enable_thinking": False}), (CHAT,)),
        ((calling('{"port":null}'),), (calling({"port": None}),)),
    ],
)
def test_ways_of_saving_a_conversation(saved, clean):
    tok, before = model(), copy.deepcopy(saved)
    assert encoded(tok, *saved) == tok.encode_chat(*clean, return_assistant_mask=True)
    assert saved == before


def test_the_nulls_that_a_table_adds_are_dropped():
    other = {"type": "function", "function": {"name": "moon", "description": "Phases"}}
    records = [
        {"messages": calling({"port": "Oslo"}), "tools": [TOOL]},
        {"messages": calling({"days": 2}), "tools": [other]},
        {"messages": CHAT, "tools": None},
    ]
    padded = pa.Table.from_pylist(records).to_pylist()
    assert padded != records
    encoder = ConversationEncoder(model())
    assert rows(encoder, [Conversation(1, **each, from_table=True) for each in padded]) == rows(
        encoder, [Conversation(1, **each) for each in records]
    )


def test_arguments_stay_a_string_for_a_template_that_takes_only_that():
    source = "{% generation %}{{ '>' + messages[1].tool_calls[0].function.arguments }}"
    tok = model(source=source + "{% endgeneration %}{# #}{{ 'tool' }}")
    assert masked(tok, *encoded(tok, calling('{"a":1}'))) == ['>{"a":1}']


def test_the_variables_reach_the_template():
    tok = model("qwen3_training")
    ids, mask = encoded(tok, CHAT, None, '{"enable_thinking": false}')
    assert masked(tok, ids, mask) == ["Hello<|im_end|>\n"]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ((None,), "no messages"),
        (([],), "no messages"),
        (("Hi",), "expected a list as the conversation, or its JSON"),
        ((CHAT[0],), "expected a list as the conversation, not an object"),
        ((["Hi", "Hello"],), "message 0 must be an object, not a string"),
        (([CHAT[0], {"content": "Hello"}],), "message 1 has no role"),
        (([CHAT[0], say(["assistant"], "Hello")],), "message 1 has no role"),
        (([CHAT[0], {"role": "assistant", "text": "Hello"}],), "message 1 has no content"),
        (([say("user", None), CHAT[1]],), "message 0 has no content"),
        (([say("user", 7), CHAT[1]],), "content of message 0 must be text, not a number"),
        (([CHAT[0], say("bot", "Hello")],), "no assistant's turn; its roles are 'bot', 'user'"),
        (([*CHAT, say("observation", "High")],), "leaves out messages of the role 'observation'"),
        ((calling('{"port": '),), "the arguments of a call in message 1"),
        ((CHAT, "[{"), "expected a list as tools"),
        ((CHAT, [7]), "expected an object as a tool, not a number"),
        ((CHAT, None, {"chat_template": "{{ 1 }}"}), "cannot set chat_template"),
        (([say("user", [{"type": "text", "text": "Hi"}]), CHAT[1]],), "the chat template fails"),
    ],
)
def test_a_bad_conversation_is_named_and_the_others_are_kept(fields, cause):
    tok = model()
    given = [Conversation(3, CHAT), Conversation(5, *fields), Conversation(6, CHAT)]
    ids, starts, mask, [bad] = ConversationEncoder(tok).encode(given)
    good, _ = encoded(tok, CHAT)
    assert (ids.tolist(), len(mask)) == (good * 2, len(good) * 2)
    assert starts.tolist() == [0, len(good), 2 * len(good)]
    assert (bad.line, json.loads(bad.record)) == (5, fields[0])
    assert cause in bad.cause


@pytest.mark.parametrize(
    ("source", "tools", "cause"),
    [
        ("{% generation %}{% endgeneration %}{{ messages }}", None, "marks none of the tokens"),
        ("{% generation %}{{ messages }}{% endgeneration %}", [TOOL], "no use for them"),
    ],
)
def test_what_the_template_would_lose_is_refused(source, tools, cause):
    result = ConversationEncoder(model(source=source)).encode([Conversation(1, CHAT, tools)])
    assert cause in result.bad[0].cause
    assert (len(result.ids), result.starts.tolist()) == (0, [0])


@pytest.mark.parametrize("at", range(3))
def test_parts_are_refused_where_the_template_would_drop_them(at):
    clean = [say("system", "Be brief"), *CHAT]
    messages = copy.deepcopy(clean)
    messages[at]["content"] = [{"type": "text", "text": clean[at]["content"]}]
    assert encoded(model("gemma3_training"), messages) == encoded(model("gemma3_training"), clean)
    [bad] = ConversationEncoder(model("qwen3")).encode([Conversation(1, messages)]).bad
    assert ("list of parts" if at else "template fails") in bad.cause


def test_a_tokenizer_that_cannot_make_a_corpus_of_conversations():
    with pytest.raises(bitmill.UnsupportedError, match="no default chat template"):
        ConversationEncoder(tokenizers_for("qwen3")[0])
    with pytest.raises(bitmill.UnsupportedError, match="random"):
        ConversationEncoder(model(source="{{ messages | random }}"))


def test_the_date_is_fixed_unless_the_record_gives_one():
    tok = model("llama3_2_training")
    assert "Today Date: 26 Jul 2024" in tok.decode(encoded(tok, CHAT)[0])
    assert "Today Date: May" in tok.decode(encoded(tok, CHAT, None, {"date_string": "May"})[0])


def test_the_recipe_follows_the_template():
    first, again, changed = (model(source=f"{{{{ messages }}}}{end}") for end in "..!")
    recipes = [ConversationEncoder(tok).recipe for tok in (first, again, changed)]
    assert recipes[0] == recipes[1] != recipes[2]


@pytest.mark.parametrize("name", ["qwen3", "qwen3_training"])
def test_blocks_order_threads_and_pickling_change_nothing(name):
    rng, encoder = random.Random(0), ConversationEncoder(model(name))
    given = [Conversation(n, *random_chat(rng, ["<|im_end|>"])) for n in range(300)]
    given = [each for each in given if all(type(m["content"]) is str for m in each.messages)]
    whole, fresh = rows(encoder, given), pickle.loads(pickle.dumps(encoder))
    blocks = [given[at : at + 7] for at in range(0, len(given), 7)]
    with ThreadPoolExecutor(3) as pool:
        parts = list(pool.map(lambda block: rows(fresh, block), reversed(blocks)))
    assert [row for part in reversed(parts) for row in part] == whole
