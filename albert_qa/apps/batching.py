"""Answers the questions that arrive at about the same time in one call."""

import asyncio
from collections.abc import Sequence

from albert_qa.answers.answerer import Answerer
from albert_qa.records import Answer, Example

MAX_WAITING = 256  # questions
MAX_WAITING_CHARACTERS = 100_000_000
_BATCH_CHARACTERS = 30_000  # so that no question waits for many that came after it

_Waiting = tuple[Example, asyncio.Future[Answer]]


class Batcher:
    """`run` must be running in the event loop that calls `answer`."""

    def __init__(self, reader: Answerer) -> None:
        self._reader = reader
        self._queue: asyncio.Queue[_Waiting] = asyncio.Queue(MAX_WAITING)
        self._characters = self._asked = 0

    async def answer(self, question: str, context: str) -> Answer:
        """Raises `asyncio.QueueFull` past the limits."""
        size = len(question) + len(context)
        if self._characters + size > MAX_WAITING_CHARACTERS:
            raise asyncio.QueueFull
        self._asked += 1
        future = asyncio.get_running_loop().create_future()
        self._queue.put_nowait((Example(str(self._asked), question, context), future))
        self._characters += size
        try:
            answer: Answer = await future
            return answer
        finally:
            self._characters -= size

    async def run(self) -> None:
        while True:
            batch = [await self._queue.get()]
            while not self._queue.empty() and (
                sum(len(example.context) for example, _ in batch) < _BATCH_CHARACTERS
            ):
                batch.append(self._queue.get_nowait())
            await self._settle(batch)

    async def _settle(self, batch: Sequence[_Waiting]) -> None:
        examples = [example for example, _ in batch]
        try:
            answers = await asyncio.to_thread(self._reader.predict, examples)
        except Exception as error:
            if len(batch) > 1:  # so that one request cannot fail the others
                for waiting in batch:
                    await self._settle([waiting])
            elif not batch[0][1].done():
                batch[0][1].set_exception(error)
            return
        for example, future in batch:
            if not future.done():
                future.set_result(answers[example.id])
