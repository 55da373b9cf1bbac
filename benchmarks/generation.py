"""Times greedy generation beside Transformers and CTranslate2.

    pip install ctranslate2
    python benchmarks/generation.py dev.json --corpus train.json

The task is to write a SQuAD question from its answer's sentence. The corpus, which
should not hold these sentences, is what the smaller vocabulary is pruned on.
"""

import argparse
import tempfile
from functools import partial

from racing import apart, race, spread

import albert_qa
from albert_qa.answers.overlap import score_texts
from albert_qa.text.sentences import in_sentence

MODEL, NEW_TOKENS, BATCH_SIZE = "google/flan-t5-small", 32, 16
PROMPT = "Write a question about this sentence: "


def prepare(scratch, corpus, keep):
    from ctranslate2.converters import TransformersConverter

    TransformersConverter(MODEL).convert(f"{scratch}/ctranslate2", quantization="int8")
    albert_qa.prune([corpus], model=MODEL, out=f"{scratch}/pruned", keep=keep)


def ours(scratch, pruned=False):
    generator = albert_qa.Generator.load(f"{scratch}/pruned" if pruned else MODEL)
    return partial(each, partial(generator.generate, max_new_tokens=NEW_TOKENS))


def ours_pruned(scratch):
    return ours(scratch, pruned=True)


def transformers(_, dtype="float32"):
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    model = AutoModelForSeq2SeqLM.from_pretrained(MODEL, dtype=dtype).eval()
    tokenizer = AutoTokenizer.from_pretrained(MODEL)

    def generate(texts):
        inputs = tokenizer(texts, padding=True, return_tensors="pt")
        rows = model.generate(**inputs, max_new_tokens=NEW_TOKENS)
        return tokenizer.batch_decode(rows, skip_special_tokens=True)

    return partial(each, generate)


def transformers_bfloat16(scratch):
    return transformers(scratch, "bfloat16")


def ctranslate2(scratch):
    from ctranslate2 import Translator
    from huggingface_hub import hf_hub_download
    from sentencepiece import SentencePieceProcessor

    translator = Translator(f"{scratch}/ctranslate2", compute_type="int8")
    pieces = SentencePieceProcessor(hf_hub_download(MODEL, "spiece.model"))

    def generate(texts):
        rows = [[*row, "</s>"] for row in pieces.encode_as_pieces(texts)]
        results = translator.translate_batch(
            rows, beam_size=1, max_decoding_length=NEW_TOKENS
        )
        return [pieces.decode(result.hypotheses[0]) for result in results]

    return partial(each, generate)


def each(generate, batches):
    return [output for batch in batches for output in generate(batch)]


def prompt(example):
    label = example.answers[0]
    answer = albert_qa.Answer(label.text, label.start, label.start + len(label.text), 1)
    return PROMPT + "".join(in_sentence(answer, example.context))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--corpus", required=True)
    parser.add_argument("--keep", type=int, default=16_000)
    parser.add_argument("--prompts", type=int, default=256)
    args = parser.parse_args()
    answerable = [e for e in albert_qa.read_examples(args.data) if e.answers]
    examples = sorted(spread(answerable, args.prompts), key=lambda e: len(prompt(e)))
    texts = list(map(prompt, examples))
    single = [[text] for text in texts[4::8]]
    batches = [texts[at : at + BATCH_SIZE] for at in range(0, len(texts), BATCH_SIZE)]
    factories = {
        "albert_qa": ours,
        f"albert_qa, {args.keep:,} pieces": ours_pruned,
        "Transformers, float32": transformers,
        "Transformers, bfloat16": transformers_bfloat16,
        "CTranslate2, int8": ctranslate2,
    }
    with tempfile.TemporaryDirectory() as scratch:
        apart(prepare, scratch, args.corpus, args.keep)
        contenders = {name: partial(own, scratch) for name, own in factories.items()}
        alone, together = (
            race(contenders, work[:2], [work[: len(work) // 2], work[len(work) // 2 :]])
            for work in (single, batches)
        )
    print("| Library | Prompts a second, one at a time | In batches | ROUGE-L |")
    print("|---" * 4 + "|")
    for name, (seconds, _, _), (batched, _, parts) in zip(
        factories, alone.values(), together.values(), strict=True
    ):
        scores = score_texts(parts[0] + parts[1], [e.question for e in examples])
        print(
            f"| {name} | {len(single) / seconds:.2f} | {len(texts) / batched:.1f} "
            f"| {scores['rouge_l']:.1f} |"
        )


if __name__ == "__main__":
    main()
