"""A streaming chat loop. It answers each line of standard input, until that ends."""

import sys
from collections.abc import Iterator

import bitmill

CONTEXT = 256

tok = bitmill.load("HuggingFaceTB/SmolLM2-135M-Instruct")


def generate(prompt: list[int]) -> Iterator[int]:
    """Put your model here. This stand-in only reports the length of the prompt."""
    yield from tok.encode(f"🦜 That makes {len(prompt)} tokens.")


messages = [{"role": "system", "content": "Be brief."}]
for line in sys.stdin:
    # User input cannot become a control token, and old turns are dropped to fit the context.
    messages.append({"role": "user", "content": line.strip()})
    prompt = tok.encode_chat(messages, add_generation_prompt=True, max_tokens=CONTEXT)

    stream, answer = tok.decode_stream(prompt), ""
    for token in generate(prompt):
        # The emoji spans several tokens, so the stream holds it back until the last of them.
        answer += (text := stream.push(token))
        print(text, end="", flush=True)
    answer += (text := stream.flush())
    print(text)
    messages.append({"role": "assistant", "content": answer})
