"""Shows a session to the judge, cut to fit. Sizes are in UTF-8 bytes, which track tokens better than characters do."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain

from steplens.evaluators.judge.quoting import defused, quoted
from steplens.schemas.jsontext import as_text
from steplens.schemas.session import Interaction, Session, Tool

_MARKUP_BYTES = 110  # a block's delimiters, with the note that stands for its middle
_NOTE_BYTES = 60
_SHORTEST_STEP = 800


@dataclass(slots=True)
class Excerpt:
    text: str = ""
    size: int = 0
    left_out: list[str] = field(default_factory=list)


def joined(parts: Iterable[Excerpt]) -> Excerpt:
    parts = [part for part in parts if part.text]
    notes = [note for part in parts for note in part.left_out]
    return Excerpt("\n".join(part.text for part in parts), sum(part.size + 1 for part in parts), notes)


def _ours(text: str, *left_out: str) -> Excerpt:
    return Excerpt(text, len(text), list(left_out))


class Transcript:
    """Once it is built, an excerpt costs time in proportion to its room, however long the session is."""

    def __init__(self, session: Session, room: int) -> None:
        self._steps = steps = session.interactions
        self._closing = session.closing_input
        self._room = room
        self._encoded: dict[str, bytes] = {}
        self._toolboxes: dict[int, tuple[str, dict[str, str]]] = {}
        self._turn_starts: list[int] = []
        self._turn_of: list[int] = []
        self._size_before = [0]
        for position, step in enumerate(steps):
            fields = self._fields(step)
            if not position or (step.turn, step.input) != (steps[position - 1].turn, steps[position - 1].input):
                self._turn_starts.append(position)
                fields["user"] = step.input
            self._turn_of.append(len(self._turn_starts) - 1)
            self._size_before.append(self._size_before[-1] + self._size(fields) + _NOTE_BYTES)

    def of_step(self, position: int) -> Excerpt:
        """Nothing in it depends on later steps, so it stays the same as the session grows.

        What steps share comes first and the judged step last, which lets a provider cache the prefix.
        """
        step = self._steps[position]
        setting = self._setting(step, step.history or self._steps[0].history)
        room = self._room - setting.size
        fields = {"latest user message": step.input, **self._fields(step)}
        if step.type == "tool_use":
            fields["definition of this tool"] = self._toolbox(step.tools)[1].get(step.tool_name, "")
        fields["intermediate steps"] = "\n".join(f"{each.name}: {each.value}" for each in step.steps)
        own_room = max(room // 2, room - self._size_before[position])
        judged = self._section(f"The step to judge is step {position + 1}:", fields, own_room, " of the judged step")
        return joined([setting, self._history(position, room - judged.size), judged])

    def of_session(self) -> Excerpt:
        instructed = next((step for step in self._steps if step.full_prompt or step.tools), self._steps[0])
        setting = self._setting(instructed, self._steps[0].history)
        closing = self._section("After the last step:", {"user": self._closing}, self._room // 12, "'s last message")
        history = self._history(len(self._steps), self._room - setting.size - closing.size)
        return joined([setting, history, closing if self._closing else Excerpt()])

    def _setting(self, step: Interaction, earlier: str) -> Excerpt:
        shares = (
            ("agent's instructions", step.full_prompt, 0.25),
            ("tools", self._toolbox(step.tools)[0], 0.15),
            ("logged history", earlier, 0.15),
        )
        return joined(self._block(name, text, int(self._room * share), "") for name, text, share in shares if text)

    def _history(self, end: int, room: int) -> Excerpt:
        """The steps before `end`. If they do not fit: the goal, then recent user messages, then recent steps."""
        if not end:
            return Excerpt()
        whole = self._size_before[end] <= room
        most = room if whole else max(room // end, min(room // 8, 4 * _SHORTEST_STEP), _SHORTEST_STEP)
        turns = (self._turn_starts[turn] for turn in chain([0], range(self._turn_of[end - 1], 0, -1)))

        def message(position: int) -> Excerpt:
            text, limit = self._steps[position].input, room if whole else room // 5
            return self._block("user", text, limit, f"'s message before step {position + 1}") if text else Excerpt()

        def step(position: int) -> Excerpt:
            fields = self._fields(self._steps[position])
            return self._section(f"Step {position + 1}:", fields, most, f" of step {position + 1}")

        messages = _filling(turns, message, room if whole else room * 2 // 5, 0 if whole else _NOTE_BYTES)
        room -= sum(each.size + (0 if whole else _NOTE_BYTES) for each in messages.values())
        steps = _filling(range(end - 1, -1, -1), step, self._room if whole else room - _NOTE_BYTES, 1)
        history = joined(_in_order(messages, steps, end))
        if dropped := self._turn_of[end - 1] + 1 - len(messages):
            history.left_out.append(f"{dropped:,} earlier user messages")
        return history

    def _fields(self, step: Interaction) -> dict[str, str]:
        if step.type == "generation":
            return {"agent": step.agent, "reply": step.output}
        call = step.action or f"{step.tool_name}({as_text(step.arguments)})"
        response = "" if step.tool_response is None else step.tool_response or "(empty)"
        return {"agent": step.agent, "plan": step.output, "call": call, "error" if step.error else "response": response}

    def _toolbox(self, tools: Sequence[Tool]) -> tuple[str, dict[str, str]]:
        """The list of tools, and each one's definition. The names lead, so that a cut costs them last."""
        if id(tools) not in self._toolboxes:
            defined = {t.name: f"{t.name}: {t.description} {as_text(t.parameters)}".rstrip() for t in tools}
            self._toolboxes[id(tools)] = "\n".join([", ".join(defined), *defined.values()]), defined
        return self._toolboxes[id(tools)]

    def _section(self, heading: str, fields: dict[str, str], room: int, whose: str) -> Excerpt:
        """Short fields stay whole, and long ones share what is left."""
        sizes = {name: self._size({name: text}) for name, text in fields.items() if text}
        blocks: dict[str, Excerpt] = {}
        room -= len(heading) + 1
        for name in sorted(sizes, key=sizes.__getitem__):
            blocks[name] = self._block(name, fields[name], room // (len(sizes) - len(blocks)), whose)
            room -= blocks[name].size + 1
        return joined([_ours(heading), *(blocks[name] for name in sizes)])

    def _block(self, name: str, text: str, room: int, whose: str) -> Excerpt:
        body, notes = self._bytes(text), []
        if len(body) > (kept := max(room - _MARKUP_BYTES, 30)):
            notes = [f"{len(body) - kept:,} bytes of the {name}{whose}"]
            body = b"%b [... %d bytes left out ...] %b" % (
                body[: kept * 2 // 3],
                len(body) - kept,
                body[-(kept // 3) :],
            )
        block = quoted(name, body.decode(errors="ignore"))
        return Excerpt(block, len(block.encode()), notes)

    def _size(self, fields: dict[str, str]) -> int:
        return sum(len(self._bytes(text)) + _MARKUP_BYTES for text in fields.values() if text)

    def _bytes(self, text: str) -> bytes:
        if text not in self._encoded:
            self._encoded[text] = defused(text).encode()
        return self._encoded[text]


def _filling(positions: Iterable[int], show: Callable[[int], Excerpt], room: int, margin: int) -> dict[int, Excerpt]:
    shown = {}
    for position in positions:
        excerpt = show(position)
        if (room := room - excerpt.size - margin) < 0:
            break
        shown[position] = excerpt
    return shown


def _in_order(messages: dict[int, Excerpt], steps: dict[int, Excerpt], end: int) -> Iterator[Excerpt]:
    expected = 0
    for position in [*sorted(messages.keys() | steps.keys()), end]:
        if position > expected:
            gap = f"steps {expected + 1} to {position}" if position > expected + 1 else f"step {position}"
            yield _ours(f"[Left out: {gap}.]", gap)
        yield messages.get(position, Excerpt())
        yield steps.get(position, Excerpt())
        expected = position + (position in steps)
