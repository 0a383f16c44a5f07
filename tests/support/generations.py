"""Sequences of ids that a model might generate, however unlikely."""

import random

TEXT = "a 🦜 中文 é\ufffd Привет ▁  \n 𠀀 x . , ' 👨‍👩‍👧 한국어 ไทย <s></s><|im_end|>"


def damaged(tokenizer, count, seed=0):
    """Yield prompts and replies, which are cut at any token and may have stray or unknown ids."""
    rng = random.Random(seed)
    sound = tokenizer.encode(TEXT * 2, add_special_tokens=False)
    strays = [*sound, *tokenizer.all_special_ids, len(tokenizer) + 5]
    for _ in range(count):
        start, rate = rng.randrange(len(sound) // 2), rng.choice([0, 0, 0.1, 0.5, 1])
        ids = [
            rng.choice([rng.choice(strays), rng.randrange(len(tokenizer))])
            if rng.random() < rate
            else id
            for id in sound[start : start + rng.randint(2, 40)]
        ]
        cut = rng.randrange(len(ids))
        yield ids[:cut], ids[cut:]


def in_steps(ids, size):
    """Divide ids as an engine does: one at a time, or several when it speculates."""
    return [ids[at : at + size] for at in range(0, len(ids), size)]
